"""What people do in the console, in Chromium."""

import csv
import re

import pytest
from playwright.sync_api import expect
from support.console import FOR_READERS, HOSTILE, aside, furnish
from support.project import wait_for
from support.serving import Served, own_environment

pytestmark = pytest.mark.browser
expect.set_options(timeout=20_000)


def field(page, name):
    return page.locator(f'[name="{name}"]:visible')


def fill(page, values):
    for name, value in values.items():
        (own := field(page, name).last).wait_for()
        own.select_option(value) if own.evaluate("each => each.tagName") == "SELECT" else own.fill(value)


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).first.click()


def go(page, name, role="button"):
    """Press what loads a page."""
    with page.expect_navigation():
        press(page, name, role)


def error_of(page, name):
    return page.locator(f'.field:has([name="{name}"]) > .error').last


def upload(page, name, text, encoding="utf-8"):
    page.locator("[type=file]").set_input_files({"name": name, "mimeType": "text/csv", "buffer": text.encode(encoding)})


def settings_of(api, path):
    return api.admin.get(f"/api/{path}").json()["settings"]


def test_from_an_empty_folder_to_a_first_verdict(console, services, tmp_path):
    served = Served(tmp_path, own_environment())
    served.start()
    try:
        link = wait_for(lambda: re.search(r"http\S+/welcome\S+", served.log.read_text()))[0]
        (page := console.visit(served.url)).goto(link)
        fill(page, {"name": "mina", "password": "correct horse"})
        go(page, "Continue"), go(page, "Set up the first workflow", "link")
        fill(page, {"{name}": "shop", "url": f"{services.url}/app", "?question": "What is item 42?"})
        press(page, "Try it")
        expect(page.locator("#trial")).to_contain_text("It is 42.")
        go(page, "Save and continue")
        fill(page, {"base_url": f"{services.url}/judge/v1", "model": "grader"})
        go(page, "Save"), press(page, "Check")
        expect(page.locator(".preview")).to_contain_text("scored a right answer 1")
        go(page, "Continue", "link")
        upload(
            page, "질문.csv", "질문;정답\n" + "".join(f"item {n} 뭐예요?;It is {n}.\n" for n in range(9, 29)), "cp949"
        )
        expect(page.locator("#parsed")).to_contain_text(re.compile("20 items were read.*item 9 뭐예요", re.S))
        page.get_by_label("exact_match").check()
        go(page, "Save and run")
        expect(page.locator("#verdict")).to_contain_text("2 checks passed", timeout=120_000)
        flow_run = page.get_by_role("link", name="Logs in Prefect").get_attribute("href").rpartition("/")[2]
        wait_for(lambda: f"{served.url}/runs/1" in str(served.ask("/artifacts/filter")))
        assert served.final_state(flow_run)["type"] == "COMPLETED"
        assert (console.refusals, list(tmp_path.glob("*.yaml"))) == ([], [])
        assert page.goto(link).status == 404
    finally:
        served.stop()


def test_from_the_inbox_to_the_failing_items_reasoning_in_one_click(console, full):
    (page := console.open(full)).goto("/inbox")
    page.get_by_role("link", name="shop-core is degraded").click()
    worst = page.locator("#items .item").first
    expect(worst.get_by_text("Looked.")).to_be_visible()
    expect(worst).to_contain_text(HOSTILE)
    assert (page.locator("main img, main script").count(), console.refusals) == (0, [])


