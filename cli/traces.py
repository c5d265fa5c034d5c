"""`qualgate traces`, `qualgate scores` and `qualgate rules`."""

from contextlib import nullcontext
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..decisions.wording import number
from ..models.errors import BadInput, NotFound
from ..models.text import as_text, counted, excerpt, suggestion
from .options import AsJson, Config, PageNumber, PageSize, Search, checked, site_at
from .terminal import aside, local_time, say, say_json, say_page, say_table, utf8_stdout

if TYPE_CHECKING:
    from ..services.site import Site

traces_app = typer.Typer(help="Read and erase production traces, and make golden items of them.", no_args_is_help=True)
scores_app = typer.Typer(help="Sum up, list, export and retry the scores of traces.", no_args_is_help=True)
rules_app = typer.Typer(help="List, preview and backfill the rules that score traces.", no_args_is_help=True)

OfWorkflow = Annotated[str | None, typer.Option(help="Only this workflow's.")]
Period = Annotated[str, typer.Option(help="The last 1, 7 or 30 days, or all.")]
Types = Annotated[list[str] | None, typer.Option("--type", help="Only this score name.")]
Status = Annotated[str | None, typer.Option(help="pending, completed, failed or skipped.")]


def _scope(**given: Any) -> Any:
    from ..services.score_statistics import Scope

    return checked(Scope, {name: value for name, value in given.items() if value})


@traces_app.command("list")
def list_traces(
    workflow: str,
    config: Config = None,
    as_json: AsJson = False,
    rule: Annotated[str | None, typer.Option(help="Whose score to show.")] = None,
    search: Search = "",
    sort: Annotated[str, typer.Option(help="Such as score, or -seconds.")] = "",
    page: PageNumber = 1,
    page_size: PageSize = 20,
) -> None:
    """Show the request log, newest first."""
    from ..services import request_log
    from ..services.listing import Paging

    def row(each: Any) -> tuple[str, ...]:
        return (
            each["trace_id"],
            local_time(each["received_at"]),
            number(each["score"]),
            excerpt(each["question"] or "", 60),
        )

    found = request_log.list_traces(site := site_at(config), workflow, Paging(page, page_size, search, sort), rule)
    say_page(found, as_json, ("Trace", "Received", found["rule"] or "Score", "Question"), row, "No traces.")
    if not found["active_rules"]:
        aside(f"No rule is active for {workflow}, so nothing is being scored.")
    for unknown in request_log.unknown_workflows(site) if not found["total"] else ():
        aside(f"{counted(unknown['traces'], 'trace')} came from '{unknown['workflow']}', which is no workflow.")


@traces_app.command()
def promote(
    workflow: str,
    trace_ids: Annotated[list[str], typer.Argument(metavar="ID...")],
    suite: Annotated[str, typer.Option(help="Whose golden set gets them.")],
    config: Config = None,
    as_json: AsJson = False,
    answer: Annotated[list[str] | None, typer.Option(help="The corrected answer, once for each trace.")] = None,
    path: Annotated[str | None, typer.Option(help="The golden set's file name, where the suite has several.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be added.")] = False,
) -> None:
    """Make golden items of traces, in a new version of the golden set."""
    from ..services import promoting
    from ..services.request_log import whole_id

    if answer and len(answer) != len(trace_ids):
        raise BadInput("Give --answer once for each trace, or not at all.")
    site = site_at(config)
    trace_ids = [whole_id(site, workflow, given) for given in trace_ids]
    items = [{"workflow": workflow, "trace": key, "answer": answer and answer[n]} for n, key in enumerate(trace_ids)]
    wish = checked(promoting.Promotions, {"items": items, "path": path, "dry_run": dry_run})
    found = promoting.promote(site, suite, wish)
    if as_json:
        say_json(found)
        return
    for each in found["items"]:
        say(f"{'+' if each['added'] else 'Already there:'} {excerpt(each['item']['question'], 100)}")
        if each["added"] and each["similar"]:
            say(f"  It is much like: {excerpt(each['similar'], 100)}", "yellow")
        for metric, lack in each["unscorable"].items() if each["added"] else ():
            say(f"  {metric} cannot score it: {lack}", "yellow")
    say(f"{'Would add' if dry_run else 'Added'} {counted(found['added'], 'item')}. The version is {found['version']}.")


@traces_app.command()
def show(workflow: str, trace_id: str, config: Config = None, as_json: AsJson = False) -> None:
    """Show a trace's steps, and why each rule did or did not score it."""
    from ..services.request_log import read_trace, whole_id

    trace = read_trace(site := site_at(config), workflow, whole_id(site, workflow, trace_id))
    if as_json:
        say_json(trace)
        return
    steps = [
        (s["type"], s["name"], *(excerpt(as_text(s[side] or ""), 70) for side in ("input", "output")))
        for s in trace["steps"]
    ]
    say_table(("Step", "Name", "Input", "Output"), steps)
    say()
    for rule, why in trace["rules"].items():
        scores = (
            f" {number(s['score'])}: {s['reasoning'] or ''}"
            for s in trace["scores"]
            if s["rule"] == rule and s["score"] is not None
        )
        say(f"{rule}: {why}{''.join(scores)}")


@traces_app.command()
def erase(config: Config = None, user: str | None = None, session: str | None = None) -> None:
    """Remove one user's or one session's traces, with their scores, inputs and reasoning."""
    from ..services.erasing import erase_traces

    say(f"Erased {counted(erase_traces(site_at(config), user, session), 'trace')}. Backups still hold them.")


