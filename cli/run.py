"""`qualgate run`."""

import sys
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from ..decisions.exit_codes import exit_code
from ..models.results import ReasonCode, Verdict
from .options import AllowNoBaseline, AsJson, Config, NoCache, site_at
from .terminal import aside, say, say_json, say_table

if TYPE_CHECKING:
    from ..services.history import Report
    from ..services.project import Project
    from ..services.queueing import Request
    from ..services.site import Site

WORST_SHOWN = 3
_OF_A_STALE_RUN = [ReasonCode.INTERRUPTED], [ReasonCode.DATA_LOST]


def run(
    policy: str,
    config: Config = None,
    as_json: AsJson = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the calls, tokens and cost to expect.")] = False,
    no_cache: NoCache = False,
    allow_no_baseline: AllowNoBaseline = False,
    revision: Annotated[str | None, typer.Option(help="First wait until the probe shows this revision ready.")] = None,
) -> None:
    """Run a policy's golden sets against its workflow, to a verdict.

    Exits 0 on pass, 1 on degraded, 2 on bad usage, bad settings or a refusal, 3 on invalid or a crash, and 4 when there
    are no criteria or a check has no baseline yet.
    """
    site = site_at(config)
    if dry_run:
        _estimate(site, policy, as_json)
        return
    from ..services.queueing import Request

    finish(site, see_through(site, Request(policy, not no_cache, revision)), as_json, allow_no_baseline)


def see_through(site: "Site", request: "Request") -> "Report":
    import asyncio

    from ..deployments.following import flush_outbox, follow
    from ..services.history import report
    from ..services.queueing import queue_run
    from ..services.recovery import abandon_if_blind
    from .progress import progress_display

    with redirect_stdout(sys.stderr):  # A Python metric may print.
        ticket = queue_run(site, request, _project_to_apply(site, request.policy))
        while True:
            if ticket.resumed:
                aside(f"Resuming run {ticket.run_id}.")
            try:
                with progress_display() as show:
                    result = report(asyncio.run(follow(site, ticket.run_id, show)))
            except KeyboardInterrupt:
                if abandon_if_blind(site, ticket.run_id):
                    aside(f"Run {ticket.run_id} is cancelled. With a revision probe, it could have been resumed.")
                else:
                    aside(f"Run {ticket.run_id} is unfinished. `serve`, or the same command, goes on with it.")
                    aside(f"`qualgate runs cancel {ticket.run_id}` ends it.")
                raise
            if not (ticket.resumed and result["reasons"][:1] in _OF_A_STALE_RUN):
                for stuck in asyncio.run(flush_outbox(site)):
                    aside(f"Note: an alert has not reached {stuck.channel}, and will be tried again: {stuck.detail}")
                return result
            aside(f"{result['reason_details'][0]['message']} Starting a new run.")
            ticket = queue_run(site, request)


def _project_to_apply(site: "Site", policy: str) -> "Project | None":
    """The file, but only for the local state: a branch must not change a shared server's settings."""
    from ..services.checking import remarks_on_files, remarks_on_policy
    from ..services.planning import draft_from_file
    from ..services.project import load_project
    from ..services.settings import differs_from_file

    if not site.is_local:
        if site.config.exists():
            with site.reading() as connection:
                if differs_from_file(connection, load_project(site.config)):
                    aside(f"Note: {site.config} differs from the stored settings, which the run uses.")
        return None
    project = load_project(site.config)
    remarks = list(remarks_on_files(project))
    if policy in project.config.policies or site.is_new:
        remarks += remarks_on_policy(project, policy, draft_from_file(project, policy, site.folder))
    for remark in remarks:
        aside(f"Note: {remark.subject}: {remark.message}.")
    return project


def finish(site: "Site", report: "Report", as_json: bool, allow_no_baseline: bool) -> NoReturn:
    if as_json:
        say_json(report)
    else:
        from .verdict import show_report

        show_report(site, report, WORST_SHOWN)
    wants_baseline = (check["wants_baseline"] for check in report["checks"])
    sys.exit(exit_code(Verdict(report["verdict"]), wants_baseline, allow_no_baseline))


def _estimate(site: "Site", policy: str, as_json: bool) -> None:
    from ..services.checking import estimate_run
    from ..services.project import load_project

    with redirect_stdout(sys.stderr):
        estimate = estimate_run(load_project(site.config), policy, site.folder)
    if as_json:
        say_json(estimate)
        return
    say(f"{policy}: {estimate['workflow_calls']:,} workflow calls and {estimate['judge_calls']:,} judge calls.\n")
    counts = ("items", "unscorable", "judge_calls", "input_tokens", "output_tokens")
    rows = [
        (name, *(f"{each[key]:,}" for key in counts), "no price" if each["cost"] is None else f"{each['cost']:.4f}")
        for name, each in estimate["metrics"].items()
    ]
    say_table(
        ("Metric", "Items", "Unscorable", "Judge calls", "Tokens in", "Tokens out", "Cost"), rows, right=range(1, 7)
    )
    say("\nTokens are rough: no cache, no retrieved contexts, and answers as long as the expected ones.", "dim")