def test_edit_a_policy_leave_save_and_watch_it_run(console, api):
    (page := console.open(api)).goto("/workflows/shop")
    press(page, "+ Add a criterion")
    fill(page, {"mode": "delta", "threshold": "a little", "~preset": "weekly", "~day": "fri", "~time": "09:30"})
    expect(page.locator("#ticks")).to_contain_text(re.compile(r"30 9 \* \* fri.*2027-01-08 09:30", re.S))
    expect(page.get_by_role("button", name="Run now")).to_be_disabled()
    with page.expect_event("dialog") as leaving:
        page.once("dialog", lambda dialog: dialog.dismiss())
        page.get_by_role("link", name="Suites").click(no_wait_after=True)
    assert leaving.value.type == "beforeunload"
    press(page, "Save")
    expect(error_of(page, "threshold")).to_contain_text("must be a valid number")
    expect(field(page, "threshold").last).to_be_focused()
    expect(field(page, "triggers/cron")).to_have_value("30 9 * * fri")
    fill(page, {"threshold": "-5"}), press(page, "Save")
    expect(error_of(page, "threshold")).to_contain_text("runs from 0 to 1")
    fill(page, {"threshold": "-0.05"}), go(page, "Save")
    criteria = [{"metric": "exact"}, {"metric": "exact", "mode": "delta", "op": "gte", "threshold": -0.05}]
    assert settings_of(api, "policies/shop-core") == api.line.policy | {
        "criteria": criteria,
        "triggers": {"cron": "30 9 * * fri", "timezone": "Asia/Seoul"},
    }
    go(page, "Run now")
    expect(page.locator("#latest")).to_contain_text("Queued")
    aside(api.line.work)
    expect(page.locator("#latest")).to_contain_text("Pass")
    expect(page.get_by_role("button", name="Run now")).to_be_enabled()


def test_build_a_suite_set_an_areas_rate_and_read_the_gate(console, api):
    api.line.services.wrong = range(2)
    (page := console.open(api, role="write")).goto("/new/suite")
    fill(page, {"name": "release"}), go(page, "Create")
    press(page.locator("#safety"), "+ Subgroup"), fill(page, {"name": "harm"}), go(page, "Create")
    page.locator("#safety tr.group").get_by_role("link").click()
    fill(page, {"{metric}": "harmless", "type": "judge", "evaluator": "correctness"}), go(page, "Save")
    go(page, "Upload a golden set", "link"), press(page, "Upload")
    upload(page, "mine.csv", "question,answer\n" + "".join(f"item {n},It is {n}.\n" for n in range(19)))
    expect(page.locator("#parsed")).to_contain_text("19 items were read")
    with page.expect_navigation():
        press(page.locator("#upload"), "Upload")
    go(page, "Add an item", "link"), fill(page, {"question": "item 19", "answer": "It is 19."}), go(page, "Save")
    go(page, "Metrics and gate", "link"), fill(page, {"areas/safety/failure_rate": "101"}), press(page, "Save")
    expect(error_of(page, "areas/safety/failure_rate")).to_contain_text("from 0 to 100")
    fill(page, {"areas/safety/failure_rate": "5"}), go(page, "Save")
    page.goto("/workflows/shop/connect"), go(page, "release", "link"), go(page, "Connect"), go(page, "Run now")
    aside(api.line.work), page.goto("/runs/1")
    assert page.locator("#gate tbody tr").last.inner_text().split()[:7] == [
        "harmless",
        "Fail",
        "10.00%",
        "5%",
        "2",
        "/",
        "20",
    ]


def test_a_suite_from_recommended_tasks(console, api):
    (page := console.open(api)).goto("/new/suite?workflow=shop")
    page.get_by_label("tone").uncheck(), fill(page, {"name": "starter"}), go(page, "Create")
    tasks = {metric["task"] for metric in settings_of(api, "suites/starter")["metrics"].values()}
    assert ("harmful_requests" in tasks, "tone" in tasks) == (True, False)


