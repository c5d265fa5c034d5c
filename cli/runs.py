"""`qualgate runs` and `qualgate baseline`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from ..models.text import excerpt
from .options import AllowNoBaseline, AsJson, Config, NoCache, OfPolicy, PageNumber, PageSize, RunId, Search, site_at
from .run import finish, see_through
from .terminal import local_time, say, say_json, say_page, say_table, utf8_stdout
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
    worst: Annotated[int, typer.Option(min=0, max=1000, help="How many of each metric's worst items to show.")] = 3,
) -> None:
    """Show one run, with its worst items."""
    from ..services.history import read_run, report
    from .verdict import show_report

    site = site_at(config)
    result = report(read_run(site, run_id))
    if as_json:
        say_json(result)
    else:
        show_report(site, result, worst, of_every_metric=True)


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
    with output.open("w", encoding="utf-8", newline="") if output else nullcontext(utf8_stdout()) as file:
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
    from ..services.history import read_run
    from ..services.queueing import Request

    site = site_at(config)
    request = Request(read_run(site, run_id).policy, not no_cache, rescore_of=run_id)
    finish(site, see_through(site, request), as_json, allow_no_baseline)


@baseline_app.command()
def accept(run_id: RunId, config: Config = None) -> None:
    """Make a fully scored run its policy's baseline, whatever its verdict."""
    from ..services.baselines import accept_baseline

    run = accept_baseline(site_at(config), run_id)
    say(f"Run {run.id} ({run.verdict}) is now the baseline of {run.policy}.")
