"""What a calibration comes to, in words."""

from collections.abc import Iterator

from .agreement import FEWEST_TO_RATE
from .wording import Report, interval, number, p_value

_RATINGS = {
    "good": "The judge agrees well with the labels.",
    "fair": "The judge agrees with the labels only moderately. Read its disagreements.",
    "weak": "The judge agrees with the labels weakly. Do not gate a release on it.",
    "useless": "The judge is useless: it agrees with the labels no better than chance, whatever its accuracy.",
    "too_few": "There are too few labels to say how good the judge is. Label more, of both kinds.",
}


def conclusion(found: Report) -> str:
    return found["problem"] or _RATINGS[found["rating"]]


def advice(found: Report) -> Iterator[str]:
    if (cells := found["confusion"]) and not cells["good_failed"] + cells["bad_failed"]:
        yield "It passes every labelled answer."
    elif cells and not cells["good_passed"] + cells["bad_passed"]:
        yield "It fails every labelled answer."
    if cells and found["kappa_interval"][1] < 0:
        yield "It mostly says the opposite of the labels. Is its direction the wrong way round?"
    if (better := found["suggested_pass_score"]) is not None:
        yield f"A pass score of {better:g} would do better: kappa {found['suggested_kappa']:.2f} on held-out labels."
    elif found["rating"] and found["labels"] >= FEWEST_TO_RATE:
        yield f"No pass score does clearly better than {found['pass_score']:g} on held-out labels."
    if found.get("undecided"):
        yield f"Left out as empty, unsure or evenly split: {found['undecided']:,}."
    if found.get("outdated"):
        yield f"Left out as scored by an earlier version: {found['outdated']:,}. Comparing judges uses them again."
    if run := (found.get("population") or {}).get("run"):
        yield f"This is the judge as it was in run {run}."
    if fixed := found.get("corrected"):
        judged = number(found["population"]["mean"])
        figure = f"{number(fixed['mean'])} ({interval(fixed['interval'])})"
        yield f"The judge's mean is {judged}. Corrected by {fixed['labels']:,} random labels, it is {figure}."
    elif found.get("not_corrected"):
        yield f"No corrected mean. {found['not_corrected']}"


def rival_line(rival: Report) -> str:
    ahead, behind, p = rival["only_rival_right"], rival["only_current_right"], rival["p_value"]
    counts = f"Only the other is right on {ahead:,}, and only the current one on {behind:,} (p {p_value(p)})."
    if p >= 0.05:
        return f"{counts} That may well be chance."
    return f"{counts} The other is better." if ahead > behind else f"{counts} The current one is better."
