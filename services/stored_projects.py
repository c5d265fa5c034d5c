"""One stored policy and what it uses, as if a file held just that."""

import sqlalchemy as sa

from ..metrics.loading import loading_first
from ..models.config import Config
from ..models.items import GoldenSet
from .access import require
from .golden_sets import stored_items
from .planning import draft_from_database
from .project import Project, load_project
from .settings import apply_project
from .site import Site


def project_of(site: Site, policy: str) -> Project:
    with site.reading() as connection:
        return _project(site, connection, policy)


def _project(site: Site, connection: sa.Connection, policy: str) -> Project:
    require(site, connection, "read", "policies", policy)
    draft, files = draft_from_database(site, connection, policy), {}
    for metric, shape in draft.golden.items():
        if (file := draft.suite.golden_of(metric)) not in files:
            items = dict(stored_items(connection, shape.version))
            files[file] = GoldenSet(shape.version, list(items.values()), list(items), shape.columns, 0, [])
    own = {"workflows": {draft.policy.workflow: draft.workflow}, "suites": {draft.policy.suite: draft.suite}}
    config = Config(**own, judges=draft.judges, evaluators=draft.config.evaluators, policies={policy: draft.policy})
    return Project(config, files)


def as_it_would_run(site: Site, policy: str, candidate: bool) -> Project:
    """With what was edited elsewhere. Nothing is stored."""
    if candidate or site.is_new:
        return load_project(site.config)
    return _applied(site, load_project(site.config), policy) if site.applies_its_file else project_of(site, policy)


@loading_first
def _applied(site: Site, project: Project, policy: str) -> Project:
    with site.writing() as connection, connection.begin_nested() as trial:
        apply_project(site, connection, project)
        found = _project(site, connection, policy)
        trial.rollback()
    return found
