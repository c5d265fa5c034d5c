"""The tasks that a new suite starts from, each with a small starter golden set."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import Field

from ..clients.golden import golden_set, read_golden
from ..clients.workflow_request import reports_contexts
from ..clients.yaml_file import read_yaml
from ..models.connections import Workflow
from ..models.fields import Settings
from ..models.items import REPLACE_ME, GoldenSet
from ..models.suites import Area, GoldenFile

FOLDER = Path(__file__).parent / "recommended"


class _Task(Settings):
    description: str
    area: Area
    subgroup: str
    kinds: list[str] = Field(default_factory=lambda: ["chat", "rag", "agent"])
    needs_contexts: bool = False
    metrics: dict[str, dict[str, Any]]

    def fits(self, workflow: Workflow) -> bool:
        """The modules that a workflow declares say more than its kind does."""
        if self.area == "module" and workflow.modules:
            return self.subgroup in workflow.modules
        return (workflow.kind or ("rag" if reports_contexts(workflow) else "chat")) in self.kinds


@dataclass(frozen=True)
class Recommendation:
    name: str
    description: str
    metrics: dict[str, dict[str, Any]]
    golden: GoldenSet
    obstacle: str | None
    """Why it cannot be used as things are."""

    @property
    def path(self) -> str:
        return f"starter/{self.name}.csv"

    def as_json(self) -> dict[str, Any]:
        place = {key: next(iter(self.metrics.values()))[key] for key in ("area", "subgroup")}
        to_replace = sum(item.columns[REPLACE_ME] == "yes" for item in self.golden.items)
        counts = {"items": len(self.golden.items), "to_replace": to_replace}
        return {"name": self.name, "description": self.description, **place, **counts, "obstacle": self.obstacle}


@cache
def _tasks() -> dict[str, _Task]:
    return {name: _Task.model_validate(body) for name, body in read_yaml(FOLDER / "tasks.yaml").data.items()}


def recommend(
    workflow: Workflow, judges: Collection[str], judge: str | None, language: str | None
) -> list[Recommendation]:
    """`judge` may be left out where there is only one. With no `language`, the items are in both."""
    judge = judge or (next(iter(judges)) if len(judges) == 1 else None)
    return [_adapted(name, task, workflow, judge, language) for name, task in _tasks().items() if task.fits(workflow)]


def _adapted(name: str, task: _Task, workflow: Workflow, judge: str | None, language: str | None) -> Recommendation:
    whole = read_golden(FOLDER, GoldenFile(path=f"{name}.csv"))
    golden = golden_set(
        [item for item in whole.items if language in (None, item.columns["language"])], whole.columns, 0, []
    )
    place = {"golden": f"starter/{name}.csv", "area": task.area, "subgroup": task.subgroup, "task": name}
    metrics = {
        key: own | ({"judge": judge} if own["type"] == "judge" else {}) | place for key, own in task.metrics.items()
    }
    obstacle = None
    if task.needs_contexts and not reports_contexts(workflow):
        obstacle = "the workflow has no contexts path"
    elif not judge and any("judge" in own for own in metrics.values()):
        obstacle = "it needs a judge: define one, or name which"
    return Recommendation(name, task.description, metrics, golden, obstacle)
