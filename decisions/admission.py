"""Whether a trigger starts a run."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from ..models.connections import Workflow
from ..models.policies import Policy, Triggers
from ..models.suites import Suite
from ..models.triggers import DeployEvent, Skip, SkipCode, Trigger
from .rollout import same_revision

_SUCCESS = ("success", "succeeded", "successful")


@dataclass(frozen=True)
class Live:
    """The last event that changed a workflow's revision."""

    revision: str
    source: str
    happened_at: datetime | None


def standing_skip(trigger: Trigger, policy: Policy, suite: Suite, paused: bool) -> Skip | None:
    """What keeps this trigger from firing at any time."""
    if not policy.connected:
        return Skip(SkipCode.DISCONNECTED, "The policy is disconnected.")
    if trigger in (Trigger.MANUAL, Trigger.DEPLOY, Trigger.CHANGE) and not getattr(policy.triggers, trigger):
        return Skip(SkipCode.TRIGGER_OFF, f"{trigger.capitalize()} runs are switched off by triggers.{trigger}.")
    if not suite.enabled:
        return Skip(SkipCode.SUITE_DISABLED, f"The suite '{policy.suite}' is disabled.")
    if not suite.golden_files():
        return Skip(SkipCode.SUITE_DISABLED, f"The suite '{policy.suite}' has no enabled metric.")
    return Skip(SkipCode.PAUSED, "The site is paused.") if paused else None


def timing_skip(
    triggers: Triggers, unfinished: int | None, last_automatic: datetime | None, at: datetime
) -> Skip | None:
    """For schedule and change."""
    if unfinished:
        return Skip(SkipCode.UNFINISHED, f"Run {unfinished} is unfinished.")
    if last_automatic and triggers.min_gap and at - last_automatic < timedelta(seconds=triggers.min_gap):
        return Skip(SkipCode.TOO_SOON, f"The last automatic run was under {triggers.min_gap:,} s earlier.")
    return None


def change_limit_skip(triggers: Triggers, runs_today: int) -> Skip | None:
    if runs_today < triggers.change_limit:
        return None
    return Skip(SkipCode.CHANGE_LIMIT, f"The definition changed again after {runs_today} change runs in a day.")


def event_skip(event: DeployEvent, workflow: Workflow, live: Live | None) -> Skip | None:
    """Why a deploy event says nothing new about this workflow."""
    deploy, repository = event.deploy, workflow.github and workflow.github.repository
    if _differ(event.repository, repository):
        return Skip(SkipCode.OTHER_REPOSITORY, f"The event is from {event.repository}, not {repository}.")
    if _differ(deploy.environment, workflow.environment):
        return Skip(SkipCode.OTHER_ENVIRONMENT, f"The event is for {deploy.environment}, not {workflow.environment}.")
    if deploy.status.casefold() not in _SUCCESS:
        return Skip(SkipCode.NOT_SUCCESS, f"The event reports {deploy.status}, not success.")
    # Times from two senders are from two clocks.
    if live and live.source == event.source and event.happened_at and live.happened_at:  # noqa: SIM102
        if event.happened_at < live.happened_at and not same_revision(live.revision, deploy.revision):
            return Skip(SkipCode.OUT_OF_ORDER, f"Revision {live.revision} was deployed after this event happened.")
    return None


def _differ(said: str | None, wanted: str | None) -> bool:
    return bool(said and wanted and said.casefold() != wanted.casefold())


def repeated_deploy(triggers: Triggers, run: int, age: timedelta, revisions: Iterable[str]) -> Skip | None:
    """`run` is the policy's last deploy run. `revisions` is its own, then all that were deployed since, to this one."""
    first, *later = revisions
    if age < timedelta(seconds=triggers.deploy_window) and all(same_revision(first, each) for each in later):
        return Skip(SkipCode.DUPLICATE, f"Run {run} is already for this revision.")
    return None
