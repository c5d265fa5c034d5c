"""From a workflow and an uploaded file to a suite and a policy, in one step."""

from pathlib import PurePosixPath
from typing import Any

from pydantic import Field

from ..metrics.registry import BUILT_IN
from ..models.config import Config
from ..models.errors import BadSetting, Refused
from ..models.fields import Name, Settings, Share
from ..models.problems import refusal
from ..models.suites import GoldenFile
from .access import NOUNS, require_admin
from .checking import remarks_on_policy
from .database import lock
from .editing import read_entry
from .golden_sets import store_golden
from .planning import draft_from_file
from .project import Project, problems_in
from .settings import GOLDEN_VERSIONS, SETTINGS, follow_through, stored_body, stored_settings, write_entries
from .site import Site
from .suite_items import parse_upload


def uploaded_file(name: str, question: str | None, answer: str | None) -> GoldenFile:
    columns = {role: header for role, header in (("question", question), ("answer", answer)) if header}
    return GoldenFile(path=PurePosixPath(name).name[-255:] or "golden.csv", **columns)


class FirstPolicy(Settings):
    file: str
    """Its name, whose ending gives the format."""
    question: str | None = None
    answer: str | None = None
    """These two name columns whose headers are unusual."""
    suite: Name
    """The policy gets the same name."""
    metrics: list[Name] = Field(min_length=1, max_length=20)
    """Metric types, or evaluators."""
    threshold: Share = 0.8
    """For the mean of each."""
    judge: Name | None = None


def create_first_policy(site: Site, workflow: str, wish: FirstPolicy, data: bytes) -> None:
    """Nothing is stored unless the policy can be run."""
    require_admin(site)
    name, file, group = (
        wish.suite,
        uploaded_file(wish.file, wish.question, wish.answer),
        read_entry(site, "workflows", workflow)["group"],
    )
    golden, judged = parse_upload(file, data, None), {"type": "judge"} | ({"judge": wish.judge} if wish.judge else {})
    metrics = {each: {"type": each} if each in BUILT_IN else judged | {"evaluator": each} for each in wish.metrics}
    criteria = [{"metric": each, "threshold": wish.threshold} for each in metrics]
    new: dict[str, Any] = {
        "suites": {"group": group, "golden": file.model_dump(exclude_unset=True), "metrics": metrics},
        "policies": {"workflow": workflow, "suite": name, "criteria": criteria},
    }
    with site.writing() as connection:
        lock(connection, SETTINGS)
        for kind in (kind for kind in new if stored_body(connection, kind, name)):
            raise refusal([BadSetting(f"The {NOUNS[kind]} '{name}' exists already. Choose another name.", "suite")])
        sections = stored_settings(connection).config.written() | {kind: {name: body} for kind, body in new.items()}
        _require_runnable(
            site, Project(Config.model_validate(sections | {"rules": {}}), dict.fromkeys([file], golden)), name
        )
        store_golden(connection, golden, site.now())
        new["suites"][GOLDEN_VERSIONS] = dict.fromkeys(metrics, golden.version)
        write_entries(site, connection, {(kind, name): (None, body) for kind, body in new.items()})
        follow_through(site, connection, stored_settings(connection).config)


def _require_runnable(site: Site, project: Project, name: str) -> None:
    if problems := list(problems_in(project.config, site.folder)):
        raise refusal(problems)
    for remark in remarks_on_policy(project, name, draft_from_file(project, name, site.folder)):
        if remark.level == "problem":
            raise Refused(remark.message)
