"""`qualgate runs`, `qualgate compare` and `qualgate baseline`."""

import sys
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from ..models.text import excerpt
from .options import (
    AllowNoBaseline,
    AsJson,
    Config,
    Html,
    Junit,
    Markdown,
    NoCache,
    OfPolicy,
    PageNumber,
    PageSize,
    RunId,
    Search,
    site_at,
)
from .run import see_through
from .terminal import aside, local_time, say, say_json, say_page, say_table
from .triggers import say_if_paused

SKIPS_SHOWN = 5
_SKIP_HEADINGS = ("Skipped", "Of", "Why", "Last")

runs_app = typer.Typer(help="List, show, cancel, export and rescore runs.", no_args_is_help=True)
baseline_app = typer.Typer(help="Choose the run that later runs are compared with.", no_args_is_help=True)


@runs_app.command("list")
def list_runs(
    config: Config = None,
    as_json: AsJson = False,
    policy: OfPolicy = None,
    search: Search = "",
    page: PageNumber = 1,
    page_size: PageSize = 20,
) -> None:
    """Show runs, newest first, with the latest triggers that were skipped."""
    from ..services import history
    from ..services.listing import Paging
    from ..services.skips import list_skips

    def row(run: Any) -> tuple[str, ...]:
        verdict = run["state"] if run["verdict"] == "pending" else run["verdict"]
        verdict += f" ({run['reasons'][0]})" if run["reasons"] else ""
        revision = excerpt(run["revision"] or "unknown", 13)
        return str(run["id"]), run["policy"], verdict, revision, run["trigger"], local_time(run["created_at"])

    site = site_at(config)
    found = history.list_runs(site, Paging(page, page_size, search), policy)
    skips = list_skips(site, Paging(1, SKIPS_SHOWN, search), policy)
    none = f"No runs{f' of {policy}' if policy else ''}. `qualgate run POLICY` starts one."
    say_page(
        found | {"skips": skips}, as_json, ("Run", "Policy", "Verdict", "Revision", "Trigger", "Created"), row, none
    )
    if not as_json and skips["items"] and page == 1:
        say()
        say_table(_SKIP_HEADINGS, map(_skip_row, skips["items"]))
        if skips["total"] > SKIPS_SHOWN:
            say(f"`qualgate runs skips` shows all {skips['total']:,}.", "dim")
    say_if_paused(site)


@runs_app.command()
def skips(
    config: Config = None,
    as_json: AsJson = False,
    policy: OfPolicy = None,
    search: Search = "",
    page: PageNumber = 1,
    page_size: PageSize = 20,
) -> None:
    """Show the triggers that started no run, and why."""
    from ..services.listing import Paging
    from ..services.skips import list_skips

    found = list_skips(site_at(config), Paging(page, page_size, search), policy)
    say_page(found, as_json, _SKIP_HEADINGS, _skip_row, "No trigger was skipped.")


def _skip_row(skip: Any) -> tuple[str, ...]:
    what = " ".join(filter(None, (skip["trigger"], excerpt(skip["revision"] or "", 13))))
    times = f" ({skip['count']:,} times)" if skip["count"] > 1 else ""
    return what, skip["policy"] or skip["workflow"], skip["message"] + times, local_time(skip["last_at"])


@runs_app.command()
def show(
    run_id: RunId,
    config: Config = None,
    as_json: AsJson = False,
    worst: Annotated[int, typer.Option(min=0, max=1000, help="How many of each metric's items to show.")] = 3,
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Break scores down by a golden set column.")
    ] = None,
    junit: Junit = None,
    markdown: Markdown = None,
    html: Html = None,
) -> None:
    """Show one run, with its worst items and those that changed."""
    from ..services.history import read_run, report
    from .outcome import Output
    from .verdict import ReportFiles

    site = site_at(config)
    result, files = report(read_run(site, run_id)), ReportFiles.at(junit=junit, markdown=markdown, html=html)
    Output(as_json, files, worst, of_every_metric=True, by=by).give_stored(site, result)


def compare(
    a: int,
    b: int,
    config: Config = None,
    as_json: AsJson = False,
    items: Annotated[int, typer.Option(min=0, max=10_000, help="How many worse and better items to show.")] = 5,
) -> None:
    """Compare run B with run A, item by item."""
    from ..decisions.wording import CHANGE_HEADINGS, Table, change_row
    from ..services.comparing import compare_runs
    from .verdict import show_items, show_table

    found = compare_runs(site_at(config), a, b, items)
    if as_json:
        say_json(found)
        return
    sides = (
        f"run {run['id']} ({run['verdict']}, revision {run['revision'] or 'unknown'})"
        for run in (found["a"], found["b"])
    )
    say("From {} to {}".format(*sides), "bold")
    if rows := [change_row(name, metric) for name, metric in found["metrics"].items() if not metric["problem"]]:
        show_table(Table("", CHANGE_HEADINGS, rows, range(1, 7)), titled=False)
    for name, metric in found["metrics"].items():
        if metric["problem"]:
            say(f"{name} is not compared: {metric['problem']}.", "yellow")
        show_items(f"Got worse in {name}", metric["worse_items"])
        show_items(f"Got better in {name}", metric["better_items"])


@runs_app.command()
def cancel(run_id: RunId, config: Config = None) -> None:
    """End an unfinished run as invalid. What it has stored is kept."""
    from ..services.recovery import cancel_run

    say(f"Run {cancel_run(site_at(config), run_id).id} is cancelled.")


@runs_app.command()
def export(
    run_id: RunId,
    config: Config = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A file, instead of standard output.")] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="One row for each score. Implied by a .csv file.")] = False,
) -> None:
    """Write all that a run's verdict rests on, as JSON."""
    from ..services.exporting import export_run

    pieces = export_run(site_at(config), run_id, as_csv or bool(output and output.suffix.lower() == ".csv"))
    with output.open("wb") if output else nullcontext(sys.stdout.buffer) as file:
        file.writelines(pieces)


@runs_app.command()
def rescore(
    run_id: RunId,
    config: Config = None,
    as_json: AsJson = False,
    no_cache: NoCache = False,
    allow_no_baseline: AllowNoBaseline = False,
) -> None:
    """Score a run's stored answers with today's metrics. The result takes that run's place as a baseline."""
    from ..models.errors import NoBaseline
    from ..services.baselines import current_baseline
    from ..services.history import read_run
    from ..services.queueing import Request
    from .outcome import Output, exit_with

    site = site_at(config)
    request = Request(read_run(site, run_id).policy, not no_cache, rescore_of=run_id)
    Output(as_json).give_stored(site, report := see_through(site, request))
    with suppress(NoBaseline):
        if current_baseline(site, request.policy).id == report["id"]:
            aside(f"Run {report['id']} is now the baseline of {request.policy}.")
    exit_with(report, allow_no_baseline)


@baseline_app.command()
def accept(run_id: RunId, config: Config = None) -> None:
    """Make a fully scored run its policy's baseline, whatever its verdict."""
    from ..services.baselines import accept_baseline

    run = accept_baseline(site_at(config), run_id)
    say(f"Run {run.id} ({run.verdict}) is now the baseline of {run.policy}.")
