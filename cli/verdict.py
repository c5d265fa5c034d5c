"""A run's report in the terminal."""

from ..decisions import wording
from ..models.text import excerpt
from ..services.history import Report, worst_results
from ..services.leases import SERVE, live_lease
from ..services.site import Site
from .terminal import STYLES, say, say_table


def show_report(site: Site, report: Report, worst: int = 0, of_every_metric: bool = False) -> None:
    """`worst` is how many items to show of each metric that failed a check, or of every metric."""
    say(wording.headline(report), f"bold {STYLES.get(report['verdict'], '')}")
    say(wording.subtitle(report), "dim")
    for line in wording.reason_lines(report):
        say(f"  {line}", "yellow")
    if report["checks"]:
        say()
        say_table(wording.CHECK_HEADINGS, wording.check_rows(report), right=(2, 3))
    if report["metrics"]:
        say()
        say_table(wording.METRIC_HEADINGS, wording.metric_rows(report), right=(1, 2, 3, 4, 5))
    failed = {check["metric"] for check in report["checks"] if check["result"] == "fail"}
    for name in report["metrics"]:
        if worst and (of_every_metric or name in failed):
            _show_worst(site, report, name, worst)
    lines = [(line, "red") for line in wording.cause_lines(report)]
    lines += [(line, "dim") for line in (*wording.note_lines(report), *_flow_run_link(site, report))]
    if lines:
        say()
    for line, style in lines:
        say(line, style)


def _show_worst(site: Site, report: Report, metric: str, count: int) -> None:
    results = worst_results(site, report["id"], metric, count)
    if report["metrics"][metric]["direction"] == "higher" and report["metrics"][metric]["mean"] is not None:
        results = [result for result in results if result.row.value != 1 or report["metrics"][metric]["mean"] > 1]
    if results:
        say()
        say(f"Worst items of {metric}", "bold")
    for result in results:
        say(f"  {wording.number(result.row.value)}  {excerpt(result.item.question, 100)}")
        retrieved = ", ".join(document["ids"][0] for document in result.row.documents or () if document["ids"])
        if report["metrics"][metric]["stage"] == "retrieval" and result.item.source:
            details = {"expected": ", ".join(result.item.source), "got": retrieved or "(nothing)"}
        else:
            details = {"expected": result.item.answer, "got": result.row.text or "(empty)"}
        for label, text in (details | {"why": result.row.detail}).items():
            if text:
                say(f"          {label + ':':<10}{excerpt(text, 160)}", "dim")


def _flow_run_link(site: Site, report: Report) -> list[str]:
    if not report["flow_run_id"]:
        return []
    with site.reading() as connection:
        served = live_lease(site, connection, SERVE)
    where = f"{served.info['ui_url']}/runs/flow-run/" if served else ""
    return [f"Prefect flow run: {where}{report['flow_run_id']}"]