@scores_app.command()
def summary(
    config: Config = None,
    as_json: AsJson = False,
    workflow: OfWorkflow = None,
    period: Period = "7",
    types: Types = None,
) -> None:
    """Show counts and means."""
    from ..services.score_statistics import summarise_scores

    found = summarise_scores(site := site_at(config), _scope(workflow=workflow, period=period, type=types))
    if as_json:
        say_json(found)
    else:
        show_summary(found)
    _say_if_over_budget(site)


def show_summary(found: Any) -> None:
    say(", ".join(f"{found[status]:,} {status}" for status in ("completed", "pending", "failed", "skipped")), "bold")
    rows = [
        (
            t["type"] + " (lower is better)" * (t["direction"] == "lower"),
            f"{t['count']:,}",
            number(t["mean"]),
            f"{t['input_tokens'] + t['output_tokens']:,}",
        )
        for t in found["types"]
    ]
    if rows:
        say_table(("Score", "Count", "Mean", "Judge tokens"), rows, right=(1, 2, 3))


def _say_if_over_budget(site: "Site") -> None:
    from ..services.surroundings import surroundings

    for workflow in surroundings(site).over_budget:
        aside(f"Note: today's judge budget of {workflow} is spent, so its traces wait to be scored until 00:00 UTC.")


@scores_app.command("list")
def list_scores(
    config: Config = None,
    as_json: AsJson = False,
    workflow: OfWorkflow = None,
    period: Period = "7",
    types: Types = None,
    status: Status = None,
    page: PageNumber = 1,
    page_size: PageSize = 20,
) -> None:
    """Show scores, newest first."""
    from ..services import score_statistics
    from ..services.listing import Paging

    def row(each: Any) -> tuple[str, ...]:
        result = each["status"] if each["score"] is None else number(each["score"])
        return each["trace_id"], each["name"], result, excerpt(each["reasoning"] or each["error"] or "", 120)

    scope = _scope(workflow=workflow, period=period, type=types, status=status)
    found = score_statistics.list_scores(site := site_at(config), scope, Paging(page, page_size))
    say_page(found, as_json, ("Trace", "Score", "Result", "Why"), row, "No scores.")
    _say_if_over_budget(site)


@scores_app.command()
def export(
    config: Config = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A file, instead of standard output.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="With inputs and contexts. Implied by a .json file.")] = False,
    workflow: OfWorkflow = None,
    period: Period = "all",
    types: Types = None,
    status: Status = None,
) -> None:
    """Write scores as CSV."""
    from ..services.score_statistics import export_scores

    as_csv = not (as_json or (output and output.suffix.lower() == ".json"))
    pieces = export_scores(site_at(config), _scope(workflow=workflow, period=period, type=types, status=status), as_csv)
    with output.open("w", encoding="utf-8", newline="") if output else nullcontext(utf8_stdout()) as file:
        file.writelines(pieces)


@scores_app.command()
def retry(
    workflow: str,
    config: Config = None,
    delete: Annotated[bool, typer.Option("--delete", help="Delete them instead.")] = False,
) -> None:
    """Try a workflow's failed scores again."""
    from ..services.score_statistics import mend_failed

    count = mend_failed(site_at(config), workflow, None, delete)
    say(f"{'Deleted' if delete else 'Queued'} {counted(count, 'failed score')}.")


@rules_app.command("list")
def list_rules(workflow: str, config: Config = None, as_json: AsJson = False) -> None:
    """Show a workflow's rules, and when each was last used."""
    from ..services import rule_lists

    def row(each: Any) -> tuple[str, ...]:
        state = (
            "warning (no match since the last deploy)"
            if each["silent"]
            else "active"
            if each["settings"].get("active", True)
            else "inactive"
        )
        return each["key"], state, f"{each['settings'].get('sampling', 100):g}%", local_time(each["last_used_at"])

    say_page(
        rule_lists.list_rules(site_at(config), workflow),
        as_json,
        ("Rule", "State", "Sampling", "Last used"),
        row,
        "No rules.",
    )


@rules_app.command()
def preview(rule: str, config: Config = None, as_json: AsJson = False) -> None:
    """Try a rule, as the file has it, on the latest traces. It calls no judge."""
    from ..services.project import load_project
    from ..services.rules import preview_rule
    from ..services.settings import stored_config

    site = site_at(config)
    known = stored_config(site).all_rules() | (
        load_project(site.config).config.all_rules() if site.config.exists() else {}
    )
    if rule not in known:
        raise NotFound(f"There is no rule '{rule}'. {suggestion(rule, known)}")
    found = preview_rule(site, known[rule])
    if as_json:
        say_json(found)
        return
    say(
        "{traces:,} traces: {matches:,} matches, {sampled:,} sampled, {skipped:,} with an empty variable.".format(
            **found
        ),
        "bold",
    )
    for sample in found["samples"][:3]:
        say(f"\n{sample['trace_id']} {sample['skip'] or ''}")
        for name, value in sorted(sample["inputs"].items()):
            say(f"  {name}: {excerpt(as_text(value or ''), 140)}", "dim")


@rules_app.command()
def backfill(
    rule: str,
    since: Annotated[datetime, typer.Option(help="In local time.")],
    config: Config = None,
    until: datetime | None = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do it. Otherwise, only the cost is shown.")] = False,
) -> None:
    """Score traces that arrived before the rule."""
    from ..services import rules

    found = rules.backfill(site_at(config), rule, since.astimezone(), until and until.astimezone(), yes)
    cost = "" if found["cost"] is None else f", cost {found['cost']:.4f}"
    calls = f"{counted(found['scores'], 'score')}, {counted(found['judge_calls'], 'judge call')}"
    say(f"{calls}, about {found['input_tokens']:,} tokens in{cost}.")
    if found["scores"]:
        say("They are queued for `serve`." if yes else "--yes queues them.")
    else:
        say(f"No trace of that time matches and still lacks a score; {found['skipped']:,} lack a variable.")