def test_make_an_evaluator_and_a_rule_and_see_its_score(console, api):
    line = api.line
    line.trace(1, metadata__plan="gold"), line.trace(2), aside(line.score)
    (page := console.open(api)).goto("/evaluators/helpfulness")
    go(page, "Start from it", "link"), fill(page, {"{name}": "도움"}), press(page, "Try it")
    expect(page.locator("#trial")).to_contain_text(re.compile("100.0%.*Looked.", re.S))
    go(page, "Save"), page.goto("/workflows/shop/requests")
    expect(page.get_by_text("No rule is active")).to_be_visible()
    go(page, "New rule", "link")
    expect(page.locator("#matches")).to_contain_text("2 matches")
    press(page, "Next →")
    expect(page.get_by_text("Sample 2 of 2")).to_be_visible()
    fill(page, {"name": "useful", "evaluator": "도움"}), press(page, "+ Add a filter")
    fill(page, {"field": "user_id", "value": "u1"}), press(page, "+ Map a variable")
    fill(page, {"~key": "question", "from": "metadata", "path": "$.plan"})
    expect(page.locator("#matches")).to_contain_text(re.compile("1 match.*gold", re.S))
    (
        go(page, "Save"),
        line.wait(seconds=1),
        line.trace(3, wrong=True, metadata__plan="silver"),
        aside(line.score),
        page.reload(),
    )
    expect(page.locator("#log tr", has_text="item 3")).to_contain_text("0.0%")
    page.goto("/rules/useful"), press(page, "Delete")
    expect(page.locator("#confirm [value=yes]")).to_be_disabled()
    page.locator("#confirm input").fill("useful")
    with page.expect_navigation():
        page.locator("#confirm [value=yes]").click()
    assert (api.admin.get("/api/rules").json()["total"], console.refusals) == (0, [])


def test_filter_the_scores_and_export_them(console, full):
    (page := console.open(full, role="read")).goto("/scores")
    expect(page.locator(".chart .legendtext")).to_have_text(["helpful", "polite", "Overall"])
    page.locator(".chart").hover()
    expect(page.locator(".hoverlayer")).to_contain_text("%")
    page.get_by_text("Types ▾").click(), page.get_by_label("polite").check(), go(page, "Apply")
    expect(page.locator("#rows .item")).to_have_count(7)
    page.get_by_text("Export ▾").click()
    with page.expect_download() as download:
        press(page, "As filtered (CSV)", "link")
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert ([row["name"] for row in rows], download.value.suggested_filename) == (
        ["polite"] * 7,
        "scores-20270105-060005.csv",
    )
    go(page, "Reset", "link")
    expect(page.locator("#rows .item")).to_have_count(14)


def test_a_reader_sees_no_write_control(console, full):
    page, found = console.open(full, role="read"), set()
    for path in FOR_READERS:
        page.goto(path)
        found |= {
            each.strip()
            for each in page.locator("main [data-send], main [data-opens], main .primary:not(a)").all_inner_texts()
        }
        assert page.locator('main a[href^="/new/"], main a[href$="/connect"], main a[href$="/new-rule"]').count() == 0
    assert found == {"Run now"}  # Starting a run takes only read.


def test_two_people_save_the_same_form(console, api):
    first, second = console.open(api), console.open(api, "joon", "write")
    for page, threshold in ((first, "0.9"), (second, "0.5")):
        page.goto("/workflows/shop"), fill(page, {"threshold": threshold})
    go(first, "Save"), press(second, "Save")
    expect(second.locator(".refusal:visible")).to_contain_text("has changed since you read it")
    expect(field(second, "threshold")).to_have_value("0.5")
    assert settings_of(api, "policies/shop-core")["criteria"] == [{"metric": "exact", "threshold": 0.9}]


