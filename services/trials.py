"""Trying settings that may not be saved yet, with one real call."""

import asyncio
from collections.abc import Mapping
from contextlib import aclosing
from dataclasses import asdict
from typing import Any

from ..clients.judge import JudgeClient
from ..clients.workflow import WorkflowClient
from ..decisions.access import reserved_change
from ..metrics.base import Library, Sample
from ..metrics.evaluators import Prompt
from ..metrics.registry import build_metric
from ..metrics.rule_inputs import sample_of
from ..models.connections import Workflow
from ..models.errors import BadSetting, Forbidden, Halt, Refused, Unscorable
from ..models.items import Item
from ..models.suites import Evaluator
from .access import require, require_in
from .checking import try_judge
from .editing import find_entry, read_entry
from .planning import require_environment
from .project import Project
from .settings import stored_config
from .site import Site


def try_workflow(site: Site, name: str, workflow: Workflow, question: str) -> dict[str, Any]:
    if not site.actor.admin:
        with site.reading() as connection:
            require(site, connection, "write", "workflows", name)
            stored = find_entry(site, connection, "workflows", name)["settings"]
        if reserved_change("workflows", stored, workflow.written(), ()):
            raise Forbidden("Only an administrator tries another URL or secret reference.")
    if not workflow.url:
        raise BadSetting("is required", "url")
    require_environment(f"workflow '{name}'", workflow, workflow.url)

    async def ask() -> dict[str, Any]:
        client = WorkflowClient(name, workflow.model_copy(update={"retries": 0}))
        async with aclosing(client.remote):
            answer = await client.ask(Item(question))
        contexts = None if answer.documents is None else answer.contexts
        return {"question": question, "answer": answer.text, "contexts": contexts, "seconds": answer.seconds}

    try:
        return asyncio.run(ask())
    except (Unscorable, Halt) as error:
        raise Refused(f"The call failed: {error}") from None


def check_judge(site: Site, name: str) -> dict[str, Any]:
    read_entry(site, "judges", name)
    remarks = asyncio.run(try_judge(Project(stored_config(site), {}), name, [], site.folder))
    return {"ok": all(remark.level != "problem" for remark in remarks), "remarks": list(map(asdict, remarks))}


def try_evaluator(site: Site, evaluator: Evaluator, values: Mapping[str, str]) -> dict[str, Any]:
    """`values` holds question, output, expected, contexts, and any other variable."""
    require_in(site, "write", evaluator.group, "evaluators")
    judges = stored_config(site).judges
    metric = build_metric("judge", {"evaluator": "trial"}, Library(site.folder, judges, {"trial": evaluator}))
    for variable in sorted(metric.variables()):
        if not values.get(variable):
            raise BadSetting(f"The sample has no value for {variable}.", "sample", variable)
    item, answer = sample_of({**values, "contexts": values["contexts"].split("\n\n") if values.get("contexts") else []})
    judge = judges[name := metric.judge_name() or ""].model_copy(update={"retries": 0})
    require_environment(f"judge '{name}'", judge, judge.base_url)

    async def grade() -> dict[str, Any]:
        client = JudgeClient(name, judge)
        async with aclosing(client.remote):
            score = await metric.score(sample := Sample(item, answer, 0, lambda _: client))
        return {"score": score.value, "reasoning": score.reasoning, "usage": asdict(sample.usage)}

    try:
        return asyncio.run(grade()) | {
            "direction": evaluator.direction,
            "prompt": Prompt(evaluator).render(item, answer)[0],
        }
    except (Unscorable, Halt) as error:
        raise Refused(f"The call failed: {error}") from None
