"""Comparing runs, and each form of report."""

import json
import shutil
from itertools import count
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright
from support.needs import missing

HOSTILE = "배송은 <script>alert(1)</script> <img src=x> | @everyone [a](http://127.0.0.1:1/) \x1b[31m ]]> `x`\n# 끝"


@pytest.fixture
def two_runs(local, services):
    """Items 10 to 15 get worse, and 0 and 1 better."""
    rows = (f"item {n} 알려 주세요,It is {n}.,{'환불' if 10 <= n < 20 else 'other'}\n" for n in range(40))
    local.write("golden.csv", "question,answer,Topic\n" + "".join(rows))
    local.metrics["exact"]["area"] = "general"
    services.wrong = (0, 1)
    local.run()
    services.handlers["app"] = lambda call: {
        "answer": HOSTILE if 10 <= call.number < 16 else f"It is {call.number}.",
        "contexts": [],
    }
    assert local.run("--junit", "out/r.xml", "--markdown", "out/r.md", "--html", "out/r.html").code == 1
    return local


def test_compare_counts_and_lists_the_items_that_moved(two_runs):
    exact = two_runs.command("compare", 1, 2, "--json").json["metrics"]["exact"]
    assert (exact["worse"], exact["better"], exact["p_value"]) == (6, 2, pytest.approx(74 / 256))
    assert (exact["worse_items"][0]["answer"], exact["better_items"][0]["before"]["answer"]) == (
        HOSTILE,
        "It is a mistake.",
    )
    assert two_runs.show(2)["metrics"]["exact"]["change"].items() <= exact.items()
    assert "\x1b[31m" not in two_runs.command("compare", 1, 2).out


def test_compare_matches_items_by_content_and_only_equal_versions(two_runs):
    two_runs.golden(range(100))
    two_runs.write("golden.csv", "question,answer\nitem 10 알려 주세요,It is 10.\nitem 99,It is 99.\n")
    two_runs.metrics["correct"]["evaluator"] = "helpfulness"
    two_runs.run()
    metrics = two_runs.command("compare", 1, 3, "--json").json["metrics"]
    assert (metrics["exact"]["items"], metrics["exact"]["worse_items"][0]["before"]["answer"]) == (1, "It is 10.")
    assert (metrics["correct"]["p_value"], "version differs" in metrics["correct"]["problem"]) == (None, True)


def test_scores_break_down_by_any_column(two_runs):
    groups = two_runs.command("runs", "show", 2, "--json", "--by", "Topic").json["details"]["exact"]["breakdowns"][
        "topic"
    ]
    assert [(group["value"], group["mean"], group["delta"]) for group in groups] == [
        ("환불", 0.4, -0.6),
        ("other", 1, 2 / 30),
    ]
    assert "exact by topic" in two_runs.command("runs", "show", 2).out
    assert "Did you mean 'topic'" in two_runs.command("runs", "show", 2, "--by", "topik").err


def test_items_that_differ_between_repeats_are_flaky(local, services):
    turns, local.suite["repeats"], services.wrong = count(), 2, ()
    services.handlers["app"] = lambda call: (
        {"answer": "No.", "contexts": []} if call.number == 7 and next(turns) else services.answer(call)
    )
    assert local.run().json["metrics"]["exact"]["flaky"] == 1
    assert "0.00 to 1.00  What is item 7?" in local.command("runs", "show", 1).out


def test_junit_has_a_case_for_each_check(two_runs):
    root = ElementTree.parse(two_runs.folder / "out/r.xml").getroot()
    assert [(case.get("name"), [each.tag for each in case]) for case in root.iter("testcase")] == [
        ("verdict", ["failure"]),
        ("correct absolute", []),
        ("exact failure_rate", ["failure"]),
    ]
    assert (root.get("tests"), root.get("failures"), "<script>" in root.findall(".//failure")[1].text) == (
        "3",
        "2",
        True,
    )


def test_an_invalid_run_still_has_its_reports(local, services):
    local.workflow["revision"]["id"] = "$.nothing"
    assert local.run("--junit", "r.xml", "--markdown", "r.md", "--html", "r.html").code == 3
    assert ElementTree.parse(local.folder / "r.xml").getroot().get("errors") == "1"
    assert all("could not be started" in (local.folder / name).read_text() for name in ("r.md", "r.html"))


def test_a_report_path_that_cannot_be_written_is_refused_before_any_call(local, services):
    assert (local.run("--html", "golden.csv/r.html").code, services.count("app")) == (2, 0)


def test_markdown_keeps_answers_as_text(two_runs):
    page = MarkdownIt("commonmark").enable("table").render((two_runs.folder / "out/r.md").read_text())
    assert not any(mark in page for mark in ("<script", "<img", "<a ", "<code", "<h1", "@everyone", "\x1b"))
    assert ("배송은 &lt;script&gt;" in page, "<strong>fail</strong>" in page) == (True, True)


def test_the_html_report_stands_alone_and_keeps_answers_as_text(two_runs):
    requested, complaints = [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium") or missing("Chromium")).new_page()
        page.on("request", lambda request: requested.append(request.url))
        page.on("console", complaints.append), page.on("dialog", complaints.append)
        page.goto(address := (two_runs.folder / "out/r.html").as_uri())
        assert page.locator("dd").first.inner_text() == HOSTILE
        assert (page.locator("script, img").count(), page.locator("svg").count() > 5) == (0, True)
    assert (requested, complaints) == ([address], [])


def test_the_gsm8k_models_replayed(local, services, public_data):
    rows = [
        json.loads(line)
        for line in (public_data / "gsm8k_models/example_model_solutions.jsonl").read_text().splitlines()
    ]
    local.write(
        "gsm.json", json.dumps([{"id": n, "question": row["question"], "answer": "True"} for n, row in enumerate(rows)])
    )
    del local.metrics["correct"], local.policy["criteria"], local.workflow["contexts"]
    local.suite["golden"], local.workflow["request"] = "gsm.json", {"id": "{{id}}"}
    for model in ("6b_verification", "175b_finetuning"):
        services.handlers["app"] = lambda call, model=model: {
            "answer": str(rows[int(call.body["id"])][model]["is_correct"])
        }
        local.run()
    exact = local.command("compare", 1, 2, "--json").json["metrics"]["exact"]
    assert (exact["worse"], exact["better"], round(exact["p_value"], 5)) == (209, 152, 0.00315)
