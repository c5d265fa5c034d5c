"""Triggers that started no run, each with its reason."""

import sqlalchemy as sa

from ..models.policies import Policy
from ..models.tables import runs, skips
from ..models.triggers import Skip, Trigger
from .access import require, visible
from .listing import Listing, Page, Paging, equal_to, no_rows
from .site import Site

_SEARCHED = ("policy", "workflow", "trigger", "reason", "revision")
_LISTING = Listing(
    sa.select(*(column for column in skips.c if column.name != "after_run")),
    [skips.c.last_at.desc(), skips.c.id.desc()],
    (*_SEARCHED, "message"),
    (*_SEARCHED, "count", "first_at", "last_at"),
)


def record_skip(
    site: Site,
    connection: sa.Connection,
    skip: Skip,
    trigger: Trigger,
    of: tuple[str, Policy] | str,
    revision: str | None = None,
) -> None:
    """`of` is a policy with its name, or a workflow's name. The caller holds the queue's lock."""
    name, workflow, suite = (None, of, None) if isinstance(of, str) else (of[0], of[1].workflow, of[1].suite)
    newest = name and connection.scalar(sa.select(sa.func.max(runs.c.id)).where(runs.c.policy == name))
    same = {"workflow": workflow, "policy": name, "after_run": newest or 0, "suite": suite}
    same |= {"trigger": trigger, "reason": skip.code, "revision": revision}
    latest = {"message": skip.message, "last_at": site.now()}
    folded = skips.update().where(*(skips.c[key] == value for key, value in same.items()))
    if not connection.execute(folded.values(count=skips.c.count + 1, **latest)).rowcount:
        connection.execute(skips.insert().values(same | latest | {"count": 1, "first_at": site.now()}))


def list_skips(site: Site, paging: Paging, policy: str | None = None, **filters: str | None) -> Page:
    if site.is_new:
        return no_rows()
    of_suite, of_workflow = visible(site, "suites", skips.c.suite), visible(site, "workflows", skips.c.workflow)
    seen = None if site.actor.admin else sa.case((skips.c.suite.is_(None), of_workflow), else_=of_suite)
    with site.reading() as connection:
        if policy is not None:
            require(site, connection, "read", "policies", policy)
        return _LISTING.page(connection, paging, equal_to(skips, policy=policy, **filters), seen)
