"""Figures, lists and exports of trace scores."""

import csv
import io
from zoneinfo import ZoneInfo

import pytest
from qualgate.decisions.periods import bucket_of
from qualgate.metrics.evaluators import template_names
from support.api import api_around


def test_the_summary_is_exact_in_the_viewers_zone_and_never_mixes_directions(each_live):
    line = each_live
    line.project.config["rules"]["toxic"] = {"workflow": "shop", "evaluator": "toxicity"}
    with api_around(line) as api:
        line.trace(1, wrong=True), line.score(), line.wait(days=8, hours=14, minutes=59)
        line.trace(2), line.wait(minutes=2), line.trace(3, wrong=True), line.trace(4), line.score(), line.trace(5)
        found = api.admin.get(
            "/api/scores/summary", params={"workflow": "shop", "timezone": "Asia/Seoul", "status": "failed"}
        ).json()
        assert [found[key] for key in ("total", "completed", "pending", "failed", "skipped", "mean", "change")] == [
            6,
            6,
            0,
            0,
            0,
            2 / 3,
            2 / 3,
        ]
        assert [(point["at"], point["mean"]) for point in found["trend"]] == [
            ("2027-01-12T00:00:00+09:00", 1),
            ("2027-01-13T00:00:00+09:00", 0.5),
        ]
        assert (found["models"], found["types"][1]["input_tokens"]) == (
            [{"model": "small", "direction": way, "count": 3, "mean": 2 / 3} for way in ("higher", "lower")],
            300,
        )
        whole = api.admin.get("/api/scores/summary?period=all&type=toxic").json()
        assert (whole["total"], whole["direction"], whole["change"]) == (4, "lower", None)
        assert api.admin.get("/api/scores/summary?workflow=nope").status_code == 404
        log = api.admin.get("/api/workflows/shop/traces?sort=score&search=item").json()
        assert [each["score"] for each in log["items"]] == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("unit", "start"),
    [
        ("hour", "2027-01-06T05:00"),
        ("day", "2027-01-06T00:00"),
        ("week", "2027-01-04T00:00"),
        ("month", "2027-01-01T00:00"),
    ],
)
def test_buckets_in_a_zone_with_a_quarter_hour(unit, start):
    assert bucket_of(1799193600 // 900, unit, ZoneInfo("Asia/Kathmandu")) == f"{start}:00+05:45"


def test_exports_keep_text_as_text(api):
    api.line.trace(1, question="=cmd()", session__id="=1+1"), api.line.score()
    for path, column in (("scores/export", "session_id"), ("workflows/shop/traces/export", "question")):
        reply = api.admin.get(f"/api/{path}")
        [row] = csv.DictReader(io.StringIO(reply.text.removeprefix("\ufeff")))
        assert (row[column][:2], "-20270104-" in reply.headers["content-disposition"]) == ("'=", True)
    assert api.admin.get("/api/scores/export?format=json").json()[0]["inputs"]["contexts"] == ["Items are numbered."]


def test_the_commands(live):
    live.trace(1), live.score()
    for arguments, text in (
        (("scores", "summary", "--period", "all"), "1 completed"),
        (("scores", "list", "--period", "all"), "Looked."),
        (("scores", "export"), "helpful,1.0,completed"),
        (("scores", "retry", "shop"), "0 failed scores"),
        (("traces", "list", "shop"), "What is item 1?"),
        (("traces", "show", "shop", f"{1:032x}"), "helpful: Completed. 1.0000"),
        (("rules", "list", "shop"), "active"),
        (("rules", "preview", "helpful"), "matches"),
    ):
        assert text in live.project.command(*arguments).out, arguments


def test_every_template_scores_a_korean_trace(live):
    live.project.config["rules"] = {name: {"workflow": "shop", "evaluator": name} for name in template_names()}
    live.apply()
    live.trace(
        1, question="환불은 언제 되나요?", metadata='{"ground_truth": "7일", "criteria": "존댓말", "topics": ["환불"]}'
    )
    assert [each["status"] for each in live.score()] == ["completed"] * 25
    assert all(
        "환불은 언제 되나요?" in call.prompt and "{{" not in call.prompt for call in live.services.calls["judge"]
    )
