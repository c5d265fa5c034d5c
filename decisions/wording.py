"""A run's report in words and table cells, the same wherever it is shown."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..models.text import counted, excerpt

Report = Mapping[str, Any]

Cells = tuple[str, ...]

CHECK_HEADINGS = ("Metric", "Check", "Value", "Baseline", "Result")
GATE_HEADINGS = ("Release gate", "Item fails", "Failed", "Rate", "95%", "Allowed", "Errors", "Result")
METRIC_HEADINGS = ("Metric", "Mean", "95%", "Min", "Scored", "Workflow errors", "Metric errors")
CHANGE_HEADINGS = ("Metric", "Before", "After", "Change", "Worse", "Better", "p")
_SIGNS = {"gte": "≥", "gt": ">", "lte": "≤", "lt": "<"}


def number(value: float | None, signed: bool = False) -> str:
    return "-" if value is None else f"{value:{'+' if signed else ''}z.4f}"


def headline(report: Report) -> str:
    verdict = report["state"] if report["verdict"] == "pending" else report["verdict"]
    return f"Run {report['id']} of {report['policy']}: {verdict}"


def subtitle(report: Report) -> str:
    parts = [
        f"revision {report['revision'] or 'unknown'}",
        f"baseline run {report['baseline']}" if report["baseline"] else "no baseline",
        f"rescore of run {report['rescore_of']}" if report["rescore_of"] else report["trigger"],
    ]
    if report["verdict"] == "pending":
        parts[1] = f"{report['progress']['scores']:,} of {report['progress']['of']:,} scores"
    return ", ".join(parts)


def interval(ends: Sequence[float] | None, places: int = 2) -> str:
    places = 4 if ends and 0 < ends[1] - ends[0] < 0.02 else places
    return f"{ends[0]:z.{places}f} to {ends[1]:z.{places}f}" if ends else "-"


def percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}%"


def p_value(value: float) -> str:
    return "< 0.0001" if value < 0.0001 else f"{value:.3g}"


def check_rows(report: Report) -> list[Cells]:
    return [_check_row(check) for check in report["checks"] if check["kind"] == "criterion"]


def gate_rows(report: Report) -> list[Cells]:
    """Each area, and under it its metrics."""

    def row(name: str, rule: str, count: Report, scored: int, rate: float | None, allowed: str, result: str) -> Cells:
        failed, ends = f"{count['failed']:,}/{scored:,}", interval(count["interval"], 1)
        return name, rule, failed, percent(rate), ends, allowed, f"{count['errors']:,}", result

    rows = []
    for area in (*report["areas"], None):
        if area:
            whole = report["areas"][area]
            rows.append(row(area, "", whole, whole["scored"], whole["rate"], "", whole["result"]))
        for check in report["checks"]:
            if (gate := check["gate"]) and gate["area"] == area:
                name = check["metric"]
                rule = f"{'<' if gate['direction'] == 'higher' else '>'} {gate['pass_score']:g}"
                rest = check["items"], check["value"], f"{check['threshold']:g}%", check["result"]
                rows.append(row(f"  {name}" if area else name, rule, gate, *rest))
    return rows


def change_row(name: str, change: Report) -> Cells:
    means = number(change["before"]), number(change["after"]), number(change["delta"], signed=True)
    return name, *means, f"{change['worse']:,}", f"{change['better']:,}", p_value(change["p_value"])


def change_rows(report: Report) -> list[Cells]:
    """Against the baseline, on the items that both scored."""
    return [change_row(name, metric["change"]) for name, metric in report["metrics"].items() if metric["change"]]


def breakdown_table(metric: str, column: str, groups: Sequence[Report]) -> "Table":
    rows = [
        (
            excerpt(group["value"], 60) or "(empty)",
            number(group["mean"]),
            interval(group["interval"]),
            f"{group['scored']:,}/{group['items']:,}",
            number(group["delta"], signed=True),
        )
        for group in groups
    ]
    return Table(f"{metric} by {column}", (column, "Mean", "95%", "Scored", "Change"), rows, range(1, 5))


@dataclass(frozen=True)
class Table:
    title: str
    headings: Cells
    rows: list[Cells]
    numbers: Sequence[int]
    """The columns that are set flush right."""


def tables(report: Report) -> list[Table]:
    found = [
        Table("Criteria", CHECK_HEADINGS, check_rows(report), (2, 3)),
        Table("Release gate", GATE_HEADINGS, gate_rows(report), range(2, 7)),
        Table("Metrics", METRIC_HEADINGS, metric_rows(report), range(1, 7)),
        Table(f"Against baseline run {report['baseline']}", CHANGE_HEADINGS, change_rows(report), range(1, 7)),
    ]
    return [table for table in found if table.rows]


def describe_check(check: Mapping[str, Any]) -> tuple[str, str]:
    """What it demands, and the value that it found."""
    sign, threshold = _SIGNS[check["op"]], check["threshold"]
    if check["kind"] == "gate":
        return f"failures {sign} {threshold:g}%", percent(check["value"])
    relative = check["mode"] != "absolute"
    return f"{check['mode'] if relative else 'mean'} {sign} {number(threshold)}", number(check["value"], relative)


def shortfall(check: Mapping[str, Any]) -> str:
    rule, value = describe_check(check)
    return f"{'the failure rate of ' * (check['kind'] == 'gate')}{check['metric']} is at {value} and needs {rule}"


def _check_row(check: Mapping[str, Any]) -> tuple[str, ...]:
    result = "undecided (no baseline)" if check["wants_baseline"] else check["result"]
    if check["within_noise"] or (check["p_value"] is not None and result == "fail"):
        result += f" ({'within noise, ' if check['within_noise'] else ''}one-sided p {p_value(check['p_value'])})"
    return check["metric"], *describe_check(check), number(check["baseline"]), result


def metric_rows(report: Report) -> list[tuple[str, ...]]:
    return [
        (
            name + (" (lower is better)" if metric["direction"] == "lower" else ""),
            number(metric["mean"]),
            interval(metric["interval"]),
            number(metric["min"]),
            f"{metric['scored']:,}/{metric['items']:,}",
            f"{metric['workflow_errors']:,}",
            f"{metric['metric_errors']:,}",
        )
        for name, metric in report["metrics"].items()
    ]


def reason_lines(report: Report) -> list[str]:
    """When the run itself ended early, each metric's shortfall only follows from that, and the table shows it."""
    reasons = report["reason_details"]
    if report["state"] == "Error":
        reasons = [reason for reason in reasons if reason["metric"] is None]
    return [*(f"{reason['code']}: {reason['message']}" for reason in reasons), *judge_lines(report)]


