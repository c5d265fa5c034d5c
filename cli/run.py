"""`qualgate run`."""

import sys
from contextlib import closing, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..models.errors import BadInput
from ..models.results import ReasonCode
from .options import AllowNoBaseline, AsJson, Config, Html, Junit, Markdown, NoCache, checked, site_at
from .terminal import aside, say, say_json, say_table

if TYPE_CHECKING:
    from ..clients.run_file import ExportedRun
    from ..services.history import Report
    from ..services.planning import Draft
    from ..services.project import Project
    from ..services.queueing import Request
    from ..services.site import Site
    from .outcome import Output

_OF_A_STALE_RUN = [ReasonCode.INTERRUPTED], [ReasonCode.DATA_LOST]
_SURPRISES = {
    "removed": "is not in the file, and is removed from the stored settings.",
    "kept": "was edited elsewhere, and that edit counts.",
}


def run(
    policy: str,
    config: Config = None,
    as_json: AsJson = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the calls, tokens and cost to expect.")] = False,
    no_cache: NoCache = False,
    allow_no_baseline: AllowNoBaseline = False,
    fail_fast: Annotated[bool, typer.Option("--fail-fast", help="Stop once a check has failed for good.")] = False,
    revision: Annotated[str | None, typer.Option(help="First wait until the probe shows this revision ready.")] = None,
    server: Annotated[
        str | None, typer.Option(metavar="URL", help="Run on this `qualgate serve`, with the token in QUALGATE_TOKEN.")
    ] = None,
    baseline: Annotated[Path | None, typer.Option(metavar="FILE", help="Compare with this exported run.")] = None,
    candidate: Annotated[
        bool,
        typer.Option("--candidate", help="Use the file for this run alone. No setting, baseline or alert changes."),
    ] = False,
    junit: Junit = None,
    markdown: Markdown = None,
    html: Html = None,
) -> None:
    """Run a policy's golden sets against its workflow, to a verdict.

    Exits 0 on pass, 1 on degraded, 2 on bad usage, bad settings or a refusal, 3 on invalid or a crash, and 4 when there
    are no criteria or a check has no baseline yet.
    """
    from ..models.fields import Label
    from .outcome import Output, exit_with
    from .verdict import ReportFiles

    # An empty one is a CI variable that was not set, and must not quietly become another kind of run.
    if "" in (revision, server):
        raise BadInput(f"--{'server' if server == '' else 'revision'} is empty.")
    if server and not candidate and (baseline or dry_run):
        option = "--baseline" if baseline else "--dry-run"
        raise BadInput(f"--server runs on the server's own settings and baseline, so {option} needs --candidate too.")
    if dry_run:
        _estimate(site_at(config), policy, as_json, candidate)
        return
    output = Output(as_json, ReportFiles.at(junit=junit, markdown=markdown, html=html))
    options = {
        "use_cache": not no_cache,
        "revision": revision and checked(Label, revision, "--revision"),
        "fail_fast": fail_fast,
    }
    if server and not candidate:
        report = _run_on_server(server, policy, options, output)
    else:
        from ..services.queueing import Request

        site, request = site_at(config), Request(policy, **options, baseline=_given_baseline(baseline, server, policy))
        report = _run_candidate(site, request) if candidate else see_through(site, request)
        output.give_stored(site, report)
    exit_with(report, allow_no_baseline)


def _run_on_server(url: str, policy: str, options: dict[str, Any], output: "Output") -> "Report":
    from functools import cache

    from ..clients.server import Server
    from .progress import Stage, progress_display

    with closing(Server(url)) as server:
        tell_once = cache(lambda cause: aside(f"Waiting: {cause.partition('. ')[0]}."))
        started = server.start_run(policy, options | {"join": bool(options["revision"])}, tell_once)
        aside(f"Run {started['id']} of {policy}, on {server.url}.")
        with progress_display() as show:
            report = server.wait_for(started, lambda run: show(Stage.of_report(run)))
        output.give(
            report, lambda items: server.dossier(report["id"], items, None), [f"{server.url}/runs/{report['id']}"]
        )
    return report


