"""Any input, into the parsers of streams and ground truth tags. Judge replies and spans are fuzzed with their own."""

import json
from contextlib import suppress
from itertools import pairwise

import httpx
from hypothesis import given
from hypothesis import strategies as st
from qualgate.clients.streams import EventParser
from qualgate.clients.workflow_reply import ReplyReader
from qualgate.decisions.trace_text import tagged_truth
from qualgate.models.connections import Workflow
from qualgate.models.errors import CallFailed

KEYS = st.sampled_from(["choices", "delta", "content", "event", "answer", "data", "error", "metadata", "text", "model"])
WORDS = st.sampled_from(["message", "message_end", "token", "end", "error", "sourceDocuments", "[DONE]"])
JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=5) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)
PIECES = st.sampled_from([b"data:", b"event: ", b"\n", b"\r", b"\n\n", "한".encode(), b"[DONE]"]) | st.binary(
    max_size=3
)
EVENTS = JSON.map(lambda value: f"data: {json.dumps(value)}\n\n".encode())


def events(*chunks):
    parser = EventParser()
    try:
        return [*(event for chunk in chunks for event in parser.feed(chunk)), *parser.finish()]
    except CallFailed:
        return None


@given(st.lists(PIECES | EVENTS).map(b"".join), st.lists(st.integers(0, 200)))
def test_a_stream_reads_the_same_wherever_it_is_cut(stream, cuts):
    assert events(*(stream[start:end] for start, end in pairwise([0, *sorted(cuts), None]))) == events(stream)


@given(st.lists(EVENTS, max_size=5), st.sampled_from(["openai", "dify", "flowise", "genos"]))
def test_any_events_are_read_or_are_a_workflow_error(stream, preset):
    reader = ReplyReader(Workflow(url="http://127.0.0.1:1", preset=preset, stream=True))
    with suppress(CallFailed):
        for chunk in stream:
            assert reader.listen(httpx.Headers({"content-type": "text/event-stream"}), chunk) in (True, False)


@given(
    st.lists(
        st.sampled_from(["[GT_META]", "[ANSWER]", "[SOURCE]", "\n\n", "{", '"']) | JSON.map(json.dumps) | st.text()
    )
)
def test_any_tagged_text_gives_a_truth_or_none(pieces):
    assert (truth := tagged_truth("".join(pieces))) is None or "answer" in truth


@given(st.text(), st.text(min_size=1).filter(str.strip))
def test_whatever_a_tagged_answer_holds_and_whatever_follows_it(after, answer):
    assert tagged_truth(f"[GT_META] {json.dumps({'answer': answer})}{after}")["answer"].strip() == answer.strip()
