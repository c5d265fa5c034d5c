"""`qualgate runs` and `qualgate baseline`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from .options import AllowNoBaseline, AsJson, Config, NoCache, RunId, site_at
from .run import finish, see_through
from .terminal import say, say_json, say_table, utf8_stdout

runs_app = typer.Typer(help="List, show, cancel, export and rescore runs.", no_args_is_help=True)
baseline_app = typer.Typer(help="Choose the run that later runs are compared with.", no_args_is_help=True)


@runs_app.command("list")
def list_runs(
    config: Config = None,
    as_json: AsJson = False,
    policy: Annotated[str | None, typer.Option(help="Only this policy's runs.")] = None,
    page: Annotated[int, typer.Option(min=1, max=10**9)] = 1,
    page_size: Annotated[int, typer.Option(min=1, max=1000)] = 20,
) -> None:
    """Show runs, newest first."""
    from ..services import history

    found = history.list_runs(site_at(config), policy, page, page_size)
    if as_json:
        say_json(found)
        return
    rows = [
        (
            str(run["id"]),
            run["policy"],
            run["state"],
            run["verdict"] + (f" ({run['reasons'][0]})" if run["reasons"] else ""),
            run["revision"] or "unknown",
            run["trigger"],
            f"{datetime.fromisoformat(run['created_at']).astimezone():%Y-%m-%d %H:%M}",
        )
        for run in found["items"]
    ]
    if rows:
        say_table(("Run", "Policy", "State", "Verdict", "Revision", "Trigger", "Created"), rows, right=(0,))
    if len(rows) < found["total"]:
        say(f"{len(rows)} of {found['total']:,} runs. --page shows others.", "dim")
    elif not rows:
        say(f"No runs{f' of {policy}' if policy else ''} yet. `qualgate run POLICY` starts one.")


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
    from ..services.exporting import export_run, export_run_table
    from ..services.history import read_run

    site = site_at(config)
    write = export_run_table if as_csv or (output and output.suffix.lower() == ".csv") else export_run
    if output is None:
        write(site, run_id, utf8_stdout())
        return
    read_run(site, run_id)  # Before the file is emptied.
    with output.open("w", encoding="utf-8", newline="") as file:
        write(site, run_id, file)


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