def _given_baseline(file: Path | None, url: str | None, policy: str) -> "ExportedRun | None":
    if not (file or url):
        return None
    from ..clients.run_file import parse_exported_run, read_exported_run
    from ..clients.server import Server

    if file:
        return read_exported_run(file)
    with closing(Server(url or "")) as server:
        exported = server.exported_baseline(policy)
    return parse_exported_run(exported, "The server's run") if exported else None


def _run_candidate(site: "Site", request: "Request") -> "Report":
    from ..services.project import load_project
    from ..services.queueing import queue_candidate

    with redirect_stdout(sys.stderr):
        _tell_remarks(site, project := load_project(site.config), request.policy)
        return _follow(site, *queue_candidate(site, request, project))


def see_through(site: "Site", request: "Request") -> "Report":
    import asyncio

    from ..deployments.following import flush_outbox
    from ..services.queueing import queue_run

    with redirect_stdout(sys.stderr):  # A plug-in may print.
        ticket = queue_run(site, request, _project_to_apply(site, request.policy))
        for (kind, name), step in ticket.applied.items():
            if step in _SURPRISES:
                aside(f"Note: {kind}.{name} {_SURPRISES[step]}")
        if (run := ticket.resumed) and not run.attempt and run.wanted_revision:
            aside(f"Carrying out run {run.id}, which is queued for revision {run.wanted_revision}.")
        elif run:
            aside(f"Resuming run {run.id}.")
        result = _follow(site, ticket.run_id)
        if ticket.resumed and result["reasons"][:1] in _OF_A_STALE_RUN:
            aside(f"{result['reason_details'][0]['message']} Starting a new run.")
            result = _follow(site, queue_run(site, request).run_id)
        for stuck in asyncio.run(flush_outbox(site)):
            aside(f"Note: an alert has not reached {stuck.channel}, and will be tried again: {stuck.detail}")
    return result


def _follow(site: "Site", run_id: int, candidate: "Draft | None" = None) -> "Report":
    import asyncio

    from ..deployments.following import follow
    from ..services.history import report
    from ..services.recovery import abandon_if_blind
    from .progress import progress_display

    try:
        with progress_display() as show:
            return report(asyncio.run(follow(site, run_id, show, candidate)))
    except KeyboardInterrupt:
        if abandon_if_blind(site, run_id):
            aside(
                f"Run {run_id} is cancelled." + ("" if candidate else " With a revision probe, it could have resumed.")
            )
        else:
            aside(f"Run {run_id} is unfinished. `serve`, or the same command, goes on with it.")
            aside(f"`qualgate runs cancel {run_id}` ends it.")
        raise


def _project_to_apply(site: "Site", policy: str) -> "Project | None":
    """The file, but only for the local state: a branch must not change a shared server's settings."""
    from ..services.project import load_project
    from ..services.settings import differs_from_file

    if not site.applies_its_file:
        if site.config.exists():
            with site.reading() as connection:
                if differs_from_file(connection, load_project(site.config)):
                    aside(f"Note: {site.config} differs from the stored settings, which the run uses.")
        return None
    _tell_remarks(site, project := load_project(site.config), policy)
    return project


def _tell_remarks(site: "Site", project: "Project", policy: str) -> None:
    from ..services.checking import remarks_on_files, remarks_on_policy
    from ..services.planning import draft_from_file

    remarks = list(remarks_on_files(project))
    if policy in project.config.policies or site.is_new:
        remarks += remarks_on_policy(project, policy, draft_from_file(project, policy, site.folder))
    for remark in remarks:
        aside(f"Note: {remark.subject}: {remark.message}.")


def _estimate(site: "Site", policy: str, as_json: bool, candidate: bool) -> None:
    from ..services.checking import estimate_run
    from ..services.stored_projects import as_it_would_run

    with redirect_stdout(sys.stderr):
        estimate = estimate_run(as_it_would_run(site, policy, candidate), policy, site.folder)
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
