"""A judge against labels: those stored for a metric, a rule or an evaluator, or those in a file."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from ..clients.label_files import labels_in, read_label_table, scores_in
from ..decisions.agreement import Agreement, Pair, agreement, cannot_correct, corrected_mean, obstacle, rivalry
from ..decisions.checks import DEFAULT_PASS_SCORE, item_fails
from ..decisions.statistics import mean
from ..metrics.evaluators import find_evaluator
from ..models.errors import BadInput, Forbidden, NotFound
from ..models.results import Direction
from ..models.tables import labels
from .evaluator_usage import evaluator_usage
from .history import Run
from .label_subjects import Scored, Subject, find_subject, has_changed, metric_subject
from .labelling import revealed, stored_labels
from .settings import stored_config, stored_settings
from .site import Site

MOST_DISAGREEMENTS = 20
_CHANGED = "The judge or its prompt has changed since these answers were scored. It has no scores to compare yet."

Report = dict[str, Any]


@dataclass(frozen=True)
class Labelled:
    subject: Subject
    answers: list[tuple[Scored, bool]]
    """Where most of those who could tell said the same."""
    shares: dict[str, float | None]
    """By answer: the share of them who said good."""
    labellers: set[str]

    @property
    def varies(self) -> bool:
        """Whether the judge's mean shows scores that the labelled answers did not get."""
        scores = [each.score for each, _ in self.current]
        return bool(scores) and not min(scores) - 1e-9 <= (self.subject.population["mean"] or 0) <= max(scores) + 1e-9

    @property
    def current(self) -> list[tuple[Scored, bool]]:
        return [(each, good) for each, good in self.answers if each.version == self.subject.version]


def labelled(connection: sa.Connection, subject: Subject) -> Labelled:
    rows, votes = stored_labels(connection, subject), {}
    for row in rows:
        votes.setdefault(row.answer, []).extend([] if row.good is None else [float(row.good)])
    shares = {key: mean(own) if own else None for key, own in votes.items()}
    decided = {row.answer: row.id for row in rows if shares[row.answer] not in (None, 0.5)}
    found = subject.latest(subject.find(set(decided.values())).values()) if decided else []
    answers = [(each, (shares[each.answer_key] or 0) > 0.5) for each in found]
    return Labelled(subject, answers, shares, {row.labelled_by for row in rows})


def figures(pairs: Sequence[Pair], pass_score: float, direction: Direction, varies: bool = False) -> Report:
    """Every figure is None where there is a `problem`."""
    problem = obstacle(pairs)
    found = (
        dict.fromkeys(each.name for each in fields(Agreement))
        if problem
        else asdict(agreement(pairs, pass_score, direction, varies))
    )
    return {"labels": len(pairs), "problem": problem, **found, "pass_score": pass_score, "direction": direction}


def _correction(own: Labelled) -> Report:
    """The random sample is the start of the fixed order, as far as it is labelled without a gap."""
    subject, drawn = own.subject, []
    for each in subject.first(len(own.shares)) if own.shares else ():
        if each.answer_key not in own.shares:
            break
        drawn.append((each.score, own.shares[each.answer_key]))
    if cause := cannot_correct([share for _, share in drawn]):
        return {"corrected": None, "not_corrected": cause}
    sample = [
        (score, share if subject.direction == "higher" else 1 - share) for score, share in drawn if share is not None
    ]
    centre, ends = corrected_mean(sample, subject.population["mean"], max(subject.population["scores"], len(sample)))
    return {"corrected": {"mean": centre, "interval": ends, "labels": len(sample)}, "not_corrected": None}


def trust_in_run(connection: sa.Connection, run: Run) -> dict[str, Report]:
    """For each metric that a judge scored, or that has labels."""
    scored = {
        name: f"metrics/{run.suite}/{name}"
        for name, own in (run.outcome or {}).get("metrics", {}).items()
        if own["scored"]
    }
    having = set(
        connection.scalars(sa.select(labels.c.subject).where(labels.c.subject.in_(scored.values())).distinct())
    )
    found = {}
    for name, subject in scored.items():
        if subject in having:
            own = labelled(connection, metric_subject(connection, run, name))
            whole = figures(
                [(each.score, good) for each, good in own.current],
                own.subject.pass_score,
                own.subject.direction,
                own.varies,
            )
            found[name] = {key: whole[key] for key in ("labels", "rating", "kappa")} | {
                "corrected": _correction(own)["corrected"]
            }
        elif run.plan["metrics"][name]["type"] == "judge":
            found[name] = {"labels": 0, "rating": None, "kappa": None, "corrected": None}
    return found


