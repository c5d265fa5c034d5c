"""A run's report in words and table cells, the same wherever it is shown."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..models.text import counted

Report = Mapping[str, Any]

CHECK_HEADINGS = ("Metric", "Check", "Value", "Baseline", "Result")
METRIC_HEADINGS = ("Metric", "Mean", "Min", "Scored", "Workflow errors", "Metric errors")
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


def check_rows(report: Report) -> list[tuple[str, ...]]:
    return [_check_row(check) for check in report["checks"]]


def describe_check(check: Mapping[str, Any]) -> tuple[str, str]:
    """What it demands, and the value that it found."""
    sign, threshold = _SIGNS[check["op"]], check["threshold"]
    if check["kind"] == "gate":
        return f"failures {sign} {threshold:g}%", "-" if check["value"] is None else f"{check['value']:.2f}%"
    relative = check["mode"] != "absolute"
    return f"{check['mode'] if relative else 'mean'} {sign} {number(threshold)}", number(check["value"], relative)


def _check_row(check: Mapping[str, Any]) -> tuple[str, ...]:
    result = "undecided (no baseline)" if check["wants_baseline"] else check["result"]
    return check["metric"], *describe_check(check), number(check["baseline"]), result


def metric_rows(report: Report) -> list[tuple[str, ...]]:
    return [
        (
            name + (" (lower is better)" if metric["direction"] == "lower" else ""),
            number(metric["mean"]),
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
    return [f"{reason['code']}: {reason['message']}" for reason in reasons]


def cause_lines(report: Report) -> Iterator[str]:
    metrics_by_cause: dict[tuple[str, int], list[str]] = {}
    for name, metric in report["metrics"].items():
        for cause in metric["causes"].items():
            metrics_by_cause.setdefault(cause, []).append(name)
    for (cause, count), names in metrics_by_cause.items():
        yield f"{counted(count, 'error')} in {', '.join(names)}: {cause}"


def note_lines(report: Report) -> Iterator[str]:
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
