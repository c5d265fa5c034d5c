"""The `qualgate` command."""

import gc
import io
import logging
import os
import sys
from typing import Annotated

import typer

from ..decisions.exit_codes import Exit
from ..models.errors import QualgateError
from . import access, alerts, backups, demo, project, run, runs, serve, suites, traces, triggers, trust
from .options import Config, use_config

INTERRUPTED = 130

app = typer.Typer(
    help="Tells you that your deployed LLM workflow got worse, before your users do.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(
        demo.demo,
        project.init,
        project.check,
        run.run,
        runs.compare,
        trust.calibrate,
        serve.serve,
        triggers.deploy,
        triggers.pause,
        triggers.resume,
    ),
    *(project.apply, project.export, project.preview, project.schema),
    *(access.audit, backups.backup, backups.restore, serve.worker),
):
    app.command()(command)
for name, group in {
    "runs": runs.runs_app,
    "baseline": runs.baseline_app,
    "alerts": alerts.alerts_app,
    "policies": triggers.policies_app,
    "suites": suites.suites_app,
    "traces": traces.traces_app,
    "scores": traces.scores_app,
    "rules": traces.rules_app,
    "labels": trust.labels_app,
    "token": access.token_app,
    "user": access.user_app,
}.items():
    app.add_typer(group, name=name)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("qualgate"))
        raise typer.Exit


@app.callback()
def _common(
    config: Config = None,
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    use_config(config)


def main() -> None:
    """Exit code 1 means `degraded`, so no error may end the process with it, as Python's own would."""
    # Importing makes only objects that last, and collecting among them costs a tenth of a short run.
    gc.set_threshold(50_000, 20, 20)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    if debug := bool(os.environ.get("QUALGATE_DEBUG")):
        logging.basicConfig()
        logging.getLogger("qualgate").setLevel(logging.DEBUG)
    try:
        app()
    except QualgateError as error:
        _fail(str(error), Exit.REFUSED)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except SystemExit as leaving:
        # Typer ends with 1 on a closed pipe. Commands give `degraded` as an Exit.
        sys.exit(Exit.INVALID if leaving.code == 1 and leaving.code is not Exit.DEGRADED else leaving.code)
    except Exception as error:
        if debug:
            logging.getLogger("qualgate").exception("Crashed")
        if cause := getattr(error, "orig", None):
            _fail(f"The database failed: {cause}", Exit.INVALID)
        if isinstance(error, OSError):
            _fail(str(error), Exit.INVALID)
        _fail(f"{type(error).__name__}: {error} (QUALGATE_DEBUG=1 shows where)", Exit.INVALID)


def _fail(message: str, code: Exit) -> None:
    from .terminal import printable

    print(f"Error: {printable(message)}", file=sys.stderr)
    sys.exit(code)
