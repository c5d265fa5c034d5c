"""A workflow's production traces, and the rules that score them."""

from datetime import date

from fastapi import Response

from ...decisions.assembling import in_tree_order
from ...models.monitoring import OPERATORS, Rule
from ...services.editing import read_entry
from ...services.listing import stamp
from ...services.request_log import list_traces, read_trace
from ...services.rule_lists import list_rules, rules_of
from .formats import url
from .forms import Form, entry_form
from .pages import Paged, Screen, Shown, page_router
from .trust import trust_brief

pages = page_router()


@pages.get("/workflows/{name}/requests")
def requests_page(
    screen: Shown,
    name: str,
    paging: Paged,
    rule: str | None = None,
    first: date | None = None,
    last: date | None = None,
) -> Response:
    site, (since, until) = screen.site, screen.viewer.span(first, last)
    workflow, found = read_entry(site, "workflows", name), list_traces(site, name, paging, rule, since, until)
    shown = {"rule": found["rule"], "since": stamp(since), "until": stamp(until), "search": paging.search}
    export = url("api", "workflows", name, "traces", "export", **shown)
    return screen.page(
        "workflow/requests", workflow=workflow, found=found, rules=list_rules(site, name)["items"], export=export
    )


@pages.get("/workflows/{name}/requests/{trace_id}")
def trace_page(screen: Shown, name: str, trace_id: str, paging: Paged) -> Response:
    workflow, trace = read_entry(screen.site, "workflows", name), read_trace(screen.site, name, trace_id)
    found = paging.of(in_tree_order(trace["steps"]))
    return screen.page("workflow/trace", workflow=workflow, trace=trace, found=found)


def _rule_page(screen: Screen, key: str | None, form: Form) -> Response:
    workflow = read_entry(screen.site, "workflows", form.base["workflow"])
    operators = {
        op: [field for field, own in OPERATORS.items() if op in own] for ops in OPERATORS.values() for op in ops
    }
    return screen.page(
        "workflow/rule",
        workflow=workflow,
        key=key,
        automatic=":" in (key or ""),
        form=form,
        trust=key and trust_brief(screen, f"rules/{key}"),
        fields=list(OPERATORS),
        operators=operators,
    )


@pages.get("/workflows/{name}/new-rule")
def new_rule_page(screen: Shown, name: str, evaluator: str = "helpfulness") -> Response:
    screen.require_write(read_entry(screen.site, "workflows", name)["group"])
    return _rule_page(screen, None, Form(Rule, {"workflow": name, "evaluator": evaluator}))


@pages.get("/rules/{key}")
def rule_page(screen: Shown, key: str) -> Response:
    # One that `auto_eval` made is changed in its workflow's settings.
    if (workflow := key.rpartition(":")[0]) and (rule := rules_of(screen.site, workflow).get(key)):
        return _rule_page(screen, key, Form(Rule, rule.written(), readonly=True))
    entry = read_entry(screen.site, "rules", key)
    return _rule_page(screen, key, entry_form(Rule, entry, screen.may_write(entry["group"])))
