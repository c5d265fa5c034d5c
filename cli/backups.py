"""`qualgate backup` and `qualgate restore`."""

from pathlib import Path
from typing import Annotated

import typer

from ..models.text import counted
from .options import Config, site_at
from .terminal import say


def _summary(counts: dict[str, int]) -> str:
    return ", ".join(counted(counts[f"{noun}s"], noun) for noun in ("run", "score", "alert", "token"))


def backup(file: Path, config: Config = None) -> None:
    """Write the whole database to one file. `serve` may go on running."""
    from ..services.backups import back_up

    say(f"Wrote {file}: {_summary(back_up(site_at(config), file))}.")


def restore(
    file: Path,
    config: Config = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Back up what the database holds, and replace it.")
    ] = False,
) -> None:
    """Fill an empty database from a backup. SQLite and PostgreSQL take each other's."""
    from ..services import backups

    counts, saved = backups.restore(site_at(config), file, replace)
    say(f"Restored {_summary(counts)}." + (f" What was there is in {saved}." if saved else ""))
    say("Tokens and the audit log are as they were then: revoke again any token that was revoked since.", "dim")
