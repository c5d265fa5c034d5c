"""Printing. Users' and models' text is never taken for markup or for an escape code."""

import io
import json
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    from rich.console import Console

STYLES = {
    "pass": "green",
    "ok": "green",
    "resolved": "green",
    "open": "red",
    "degraded": "red",
    "fail": "red",
    "problem": "red",
    "invalid": "yellow",
    "undecided": "yellow",
    "warning": "yellow",
    "no_criteria": "yellow",
}
_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


@cache
def console(stderr: bool = False) -> "Console":
    from rich.console import Console

    # A log or a pipe has no width to fit.
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 200
    return Console(stderr=stderr, width=width, markup=False, highlight=False, emoji=False)


def say(text: str = "", style: str | None = None) -> None:
    console().print(printable(text), style=style, soft_wrap=True)


def aside(text: str) -> None:
    """On standard error, which leaves standard output to the result."""
    print(printable(text), file=sys.stderr, flush=True)


def utf8_stdout() -> TextIO:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    return sys.stdout


def say_json(value: Any) -> None:
    print(json.dumps(value, ensure_ascii=False, indent=2), file=utf8_stdout())


def say_table(headings: Sequence[str], rows: Iterable[Sequence[str]], right: Sequence[int] = ()) -> None:
    """`right` lists the columns of numbers. A cell that starts with a verdict or a result gets its colour."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=any(headings))
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="right" if index in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell), style=STYLES.get(cell.partition(" (")[0], "")) for cell in row))
    console().print(table)


def local_time(stamp: str | None) -> str:
    return f"{datetime.fromisoformat(stamp).astimezone():%Y-%m-%d %H:%M}" if stamp else "-"


def say_page(
    page: dict[str, Any], as_json: bool, headings: Sequence[str], row: Callable[[Any], Sequence[str]], if_none: str
) -> None:
    if as_json:
        say_json(page)
        return
    if page["items"]:
        say_table(headings, map(row, page["items"]))
    if len(page["items"]) < page["total"]:
        say(f"{len(page['items'])} of {page['total']:,}. --page shows others.", "dim")
    elif not page["items"]:
        say(if_none)
