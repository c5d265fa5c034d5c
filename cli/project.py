"""Commands about the settings file and its golden sets."""

import json
import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..decisions.exit_codes import Exit
from ..models.errors import Refused
from ..models.text import as_text, counted, excerpt
from .options import AsJson, Config, site_at
from .terminal import aside, say, say_json, say_table, utf8_stdout

if TYPE_CHECKING:
    from ..services.project import Project
    from ..services.site import Site

STARTER = Path(__file__).parent / "starter"


def init(config: Config = None) -> None:
    """Write a starter qualgate.yaml, a golden set, and the file's schema for editors."""
    from ..services.schema import config_schema
    from ..services.settings import stored_config

    site = site_at(config)
    if site.config.exists():
        raise Refused(f"{site.config} already exists.")
    if site.is_local and not site.is_new and stored_config(site).workflows:
        raise Refused(
            "Settings are stored here, and a new file would replace them. `qualgate export --to .` writes theirs."
        )
    site.folder.mkdir(parents=True, exist_ok=True)
    files = {
        site.config: (STARTER / "qualgate.yaml").read_text(encoding="utf-8"),
        site.folder / "golden.csv": (STARTER / "golden.csv").read_text(encoding="utf-8"),
        site.folder / "qualgate.schema.json": json.dumps(config_schema(), indent=2) + "\n",
    }
    for path, text in files.items():
        if path.exists():
            say(f"Kept {path}")
        else:
            path.write_text(text, encoding="utf-8")
            say(f"Wrote {path}")
    say("\nPut in your workflow's URL and your own questions. Then: qualgate check, and qualgate run my-policy")


def schema() -> None:
    """Print the JSON Schema of qualgate.yaml."""
    from ..services.schema import config_schema

    say_json(config_schema())


def check(
    config: Config = None,
    as_json: AsJson = False,
    offline: Annotated[bool, typer.Option("--offline", help="Make no call.")] = False,
) -> None:
    """Check the file and its golden sets, and try one call to each workflow and judge. Stores nothing."""
    from ..services.checking import check_project, remarks_on_edits
    from ..services.project import load_project
    from ..services.settings import edited_elsewhere

    site = site_at(config)
    with redirect_stdout(sys.stderr):
        remarks = check_project(project := load_project(site.config), site.folder, offline)
    remarks += remarks_on_edits(edited_elsewhere(site, project) if site.is_local else {})
    problems = sum(remark.level == "problem" for remark in remarks)
    if as_json:
        say_json({"ok": not problems, "remarks": [asdict(remark) for remark in remarks]})
    else:
        say_table(("", "", ""), [(remark.level, remark.subject, remark.message) for remark in remarks])
        say(f"\n{counted(problems, 'problem')}." if problems else f"\n{site.config} is ready.")
    if problems:
        sys.exit(Exit.REFUSED)


def apply(
    config: Config = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite edits that were made elsewhere.")] = False,
) -> None:
    """Store the file's settings and golden sets. History is never deleted."""
    from ..services.project import load_project

    site = site_at(config)
    apply_and_tell(site, load_project(site.config), force)


def apply_and_tell(site: "Site", project: "Project", force: bool = False) -> None:
    from ..services.checking import remarks_on_files
    from ..services.settings import apply_alone

    steps = apply_alone(site, project, force)
    for remark in remarks_on_files(project):
        aside(f"Note: {remark.subject}: {remark.message}.")
    for (kind, name), step in steps.items():
        say(
            f"{step:<8} {kind}.{name}"
            + (" (edited or removed elsewhere; --force lets the file win)" if step == "kept" else "")
        )
    if not steps:
        say(f"The stored settings already match {site.config}.")


def export(
    config: Config = None,
    to: Annotated[Path | None, typer.Option(help="Write a folder that also holds the stored golden sets.")] = None,
) -> None:
    """Print the stored settings as qualgate.yaml."""
    from ..services.exporting import export_project, export_settings

    if to:
        say(f"Wrote {export_project(site_at(config), to)}")
    else:
        utf8_stdout().write(export_settings(site_at(config)))


def preview(
    file: Path,
    as_json: AsJson = False,
    question: Annotated[str | None, typer.Option(help="The question column's header.")] = None,
    answer: Annotated[str | None, typer.Option(help="The answer column's header.")] = None,
    sheet: Annotated[str | None, typer.Option(help="A workbook's sheet.")] = None,
    encoding: Annotated[str | None, typer.Option(help="By default, it is detected.")] = None,
) -> None:
    """Show how a golden set file is read. With --json, every item."""
    from ..clients.golden import read_golden
    from ..models.suites import GoldenFile

    golden = read_golden(
        Path(), GoldenFile(path=str(file), question=question, answer=answer, sheet=sheet, encoding=encoding)
    )
    for note in golden.notes:
        aside(f"Note: {note}.")
    if as_json:
        say_json({"version": golden.version, "skipped": golden.skipped, "items": [item.row() for item in golden.items]})
        return
    say(f"{counted(len(golden.items), 'item')}, version {golden.version}", "bold")
    say(f"Columns: {', '.join(golden.columns)}\n")
    shown = [name for name in ("question", "answer", "source", "turns") if name in golden.columns]
    say_table(shown, [[excerpt(as_text(item.cell(name) or ""), 70) for name in shown] for item in golden.items[:10]])
