"""A trace from its spans, and when it has all that it is going to get."""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any

from ..models.text import as_text
from ..models.traces import TRACE_ID_PREFIX, Observation, Trace
from .conventions import first, label, observation
from .trace_text import answer_in, documents_in, is_tagged, opened, question_in, tagged_truth, truth_in

AFTER_THE_ROOT = timedelta(seconds=2)
WITHOUT_A_ROOT = timedelta(seconds=60)
# The sender has said that the parent is in its own process, where it may run for a long time yet.
FOR_A_LOCAL_PARENT = timedelta(minutes=30)
_KNOWS_PARENT, _REMOTE_PARENT = 0x100, 0x200

Body = Mapping[str, Any]


def is_root(body: Body) -> bool:
    """Of this service's part of the trace."""
    marked = body["attributes"].get("langfuse.internal.is_app_root") in (True, "true")
    return not body["parent"] or marked or bool(body["flags"] & _KNOWS_PARENT and body["flags"] & _REMOTE_PARENT)


def wait_after(body: Body) -> timedelta:
    return AFTER_THE_ROOT if is_root(body) else FOR_A_LOCAL_PARENT if body["flags"] & _KNOWS_PARENT else WITHOUT_A_ROOT


def assemble(trace_id: str, bodies: Mapping[str, Body]) -> Trace:
    """By span id. A root that says nothing, such as an HTTP server's, takes its question and answer from within."""
    steps = sorted(
        (observation(span_id, body) for span_id, body in bodies.items()), key=lambda step: (step.start, -step.end)
    )
    roots = [step for step in steps if is_root(bodies[step.id])]
    top = (roots or [step for step in steps if step.parent not in bodies] or steps)[0]
    inner = [step for step in steps if step.type not in ("RETRIEVER", "RERANKER", "EMBEDDING", "TOOL", "EVALUATOR")]
    last_first = sorted(inner, key=lambda step: (-step.end, step.start))
    attributes: dict[str, Any] = {}
    metadata: dict[str, Any] = {}
    for step in (*steps, top):
        attributes |= bodies[step.id]["resource"] | bodies[step.id]["attributes"]
        metadata |= step.metadata
    tagged = _take_tagged(steps)
    found = [step.documents for step in steps if step.documents is not None]
    asked, answered = ([top, *others] if top in inner else others for others in (inner, last_first))
    whole = Observation(
        *("", "TRACE", label(attributes, "langfuse.trace.name", "traceloop.workflow.name") or top.name),
        level="ERROR" if top.level == "ERROR" else "WARNING" if any(s.level == "ERROR" for s in steps) else top.level,
        start=min(step.start for step in steps),
        end=max(step.end for step in steps),
        input=next((step.input for step in asked if question_in(step.input)), top.input),
        output=_final_output(top, answered),
        documents=list({each.text: each for documents in found for each in documents}.values()) if found else None,
        metadata=metadata,
        model=next((step.model for step in last_first if step.model), None),
        version=top.version or next((step.version for step in steps if step.version), None),
        tool_calls=max(sum(step.type == "TOOL" for step in steps), sum(step.tool_calls for step in steps)),
    )
    tags = opened(first(attributes, "langfuse.trace.tags", "tag.tags"))
    marks = (attributes.get(key) for key in ("qualgate.evaluation", "http.request.header.x-qualgate-evaluation"))
    return Trace(
        *(trace_id, whole, steps, bool(roots)),
        tags=list(map(as_text, tags if isinstance(tags, list) else [tags] if tags else [])),
        user_id=label(attributes, "user.id", "langfuse.user.id", "enduser.id") or label(metadata, "user_id"),
        session_id=label(attributes, "session.id", "langfuse.session.id", "gen_ai.conversation.id")
        or label(metadata, "session_id"),
        message_id=label(metadata, "message_id") or label(attributes, "gen_ai.response.id"),
        host=label(attributes, "host.name"),
        client=label(attributes, "client.address", "http.client_ip"),
        uploads=[each.text for each in documents_in(metadata.get("uploaded_files")) or ()],
        ground_truth=truth_in(metadata.get("ground_truth")) or (tagged_truth(tagged[0]) if tagged else None),
        is_evaluation=trace_id.startswith(TRACE_ID_PREFIX) or any(mark in (True, "true", ["true"]) for mark in marks),
    )


def _final_output(top: Observation, last_first: Iterable[Observation]) -> Any:
    """Where the last word failed or was empty, an earlier step's, such as a rewritten query, does not stand in."""
    for step in last_first:
        if answer_in(step.output):
            return step.output
        said_nothing = not step.tool_calls and (_holds_empty_text(step.output) if step is top else bool(step.output))
        if (step is top or step.type == "GENERATION") and (step.level == "ERROR" or said_nothing):
            break
    return None


def _holds_empty_text(output: Any) -> bool:
    """A null or an empty object says only that nothing was recorded, as with a streamed reply."""
    return isinstance(output, dict) and "" in output.values()


def _take_tagged(steps: Iterable[Observation]) -> list[str]:
    """A document that carries the ground truth is no context. They are removed, and returned in order."""
    tagged = []
    for step in steps:
        if step.documents is None and isinstance(step.output, dict):
            holders = (step.output, step.output.get("metadata"), step.metadata)
            listed = (
                each["sourceDocuments"] for each in holders if isinstance(each, dict) and "sourceDocuments" in each
            )
            step.documents = documents_in(next(listed, step.output.get("contexts")))
        if step.documents:
            tagged += [each.text for each in step.documents if is_tagged(each.text)]
            step.documents = [each for each in step.documents if not is_tagged(each.text)]
    return tagged


def in_tree_order(steps: list[dict[str, Any]]) -> list[tuple[int, dict[str, Any]]]:
    """Each step with its depth, after its parent. Steps that are each other's parents come last."""
    left, children, ordered = {step["id"]: step for step in sorted(steps, key=lambda step: step["start"])}, {}, []
    for step in left.values():
        children.setdefault(step["parent"] if step["parent"] in left else None, []).append(step)
    waiting = [(0, step) for step in reversed(children.get(None, []))]
    while waiting:
        depth, step = waiting.pop()
        ordered.append((depth, left.pop(step["id"])))
        waiting += [(depth + 1, child) for child in reversed(children.get(step["id"], []))]
    return ordered + [(0, step) for step in left.values()]