def cause_lines(report: Report) -> Iterator[str]:
    metrics_by_cause: dict[tuple[str, int], list[str]] = {}
    for name, metric in report["metrics"].items():
        for cause in metric["causes"].items():
            metrics_by_cause.setdefault(cause, []).append(name)
    for (cause, count), names in metrics_by_cause.items():
        yield f"{counted(count, 'error')} in {', '.join(names)}: {cause}"


def _noise_lines(report: Report) -> Iterator[str]:
    if report["stopped_early"]:
        yield "Stopped early: no remaining item could have saved the failed check. The figures are partial."
        return
    scored = {name: metric for name, metric in report["metrics"].items() if metric["scored"]}
    drops = {name: metric["visible_drop"] for name, metric in scored.items()}
    if sizes := [
        f"{'any size' if drop in (None, 1) else f'under {drop:.2g}'} in {name}"
        for name, drop in drops.items()
        if drop != 0
    ]:
        yield f"Too few items to notice a drop of: {', '.join(sizes)}."
    for name, metric in scored.items():
        if metric["flaky"]:
            yield f"{name}: {counted(metric['flaky'], 'flaky item')}, passing on some repeats and failing on others."


def judge_lines(report: Report) -> Iterator[str]:
    """What should make a reader doubt the scores."""
    for name, found in report.get("rechecks", {}).items():
        if found["moved"]:
            yield (
                f"The judge '{name}' has moved: it now scores {found['differed']:,} of {found['asked']:,} "
                "earlier answers differently. Its cache was dropped. Rescore the baseline before you trust a change."
            )
        elif found.get("doubted"):
            yield (
                f"The judge '{name}' now scores {found['differed']:,} of {found['asked']:,} earlier answers "
                "differently: too few to tell a move from noise. This run did not use its cache."
            )
    for name, trust in report.get("trust", {}).items():
        if trust["rating"] == "useless":
            yield f"The judge of {name} is useless: it agrees with {trust['labels']:,} labels no better than chance."


def _trust_lines(report: Report) -> Iterator[str]:
    for name, found in report.get("rechecks", {}).items():
        if not found["asked"]:
            yield f"The judge '{name}' did not answer, so it is not known whether it has moved."
        elif not (found["moved"] or found.get("doubted")):
            yield f"The judge '{name}' was asked again about {found['asked']:,} earlier answers, and showed no move."
    if unchecked := [name for name, trust in report.get("trust", {}).items() if trust["rating"] is None]:
        yield f"Not calibrated against labels: {', '.join(unchecked)}."
    for name, trust in report.get("trust", {}).items():
        if trust["rating"] not in (None, "useless"):
            rating = "not settled" if trust["rating"] == "too_few" else trust["rating"]
            yield f"The judge of {name} has kappa {trust['kappa']:.2f} on {trust['labels']:,} labels: {rating}."
        if fixed := trust["corrected"]:
            figure = f"{number(fixed['mean'])} ({interval(fixed['interval'])})"
            yield f"Corrected by {fixed['labels']:,} random labels, the mean of {name} is {figure}."


def lacks_baseline(report: Report) -> bool:
    return report["verdict"] in ("pass", "no_criteria") and any(check["wants_baseline"] for check in report["checks"])


def note_lines(report: Report) -> Iterator[str]:
    if lacks_baseline(report):
        yield "A check has no baseline yet. Unless --allow-no-baseline is given, that makes the exit code 4."
    yield from _noise_lines(report)
    yield from _trust_lines(report)
    for name, metric in report["metrics"].items():
        change = metric["since_best"]
        if change and (change < 0) == (metric["direction"] == "higher"):
            yield f"{name}: {number(change, signed=True)} since its best, run {metric['best_run']}."
    for name, metric in report["metrics"].items():
        if (usage := metric["usage"])["calls"] or usage["cached"]:
            cost = "" if usage["cost"] is None else f", cost {usage['cost']:.4f}"
            tokens = f"{usage['input_tokens']:,} tokens in, {usage['output_tokens']:,} out"
            calls = f"{counted(usage['calls'], 'judge call')}, {usage['cached']:,} from the cache"
            yield f"{name}: {calls}, {tokens}{cost}."
    yield from report["notes"]
    if alert := report["alert"]:
        yield f"Alert {alert['id']} {alert['outcome']}." if alert["id"] else f"No alert: {alert['outcome']}."


def receipt_lines(receipt: Mapping[str, Any]) -> Iterator[str]:
    """What became of a deploy event."""
    for run in receipt["runs"]:
        yield f"Run {run['id']} of {run['policy']} is queued."
    for skip in receipt["skips"]:
        yield f"Skipped {skip['policy'] or 'the event'} ({skip['reason']}): {skip['message']}"
