"""A run's report as Markdown, for a pull request comment or a Prefect artifact."""

import html
import re
from collections.abc import Iterator

from ..models.text import excerpt
from . import wording
from .suspects import suspect_lines
from .wording import Report, Table

# GitHub refuses a comment of over 65,536 characters.
MOST_CHARACTERS = 60_000
_MARKS = {"pass": "✅", "degraded": "❌", "invalid": "⚠️", "no_criteria": "➖", "pending": "⏳"}


def plain(text: str) -> str:
    """Shown as it is. The joiner keeps GitHub from making a mention, a reference or a link of it."""
    line = re.sub(r"[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", "\ufffd", " ".join(text.split()))
    line = re.sub(r"([@#]|:(?=//)|(?<=www)\.)", "\\1\u2060", line)
    return re.sub(r"([\\`*_\[\]<>|~&$!#]|^[-+=])", r"\\\1", line)


def _table(table: Table) -> str:
    def cell(text: str) -> str:
        marked = f"**{plain(text)}**" if text.partition(" (")[0] == "fail" else plain(text)
        return f"&emsp;{marked}" if text.startswith("  ") else marked

    rule = ["---:" if index in table.numbers else "---" for index in range(len(table.headings))]
    lines = [map(cell, table.headings), rule, *(map(cell, row) for row in table.rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _bullets(lines: list[str]) -> str:
    return "\n".join(f"- {plain(line)}" for line in lines)


def summary_markdown(report: Report) -> str:
    """It holds no question or answer."""
    mark = _MARKS["invalid" if wording.lacks_baseline(report) else report["verdict"]]
    parts = [
        f"## {mark} {plain(wording.headline(report))}",
        plain(wording.subtitle(report)),
        _bullets(wording.reason_lines(report)),
        *(f"**{plain(table.title)}**\n\n{_table(table)}" for table in wording.tables(report)),
        _bullets(list(suspect_lines(report["changes"])) if report.get("changes") else []),
        _bullets(list(wording.note_lines(report))),
    ]
    return "\n\n".join(filter(None, parts))


def _item_tables(name: str, details: Report) -> Iterator[Table]:
    for kind in ("worse", "better"):
        rows = [
            (excerpt(each["item"]["question"], 120), *map(wording.number, (each["before"]["score"], each["score"])))
            for each in details[kind]
        ]
        yield Table(f"{name}: got {kind}", ("Question", "Before", "After"), rows, (1, 2))
    texts = ((each["score"], each["item"]["question"], each["answer"], each["reasoning"]) for each in details["worst"])
    rows = [(wording.number(score), *(excerpt(text or "", 160) for text in rest)) for score, *rest in texts]
    yield Table(f"{name}: worst items", ("Score", "Question", "Answer", "Why"), rows, (0,))
    for column, groups in details["breakdowns"].items():
        yield wording.breakdown_table(name, column, groups)


def report_markdown(dossier: Report) -> str:
    """Its first line is the same for every run of a policy, so that a job can find its last comment."""
    failed = {check["metric"] for check in dossier["checks"] if check["result"] == "fail"}
    marker = re.sub(r"[^\w.]+", "-", dossier["policy"])
    parts = [f"<!-- qualgate {marker} -->", summary_markdown(dossier), _bullets(list(wording.cause_lines(dossier)))]
    for name in sorted(dossier["details"], key=lambda name: name not in failed):
        tables = [table for table in _item_tables(name, dossier["details"][name]) if table.rows]
        if inside := "\n\n".join(f"**{plain(table.title)}**\n\n{_table(table)}" for table in tables):
            parts.append(f"<details><summary>Items of {html.escape(name)}</summary>\n\n{inside}\n\n</details>")
    text = ""
    for part in filter(None, parts):
        if len(text) + len(part) > MOST_CHARACTERS:
            cut = "" if part.startswith("<details>") else part[: MOST_CHARACTERS - len(text)].rpartition("\n")[0]
            return f"{text}{cut}\n\nThe rest does not fit a comment. The HTML report has it.\n"
        text += f"{part}\n\n"
    return text.rstrip() + "\n"