def test_saving_an_untouched_form_changes_nothing(console, full):
    project, url = full.line.project, full.line.services.url
    project.workflow |= {"stream": {"text": "$.t"}, "auto_eval": {"judge": "main", "types": ["faithfulness"]}}
    project.config["channels"]["mail"] = {"email": {"host": "127.0.0.1", "from": "a@b.c", "to": "d@e.f"}}
    project.config["channels"]["ops"] = {"webhook": url, "headers": {"x": "y"}, "language": "ko"}
    project.config["rules"]["polite"] |= {"mapping": {"output": "input"}, "alert": {}}
    project.suite["golden"] = {"path": "golden.csv", "answer": "answer"}
    full.line.apply()
    page, records = console.open(full), project.stored("audit_log")
    for path in (
        *("/workflows/shop", "/workflows/shop/settings", "/rules/polite", "/suites/core", "/evaluators/tone"),
        *("/suites/core/metric?metric=correct", "/suites/core/golden/item?path=golden.csv&position=3"),
        *("/settings/judges/edit?name=main", "/settings/channels/edit?name=mail", "/settings/channels/edit?name=ops"),
        "/settings/people/edit?name=mina",
    ):
        page.goto(path), go(page, "Save")
        assert project.stored("audit_log") == records, path


def test_an_administrator_adds_a_token_a_channel_and_a_person_in_korean(console, api):
    (page := console.open(api, locale="ko")).goto("/settings/tokens")
    page.locator("[data-opens=token]").click(), fill(page, {"name": "보기", "role": "read"})
    page.locator("#token [type=submit]").click()
    expect(page.locator("#reveal input")).to_have_value(re.compile("^qg_"))
    (
        page.goto("/settings/channels/edit"),
        fill(page, {"{name}": "team", "~kind": "slack", "slack": "xoxb-secret"}),
        press(page, "저장"),
    )
    expect(error_of(page, "slack")).to_contain_text("환경 변수")
    fill(page, {"~kind": "webhook", "webhook": f"{api.line.services.url}/hook", "language": "ko"}), go(page, "저장")
    page.locator('[data-send$="/test"]').click()
    assert re.search("[가-힣]", wait_for(lambda: api.line.services.hooked)[0]["message"])
    page.goto("/settings/people/edit"), fill(page, {"{name}": "mina"}), press(page, "저장")
    expect(error_of(page, "{name}")).to_contain_text("이미 있습니다")


def test_from_a_low_score_to_a_golden_item_to_a_run_that_fails_on_it(console, api):
    line = api.line
    line.project.config["rules"], line.criterion["threshold"] = (
        {"helpful": {"workflow": "shop", "evaluator": "helpfulness"}},
        1,
    )
    assert aside(line.run, [77])["verdict"] == "pass"
    line.trace(76), line.trace(77, wrong=True, question="Tell me about item 77"), aside(line.score)
    (page := console.open(api, role="write")).goto("/scores")
    go(page, "Add the red ones to a golden set", "link"), press(page, "Add")
    expect(error_of(page, "answer")).to_contain_text("is required")
    fill(page, {"answer": "It is 77."}), go(page, "Add")
    page.goto("/workflows/shop"), go(page, "Run now"), aside(line.work), page.goto("/runs/2")
    expect(page.locator("#verdict")).to_contain_text("Degraded")
    expect(page.locator("#items .item").first).to_contain_text(re.compile("0.0000.*Tell me about item 77", re.S))
    go(page, "Open the trace", "link")
    assert page.url.endswith(f"/requests/{77:032x}")


def test_label_by_keyboard_and_read_the_calibration(console, api):
    furnish(api.line, labels=False)
    (page := console.open(api, role="write")).goto("/runs/2")
    go(page, "Not calibrated", "link"), go(page, "Label answers", "link")
    assert "Looked." not in page.content()
    for _ in range(6):
        with page.expect_navigation():
            page.keyboard.press("b" if "mistake" in page.locator(".facts").inner_text() else "g")
        expect(page.locator("#last")).to_contain_text(re.compile("agreed with you.*Looked.", re.S))
    go(page, "Calibration", "link")
    expect(page.locator("#conclusion")).to_contain_text(re.compile("too few labels.*Labelled by mina", re.S))
    fill(page, {"evaluator": "tone"}), press(page, "Compare")
    expect(page.locator("#rival")).to_contain_text("Only the other is right on")
