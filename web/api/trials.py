"""Trying settings out. Nothing is stored."""

from typing import Annotated, Any

from fastapi import Query
from pydantic import Field

from ...models.connections import Workflow
from ...models.fields import Name, Settings
from ...models.policies import Triggers
from ...models.suites import Evaluator
from ...services import trials
from ...services.overview import preview_schedule
from ..routing import Acting, MemberRoute, router

routes = router(MemberRoute, "trials")

Json = dict[str, Any]


class EvaluatorTrial(Evaluator):
    sample: dict[str, str] = Field(default_factory=dict)
    """question, output, expected and contexts. Blank lines separate the contexts."""
    variables: dict[str, str] = Field(default_factory=dict)
    """Any others."""


class Schedule(Settings):
    triggers: Triggers = Field(default_factory=Triggers)


@routes.post("/workflows/{name}/try")
def try_workflow(
    site: Acting, name: Name, workflow: Workflow, question: Annotated[str, Query(max_length=4000)] = "Hello"
) -> Json:
    """Ask one question, with these settings instead of the stored ones."""
    return trials.try_workflow(site, name, workflow, question)


@routes.post("/judges/{name}/check")
def check_judge(site: Acting, name: str) -> Json:
    """Have it score one plainly right answer."""
    return trials.check_judge(site, name)


@routes.post("/evaluator-trials")
def try_evaluator(site: Acting, trial: EvaluatorTrial) -> Json:
    return trials.try_evaluator(site, trial, trial.variables | trial.sample)


@routes.post("/schedule-previews")
def preview_ticks(site: Acting, schedule: Schedule) -> Json:
    return preview_schedule(site, schedule.triggers)
