"""`qualgate calibrate` and `qualgate labels`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from ..models.errors import BadInput
from ..models.text import column_name, counted, excerpt
from .options import AsJson, Config, checked, site_at
from .terminal import say, say_json, say_table, utf8_stdout

labels_app = typer.Typer(help="Label scored answers, and import and export labels.", no_args_is_help=True)

Subject = Annotated[str, typer.Argument(help="metrics/SUITE/METRIC or rules/RULE.")]
OfRun = Annotated[int | None, typer.Option(min=1, max=10**9, help="For a metric.  [default: the suite's latest]")]


def calibrate(
    subject: Annotated[str | None, typer.Argument(help="metrics/SUITE/METRIC, rules/RULE or evaluators/NAME.")] = None,
    config: Config = None,
    as_json: AsJson = False,
    file: Annotated[Path | None, typer.Option(help="Instead: a table with the columns score and label.")] = None,
    run: OfRun = None,
    pass_score: Annotated[float | None, typer.Option(help="By default the metric's, or 0.5.")] = None,
    judge: Annotated[str | None, typer.Option(help="Compare with this judge, on the same labels.")] = None,
    evaluator: Annotated[str | None, typer.Option(help="Compare with this evaluator, on the same labels.")] = None,
    against: Annotated[str | None, typer.Option(help="In a file: compare with the scores in this column.")] = None,
    lower: Annotated[bool, typer.Option("--lower", help="In a file: a lower score is better.")] = False,
) -> None:
    """Show how well a judge agrees with labels."""
    from ..decisions.checks import DEFAULT_PASS_SCORE
    from ..models.fields import Share
    from ..services import calibrating
    from ..services.rivals import Rival, compare_judges

    bar = None if pass_score is None else checked(Share, pass_score, "--pass-score")
    if file and not (subject or judge or evaluator or run):
        rival = against and column_name(against)
        bar = DEFAULT_PASS_SCORE if bar is None else bar
        found = calibrating.calibrate_file(file, bar, "lower" if lower else "higher", rival)
    elif not subject or file or against or lower:
        raise BadInput(
            "Give a subject such as metrics/core/correct, or else --file. Only --file takes --against and --lower."
        )
    elif judge or evaluator:
        found = compare_judges(site_at(config), subject, checked(Rival, {"judge": judge, "evaluator": evaluator}), bar)
    else:
        found = calibrating.calibrate(site_at(config), subject, run, bar)
    say_json(found) if as_json else _show(found)


def _show(found: dict[str, Any]) -> None:
    from ..decisions.agreement_wording import advice, conclusion, rival_line
    from ..decisions.wording import interval

    say(
        conclusion(found),
        {"good": "bold green", "weak": "bold red", "useless": "bold red"}.get(found["rating"], "bold yellow"),
    )
    sides = {"Current": found, "Other": found["rival"]} if "rival" in found else {"": found}
    if not found["problem"]:
        rows = [(label, *(f"{own[key]:.3f}" for own in sides.values())) for key, label in _FIGURES.items()]
        rows.append(("  95% interval", *(interval(own["kappa_interval"]) for own in sides.values())))
        rows += [(label, *(f"{own['confusion'][key]:,}" for own in sides.values())) for key, label in _CELLS.items()]
        say()
        say_table(
            (f"{counted(found['labels'], 'label')}, pass score {found['pass_score']:g}", *sides), rows, right=(1, 2)
        )
    say()
    for line in (*advice(found), *([rival_line(found["rival"])] if "rival" in found else ())):
        say(line)
    if worst := found.get("disagreements", [])[:5]:
        say("\nThe worst disagreements", "bold")
        for each in worst:
            say(f"  labelled {each['label']}, scored {each['score']:g}: {excerpt(each['question'] or each['id'], 100)}")


_FIGURES = {"accuracy": "Accuracy", "balanced_accuracy": "Balanced accuracy", "kappa": "Kappa"}
_CELLS = {
    "good_passed": "Good, and passed",
    "good_failed": "Good, but failed",
    "bad_passed": "Bad, but passed",
    "bad_failed": "Bad, and failed",
}


@labels_app.command()
def queue(
    subject: Subject,
    config: Config = None,
    run: OfRun = None,
    worst: Annotated[bool, typer.Option("--worst", help="The worst scores first. They correct no mean.")] = False,
) -> None:
    """Label randomly drawn answers, one key each. The judge's score is shown only afterwards."""
    from ..services import labelling

    site, words = site_at(config), {"g": "good", "b": "bad", "u": "unsure", "q": None}
    while answer := (found := labelling.label_queue(site, subject, run, worst))["next"]:
        say(f"\nAnswer {found['labelled'] + 1:,}", "bold")
        for name in ("turns", "question", "expected", "contexts", "answer"):
            for text in answer[name] if isinstance(answer[name], list) else filter(None, [answer[name]]):
                say(f"{name.capitalize()}: {text}", None if name in ("question", "answer") else "dim")
        say("[g]ood, [b]ad, [u]nsure, or [q]uit?", "cyan")
        while (key := _key()) not in words:
            pass
        if not (word := words[key]):
            return
        seen = labelling.save_label(site, subject, answer["id"], word)  # type: ignore[arg-type]
        say(
            f"{word}. The judge gave {seen['score']:g}: {seen['reasoning'] or ''}",
            "yellow" if seen["agrees"] is False else "dim",
        )
    say("Every answer has a label.")


def _key() -> str:
    return (typer.getchar() if sys.stdin.isatty() else sys.stdin.read(1) or "q").lower()


@labels_app.command("import")
def import_labels(subject: Subject, file: Path, config: Config = None) -> None:
    """Store the labels in a table with the columns id and label, and optionally labelled_by."""
    from ..services import labelling

    found = labelling.import_labels(site_at(config), subject, file)
    say(
        f"Stored {counted(found['labels'], 'label')}."
        + (f" Rows with none: {found['empty']:,}." if found["empty"] else "")
    )


@labels_app.command()
def export(
    subject: Subject,
    config: Config = None,
    run: OfRun = None,
    sample: Annotated[
        int | None, typer.Option(min=1, max=10_000, help="Instead: so many drawn answers to label.")
    ] = None,
) -> None:
    """Print the labels as CSV."""
    from ..services import labelling

    utf8_stdout().write(labelling.export_labels(site_at(config), subject, sample, run))
