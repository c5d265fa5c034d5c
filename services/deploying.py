"""Deploy events. Before one is acknowledged, it is stored with its runs and its skips."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import sqlalchemy as sa
from pydantic import ValidationError

from ..clients.deploy_events import PrefectEvent
from ..decisions.access import may_report_deploy
from ..decisions.admission import event_skip, repeated_deploy, standing_skip
from ..decisions.rollout import is_overtaken
from ..models.config import Config
from ..models.errors import Forbidden, NotFound
from ..models.fields import DEFAULT_GROUP
from ..models.policies import Policy
from ..models.problems import explain
from ..models.results import State
from ..models.tables import deploy_events, runs
from ..models.text import as_text, digest, excerpt
from ..models.triggers import OF_THE_POLICY, DeployEvent, Skip, SkipCode, Source, Trigger
from .access import owner_of, require
from .database import lock
from .listing import Listing, Page, Paging, fields_of
from .ownership import QUEUE
from .queueing import insert_run
from .recovery import end_overtaken
from .revisions import last_deploy
from .settings import stored_config
from .site import Site
from .site_values import is_paused
from .skips import record_skip

Receipt = dict[str, Any]


def receive_deploys(site: Site, events: list[DeployEvent]) -> Receipt:
    """All of them or none."""
    receipt: Receipt = {"runs": [], "skips": []}
    config = stored_config(site)
    for event in events:
        _require_workflow(site, config, event.workflow)
    with site.writing() as connection:
        lock(connection, QUEUE)
        for event in events:
            _receive(site, connection, config, event, receipt)
    end_overtaken(site)
    return receipt


def _require_workflow(site: Site, config: Config, name: str) -> None:
    group = config.workflows[name].group if name in config.workflows else DEFAULT_GROUP
    if not may_report_deploy(site.actor, name, group):
        raise Forbidden(f"You may not report deploys of '{name}'. That takes write on it, or an ingest token for it.")
    if name not in config.workflows:
        raise NotFound(f"There is no workflow '{name}'. The name is its key under `workflows`.")


def _key(source: Source, key: str, workflow: str = "") -> str:
    return digest([source, workflow, key])


def _is_known(connection: sa.Connection, key: str) -> bool:
    return bool(connection.scalar(sa.select(deploy_events.c.id).where(deploy_events.c.key == key)))


def _store(site: Site, connection: sa.Connection, **values: Any) -> int:
    insert = deploy_events.insert().values(**values, sent_by=site.actor.name, created_at=site.now())
    return connection.execute(insert.returning(deploy_events.c.id)).scalar_one()


def _receive(site: Site, connection: sa.Connection, config: Config, event: DeployEvent, receipt: Receipt) -> None:
    # A sender whose clock is ahead would otherwise make every later event look old.
    event = replace(event, happened_at=event.happened_at and min(event.happened_at, site.now()))
    name, revision = event.workflow, event.deploy.revision
    key = event.key and _key(event.source, event.key, "" if event.source == "prefect" else name)
    if key and _is_known(connection, key):
        if event.source == "prefect":  # Each of those is read twice: by its flow run, and by the poll.
            return
        skip, key = Skip(SkipCode.DUPLICATE, "This event was delivered before."), None
    else:
        skip = event_skip(event, config.workflows[name], last_deploy(connection, name))
    said = {"workflow": name, "revision": revision, "environment": event.deploy.environment, "source": event.source}
    event_id = _store(site, connection, **said, key=key, live=skip is None, happened_at=event.happened_at)
    if skip is None:
        _mark_overtaken(connection, name, revision)
    policies = {key: policy for key, policy in config.policies.items() if policy.workflow == name}
    if not policies:
        none = skip or Skip(SkipCode.NO_POLICY, "The workflow has no policy.")
        record_skip(site, connection, none, Trigger.DEPLOY, name, revision)
        receipt["skips"].append({"policy": None, "reason": none.code, "message": none.message})
    paused = is_paused(connection)
    for policy_name, policy in policies.items():
        own = skip or standing_skip(Trigger.DEPLOY, policy, config.suites[policy.suite], paused)
        if own := own or _repeated(site, connection, policy_name, policy):
            record_skip(site, connection, own, Trigger.DEPLOY, (policy_name, policy), revision)
            receipt["skips"].append({"policy": policy_name, "reason": own.code, "message": own.message})
        else:
            values = {"wanted_revision": revision, "deploy_event_id": event_id}
            run_id = insert_run(site, connection, policy_name, policy, Trigger.DEPLOY, **values)
            receipt["runs"].append({"policy": policy_name, "id": run_id})


def _repeated(site: Site, connection: sa.Connection, name: str, policy: Policy) -> Skip | None:
    own = (runs.c.policy == name) & (runs.c.workflow == policy.workflow) & runs.c.deploy_event_id.is_not(None)
    own &= (runs.c.state != State.ERROR) | runs.c.started_at.is_not(None)  # One that could not start measured nothing.
    query = sa.select(runs.c.id, runs.c.created_at, runs.c.wanted_revision, runs.c.deploy_event_id).where(own)
    if (run := connection.execute(query.order_by(runs.c.id.desc()).limit(1)).first()) is None:
        return None
    since = (
        (deploy_events.c.workflow == policy.workflow)
        & deploy_events.c.live
        & (deploy_events.c.id > run.deploy_event_id)
    )
    later = connection.scalars(sa.select(deploy_events.c.revision).where(since).distinct())
    return repeated_deploy(policy.triggers, run.id, site.now() - run.created_at, [run.wanted_revision, *later])


def _mark_overtaken(connection: sa.Connection, workflow: str, revision: str) -> None:
    """A manual run that waits for a revision of its own may be for the deploy after this one."""
    under_way = (
        (runs.c.workflow == workflow)
        & runs.c.trigger.in_(OF_THE_POLICY)
        & runs.c.state.in_((State.QUEUED, State.RUNNING))
    )
    columns = runs.c.id, runs.c.trigger, runs.c.started_at, runs.c.revision, runs.c.wanted_revision
    for run in connection.execute(sa.select(*columns).where(under_way, runs.c.overtaken_by.is_(None))).all():
        awaiting = run.wanted_revision if run.trigger == Trigger.DEPLOY else None
        if is_overtaken(revision, run.started_at is not None, run.revision, awaiting):
            connection.execute(runs.update().where(runs.c.id == run.id).values(overtaken_by=revision))


def receive_prefect_event(site: Site, raw: Mapping[str, Any]) -> Receipt:
    """Its sender had its answer long ago, so one that cannot be used is recorded as a skip."""
    key, workflow = _key("prefect", as_text(raw.get("id"))), ""
    with site.reading() as connection:
        if _is_known(connection, key):
            return {"runs": [], "skips": []}
    try:
        event = PrefectEvent.model_validate(raw).event()
        workflow = event.workflow
        return receive_deploys(site, [event])
    except (ValidationError, NotFound) as error:
        cause = explain(error.errors()) if isinstance(error, ValidationError) else str(error)
    skip = Skip(SkipCode.BAD_EVENT, excerpt(f"The Prefect event {raw.get('id')} cannot be used. {cause}", 500))
    with site.writing() as connection:
        lock(connection, QUEUE)
        if not _is_known(connection, key):
            _store(site, connection, key=key, workflow=workflow, source="prefect", live=False)
            record_skip(site, connection, skip, Trigger.DEPLOY, workflow)
    return {"runs": [], "skips": [{"policy": None, "reason": skip.code, "message": skip.message}]}


def list_deploys(site: Site, workflow: str, paging: Paging) -> Page:
    shown = ("id", "revision", "environment", "source", "sent_by", "live", "happened_at", "created_at")
    query = deploy_events.select().where(deploy_events.c.workflow == workflow)
    listing = Listing(query, [deploy_events.c.id.desc()], shown[1:5], shown, lambda row: fields_of(row, *shown))
    with site.reading() as connection:
        require(site, connection, "read", "workflows", workflow)
        if not owner_of(connection, "workflows", workflow):
            raise NotFound(f"There is no workflow '{workflow}'.")
        return listing.page(connection, paging)