def labelled_for(site: Site, connection: sa.Connection, name: str, run: int | None = None) -> dict[str, Labelled]:
    """An evaluator has the labels of all the metrics and rules that use it, and that the actor may see."""
    if not name.startswith("evaluators/"):
        return {name: labelled(connection, find_subject(site, connection, name, "read", run))}
    names, found = _users_of(site, name), {}
    for each in connection.scalars(sa.select(labels.c.subject).distinct()).all():
        kind, *_, key = each.split("/")
        if (subject := each if kind == "metrics" else f"rules/{key}") in names:
            with suppress(NotFound, Forbidden):
                found[subject] = labelled(connection, find_subject(site, connection, subject, "read"))
    return found


def _users_of(site: Site, name: str) -> list[str]:
    evaluator, suites = name.removeprefix("evaluators/"), stored_config(site).suites
    usage = evaluator_usage(site, evaluator)
    metrics = [
        f"metrics/{suite}/{key}"
        for suite in usage["suites"]
        for key, metric in suites[suite].metrics.items()
        if (metric.model_extra or {}).get("evaluator") == evaluator
    ]
    return [*metrics, *(f"rules/{key}" for key in usage["rules"])]


def scale_of(connection: sa.Connection, name: str, parts: dict[str, Labelled]) -> tuple[float, Direction]:
    if name in parts:
        return parts[name].subject.pass_score, parts[name].subject.direction
    return DEFAULT_PASS_SCORE, find_evaluator(
        name.removeprefix("evaluators/"), stored_settings(connection).config.evaluators
    ).direction


def calibrate(site: Site, name: str, run: int | None = None, pass_score: float | None = None) -> Report:
    with site.reading() as connection:
        parts = labelled_for(site, connection, name, run)
        own_score, direction = scale_of(connection, name, parts)
        config = stored_settings(connection).config
        # Unless an earlier run is asked for, the question is about the judge as it is set now.
        changed = {key for key, part in parts.items() if not run and has_changed(site, config, part.subject)}
        whole = None if changed else parts.get(name)
        correction = _correction(whole) if whole else {"corrected": None, "not_corrected": None}
    bar = own_score if pass_score is None else pass_score
    answers = [
        (part.subject, each, good) for key, part in parts.items() if key not in changed for each, good in part.current
    ]
    wrong = [answer for answer in answers if answer[2] == item_fails(answer[1].score, bar, direction)]
    worst = sorted(wrong, key=lambda answer: -abs(answer[1].score - bar))[:MOST_DISAGREEMENTS]
    outdated = sum(len(part.answers) for part in parts.values()) - len(answers)
    return {
        "subject": name,
        **figures(
            [(each.score, good) for _, each, good in answers],
            bar,
            direction,
            any(part.varies for part in parts.values()),
        ),
        **({"problem": _CHANGED} if changed and not answers else {}),
        **correction,
        "population": whole and whole.subject.population,
        "undecided": sum(len(part.shares) - len(part.answers) for part in parts.values()),
        "outdated": outdated,
        "labellers": sorted({each for part in parts.values() for each in part.labellers}),
        "sources": dict.fromkeys(() if name in parts else _users_of(site, name), 0)
        | {key: len(part.current) for key, part in parts.items()},
        "disagreements": [revealed(*answer) for answer in worst],
    }


def calibrate_file(path: Path, pass_score: float, direction: Direction, rival: str | None = None) -> Report:
    """A row that lacks a label or a score is counted, and left out. `rival` names a second judge's column."""
    table = read_label_table(path)
    columns = [scores_in(table, name) for name in ("score", *filter(None, [rival]))]
    rows = [row for row in zip(table.rows, labels_in(table, direction), *columns, strict=True) if None not in row]
    if not rows:
        raise BadInput(f"{path}: has no row with both a score and a label")
    first, *second = ([(row[2 + index], row[1]) for row in rows] for index in range(len(columns)))
    if problem := obstacle(first):
        raise BadInput(f"{path}: {problem}")
    wrong = [row for row in rows if row[1] == item_fails(row[2], pass_score, direction)]
    worst = [
        {
            "id": cells.get("id") or place,
            "question": cells.get("question", ""),
            "label": "good" if good else "bad",
            "score": score,
        }
        for (place, cells), good, score, *_ in sorted(wrong, key=lambda row: -abs(row[2] - pass_score))[
            :MOST_DISAGREEMENTS
        ]
    ]
    found = figures(first, pass_score, direction) | {"undecided": len(table.rows) - len(rows), "disagreements": worst}
    for other in second:
        found["rival"] = figures(other, pass_score, direction) | rivalry(first, other, pass_score, direction)
    return found
