"""Where a degraded run lost most against its baseline."""

from collections.abc import Iterator
from typing import Any

from .wording import Report, number

MOST_CATEGORIES = 5


def _loss(report: Report, metric: str, delta: float | None) -> float:
    return (delta or 0) * (-1 if report["metrics"][metric]["direction"] == "higher" else 1)


def fallen_categories(report: Report) -> list[dict[str, Any]]:
    """Each category once, with the metric on which it fell most."""
    groups = [
        {"metric": name, "column": column, "value": group["value"], "delta": group["delta"], "items": group["scored"]}
        for name, details in report["details"].items()
        for column, own in details["breakdowns"].items()
        for group in own
        if _loss(report, name, group["delta"]) > 1e-9
    ]
    worst: dict[tuple[str, str], dict[str, Any]] = {}
    for group in sorted(groups, key=lambda each: -_loss(report, each["metric"], each["delta"])):
        worst.setdefault((group["column"], group["value"]), group)
    return list(worst.values())[:MOST_CATEGORIES]


def stages(report: Report) -> dict[str, dict[str, list[str]]]:
    """A metric fell if it is worse than in the baseline, and either failed a check or did so beyond chance."""
    failed = {check["metric"] for check in report["checks"] if check["result"] == "fail"}
    found = {stage: {"fell": [], "held": []} for stage in ("retrieval", "generation")}
    for name, metric in report["metrics"].items():
        if change := metric["change"]:
            fell = _loss(report, name, change["delta"]) > 1e-9 and (name in failed or change["p_value"] < 0.05)
            found[metric["stage"]]["fell" if fell else "held"].append(name)
    return found


def suspect_lines(changes: Report) -> Iterator[str]:
    retrieval, generation = (changes["stages"][stage] for stage in ("retrieval", "generation"))
    lost, answers = ", ".join(retrieval["fell"]), ", ".join(generation["fell"])
    if lost and answers:
        yield f"Retrieval fell ({lost}), and generation with it ({answers}). Look at retrieval first."
    elif lost:
        yield f"Only retrieval fell ({lost})."
    elif answers and retrieval["held"]:
        yield f"Generation fell ({answers}), while retrieval held. Look at the prompt or the model."
    elif answers:
        yield f"Generation fell ({answers}). The suite has no retrieval metric to rule retrieval out."
    else:
        yield "No metric fell clearly against the baseline."
    for each in changes["categories"]:
        where, move = f"Where {each['column']} is '{each['value'][:60]}'", number(each["delta"], signed=True)
        yield f"{where}, {each['metric']} moved by {move} on {each['items']:,} of its items."
    yield {
        "changed": "The workflow's definition has changed.",
        "masked": "The workflow's definition has changed, but only in what is masked or cut off.",
        "same": "The workflow's definition is unchanged, so look at its data or its model provider.",
        "unknown": "The workflow's definition is not known for both runs. A revision probe can record it.",
        "hidden": "You may not see the workflow's definition.",
    }[changes["definition"]]
    if changes["settings_diff"]:
        yield "Qualgate's own settings for the workflow have changed."
