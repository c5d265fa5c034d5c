"""Runs and skips."""

from typing import Annotated, Any, Literal, Self

from fastapi import Body
from fastapi.responses import StreamingResponse
from pydantic import model_validator

from ...models.errors import BadSetting
from ...models.fields import Label, Settings
from ...models.results import State, Status, Verdict
from ...models.triggers import SkipCode, Trigger
from ...services import history, results
from ...services.baselines import accept_baseline, current_baseline
from ...services.exporting import export_run
from ...services.gating import gate_status, start_or_join
from ...services.overview import overview, policy_trend
from ...services.queueing import Request, queue_run
from ...services.recovery import cancel_run
from ...services.site import Site
from ...services.skips import list_skips
from .. import replies
from ..routing import Acting, MemberRoute, Paged, router

routes = router(MemberRoute, "runs")


class RescoreOptions(Settings):
    use_cache: bool = True


class RunOptions(RescoreOptions):
    revision: Label | None = None
    """First wait until the probe shows this revision ready."""
    join: bool = False
    """Take the run that this revision already has, unfinished or just made by its deploy event."""
    fail_fast: bool = False

    @model_validator(mode="after")
    def _joins_a_revision(self) -> Self:
        if self.join and not self.revision:
            raise BadSetting("needs a revision", "join")
        return self


class GateQuestion(Settings):
    revision: Label
    allow_no_baseline: bool = False


def _queue(site: Site, request: Request) -> Any:
    return history.report(history.read_run(site, queue_run(site, request).run_id))


@routes.post("/policies/{name}/runs", status_code=202, response_model=replies.Run)
def start_run(site: Acting, name: str, options: Annotated[RunOptions | None, Body()] = None) -> Any:
    """Queue a manual run. Read it again until its verdict is no longer `pending`."""
    options = options or RunOptions()
    request = Request(name, options.use_cache, options.revision, fail_fast=options.fail_fast)
    return (
        history.report(history.read_run(site, start_or_join(site, request))) if options.join else _queue(site, request)
    )


@routes.post("/policies/{name}/gate", response_model=replies.GateStatus)
def ask_gate(site: Acting, name: str, question: GateQuestion) -> Any:
    """May this revision ship? The first call starts its run. Ask again while the result is `pending`."""
    return gate_status(site, name, question.revision, question.allow_no_baseline)


@routes.get("/policies/{name}/baseline", response_model=replies.Run)
def read_baseline(site: Acting, name: str) -> Any:
    """The run that the policy's next one would be compared with."""
    return history.report(current_baseline(site, name))


@routes.get("/policies/{name}/trend")
def read_trend(site: Acting, name: str) -> dict[str, Any]:
    """By metric, the means of the latest runs."""
    return policy_trend(site, name)


@routes.get("/overview", response_model=replies.Page[dict[str, Any]])
def read_overview(site: Acting, paging: Paged) -> Any:
    """Each workflow with its policies' latest runs and its open alerts, worst first."""
    return overview(site, paging)


@routes.get("/runs", response_model=replies.Page[replies.Run])
def list_runs(
    site: Acting,
    paging: Paged,
    policy: str | None = None,
    workflow: str | None = None,
    state: State | None = None,
    verdict: Verdict | None = None,
    trigger: Trigger | None = None,
    suite: str | None = None,
) -> Any:
    return history.list_runs(
        site, paging, policy, workflow=workflow, suite=suite, state=state, verdict=verdict, trigger=trigger
    )


@routes.get("/runs/{run_id}", response_model=replies.Run)
def read_run(site: Acting, run_id: int) -> Any:
    return history.report(history.read_run(site, run_id))


@routes.get("/runs/{run_id}/results", response_model=replies.Page[replies.Result])
def list_results(
    site: Acting, run_id: int, paging: Paged, metric: str | None = None, status: Status | None = None
) -> Any:
    """Of one metric, by default the first. Errors come first, and then the worst scores."""
    return results.list_results(site, run_id, paging, metric, status)


@routes.get("/runs/{run_id}/export", responses={200: {"content": {"text/csv": {}}}})
def export_results(site: Acting, run_id: int, format: Literal["json", "csv"] = "json") -> StreamingResponse:
    """All that the verdict rests on; or, as CSV, one row for each score."""
    return StreamingResponse(
        export_run(site, run_id, as_table=format == "csv"),
        media_type="text/csv" if format == "csv" else "application/json",
        headers={"content-disposition": f'attachment; filename="run-{run_id}.{format}"'},
    )


@routes.post("/runs/{run_id}/cancel", response_model=replies.Run)
def cancel(site: Acting, run_id: int) -> Any:
    return history.report(cancel_run(site, run_id))


@routes.post("/runs/{run_id}/rescore", status_code=202, response_model=replies.Run)
def rescore(site: Acting, run_id: int, options: Annotated[RescoreOptions | None, Body()] = None) -> Any:
    """Queue a run that scores this one's answers with today's metrics."""
    source = history.read_run(site, run_id, role="write")
    return _queue(site, Request(source.policy, (options or RescoreOptions()).use_cache, rescore_of=run_id))


@routes.post("/runs/{run_id}/accept", response_model=replies.Run)
def accept(site: Acting, run_id: int) -> Any:
    """Make this run its policy's baseline."""
    return history.report(accept_baseline(site, run_id))


@routes.get("/skips", response_model=replies.Page[replies.Skip])
def skips(
    site: Acting,
    paging: Paged,
    policy: str | None = None,
    workflow: str | None = None,
    trigger: Trigger | None = None,
    reason: SkipCode | None = None,
) -> Any:
    """Triggers that started no run. Repeats are folded into one row."""
    return list_skips(site, paging, policy, workflow=workflow, trigger=trigger, reason=reason)
