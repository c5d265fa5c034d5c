"""A run's report in the terminal, and in the files that were asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..decisions import wording
from ..decisions.suspects import suspect_lines
from ..decisions.wording import Report, Table
from ..models.errors import BadInput
from ..models.text import excerpt
from ..services.rendering import ITEMS, Format, render
from .terminal import STYLES, say, say_table


@dataclass(frozen=True)
class ReportFiles:
    paths: dict[Format, Path]

    @classmethod
    def at(cls, **given: Path | None) -> "ReportFiles":
        """Tries each path now, before a run is paid for."""
        paths: dict[Format, Path] = {form: path for form in ITEMS if (path := given.get(form))}
        for path in paths.values():
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                existed = path.exists()
                path.open("a").close()
                if not existed:
                    path.unlink()
            except OSError as error:
                raise BadInput(f"{path}: cannot be written: {error.strerror}") from None
        return cls(paths)

    @property
    def items(self) -> int:
        return max((ITEMS[form] for form in self.paths), default=0)

    def write(self, dossier: Report) -> None:
        for form, path in self.paths.items():
            path.write_text(render(dossier, form), encoding="utf-8")


def show_table(table: Table, titled: bool = True) -> None:
    say()
    if titled:
        say(table.title, "bold")
    say_table(table.headings, table.rows, right=table.numbers)


def show_report(dossier: Report, items: int, of_every_metric: bool = False, links: Sequence[str] = ()) -> None:
    """`items` is how many to show of each metric that failed a check, or of every metric."""
    say(wording.headline(dossier), f"bold {STYLES.get(dossier['verdict'], '')}")
    say(wording.subtitle(dossier), "dim")
    for line in wording.reason_lines(dossier):
        say(f"  {line}", "yellow")
    for table in wording.tables(dossier):
        show_table(table, titled=table.headings == wording.CHANGE_HEADINGS)
    failed = {check["metric"] for check in dossier["checks"] if check["result"] == "fail"}
    for name, details in dossier["details"].items():
        if of_every_metric or name in failed:
            retrieval = dossier["metrics"][name]["stage"] == "retrieval"
            show_items(f"Worst items of {name}", details["worst"][:items], retrieval)
            for kind, title in (("worse", "Got worse"), ("better", "Got better"), ("flaky", "Flaky")):
                show_items(f"{title} in {name}", details[kind][:items], retrieval, briefly=True)
            for column, groups in details["breakdowns"].items():
                show_table(wording.breakdown_table(name, column, groups))
    if changes := dossier.get("changes"):
        say()
        say("What changed?", "bold")
        for line in suspect_lines(changes):
            say(f"  {line}")
        for line in (*changes["definition_diff"], *changes["settings_diff"])[:40]:
            say(f"    {line[:300]}", {"-": "red", "+": "green"}.get(line[:1], "dim"))
    lines = [(line, "red") for line in wording.cause_lines(dossier)]
    lines += [(line, "dim") for line in (*wording.note_lines(dossier), *links)]
    if lines:
        say()
    for line, style in lines:
        say(line, style)


def show_items(title: str, items: Sequence[Report], retrieval: bool = False, briefly: bool = False) -> None:
    if items:
        say()
        say(title, "bold")
    for each in items:
        item, before = each["item"], each.get("before")
        score = wording.interval(each["spread"]) if "spread" in each else wording.number(each["score"])
        say(f"  {wording.number(before['score']) + ' → ' if before else ''}{score}  {excerpt(item['question'], 100)}")
        if retrieval and item.get("source"):
            retrieved = ", ".join(document["ids"][0] for document in each["documents"] or () if document["ids"])
            details = {"expected": ", ".join(item["source"]), "got": retrieved or "(nothing)"}
        else:
            details = {
                "expected": item.get("answer"),
                "before": before and before["answer"],
                "got": each["answer"] or "(empty)",
            }
        for label, text in () if briefly else (details | {"why": each["reasoning"]}).items():
            if text:
                say(f"          {label + ':':<10}{excerpt(text, 160)}", "dim")
