"""A dossier as a file. Nothing here touches the database."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Literal

from ..decisions import charts, wording
from ..decisions.junit import report_junit
from ..decisions.markdown import report_markdown
from ..decisions.suspects import suspect_lines
from ..decisions.wording import Report

Format = Literal["html", "markdown", "junit"]

ITEMS: dict[Format, int] = {"html": 50, "markdown": 5, "junit": 10}
"""How many items of each kind a format shows for each metric."""
_LISTS = ("worst", "worse", "better", "flaky", "unscored")


@cache
def _page() -> Any:
    import jinja2

    loader = jinja2.FileSystemLoader(Path(__file__).parent / "pages")
    pages = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return pages.get_template(
        "report.html", globals={"wording": wording, "charts": charts, "suspect_lines": suspect_lines}
    )


def _report_html(dossier: Report) -> str:
    failed = {check["metric"] for check in dossier["checks"] if check["result"] == "fail"}
    return _page().render(run=dossier, failed=failed)


_RENDERERS: dict[Format, Callable[[Report], str]] = {
    "html": _report_html,
    "markdown": report_markdown,
    "junit": report_junit,
}


def with_fewer_items(dossier: Report, most: int) -> Report:
    details = {name: own | {kind: own[kind][:most] for kind in _LISTS} for name, own in dossier["details"].items()}
    return {**dossier, "details": details}


def render(dossier: Report, form: Format) -> str:
    return _RENDERERS[form](with_fewer_items(dossier, ITEMS[form]))
