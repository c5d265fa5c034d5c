"""`runs list`, `show` and `export`, and how errors end."""

import csv
import io
import os

import pytest
from qualgate.decisions.markdown import summary_markdown
from support.fakes import error

NASTY = "=cmd|x [red]<script>\x1b[2J 한글 \0\ud800"
STORED = NASTY[:-2] + "\ufffd\ufffd"


@pytest.fixture
def nasty(project, services):
    services.handlers["app"] = lambda call: (
        error(400, NASTY) if call.number == 0 else {"answer": NASTY, "contexts": [NASTY]}
    )
    project.golden(range(20))
    project.run()
    return project


def test_an_answer_stays_text_in_the_terminal(nasty):
    out = nasty.command("runs", "show", 1).out
    assert out.count(r"=cmd|x [red]<script>\x1b[2J 한글") >= 2
    assert "\x1b" not in out


def test_an_answer_stays_text_in_a_spreadsheet(nasty):
    rows = list(csv.DictReader(io.StringIO(nasty.command("runs", "export", 1, "--csv").out.removeprefix("\ufeff"))))
    assert (len(rows), rows[0]["status"], rows[0]["score"]) == (40, "workflow_error", "")
    assert (rows[1]["question"], rows[1]["answer"], rows[1]["score"]) == ("What is item 1?", "'" + STORED, "1.0")


def test_a_name_stays_text_in_markdown(local, services):
    services.deployed["revision"] = "![x](http://a) <b>|"
    assert "\\!\\[x\\](http:\u2060//a) \\<b\\>\\|" in summary_markdown(local.run().json)


def test_an_export_holds_all_that_the_verdict_rests_on(nasty):
    nasty.run()
    assert nasty.command("runs", "export", 2, "-o", "run.json").code == 0
    exported = nasty.command("runs", "export", 2).json
    assert (nasty.folder / "run.json").read_text(encoding="utf-8") == nasty.command("runs", "export", 2).out
    assert nasty.show(2).items() <= exported.items()
    assert (exported["plan"]["policy"]["criteria"], exported["baseline_run"]["id"]) == ([{"metric": "correct"}], 1)
    assert len(exported["results"]) == len(exported["baseline_run"]["results"]) == 40
    second = exported["results"][1]
    assert (second["item"]["answer"], second["answer"], second["documents"][0]["text"]) == ("It is 1.", STORED, STORED)
    assert (second["score"], second["reasoning"], second["usage"]["cached"]) == (1, "Looked.", 1)


def test_runs_are_listed_newest_first_in_pages(project):
    assert project.command("runs", "list", "--json").json.items() >= {"items": [], "total": 0}.items()
    project.golden(range(2))
    for _ in range(3):
        project.run()
    pages = [project.command("runs", "list", "--json", "--page-size", 2, "--page", page).json for page in (1, 2)]
    assert [([run["id"] for run in page["items"]], page["total"]) for page in pages] == [([3, 2], 3), ([1], 3)]
    assert project.command("runs", "list", "--json", "--policy", "other").json["total"] == 0
    assert project.command("runs", "list").out.count("degraded") == 3


@pytest.mark.parametrize("words", ["runs show", "runs cancel", "runs export", "runs rescore", "baseline accept"])
def test_an_unknown_run_exits_2(local, words):
    local.command("apply")
    for run_id in (7, 10**30):
        result = local.command(*words.split(), run_id)
        assert (result.code, result.err) == (2, f"Error: There is no run {run_id}. `qualgate runs list` shows them.\n")


def test_config_may_stand_before_or_after_the_command_and_state_lives_beside_it(local, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(elsewhere := tmp_path_factory.mktemp("elsewhere"))
    path = local.folder / "qualgate.yaml"
    assert local.command("run", "shop-core", "--config", path).code == 0
    assert local.command("--config", path, "runs", "list", "--json").json["total"] == 1
    assert (list(elsewhere.iterdir()), (local.folder / ".qualgate" / ".gitignore").read_text()) == ([], "*\n")


@pytest.mark.parametrize(
    ("url", "code", "message"),
    [
        ("postgresql://me:hidden@127.0.0.1:1/x", 3, "The database failed"),
        ("mysql://me:hidden@host/x", 2, "must look like"),
    ],
)
def test_a_database_that_cannot_be_used_is_never_taken_for_degraded(local, url, code, message):
    os.environ["QUALGATE_DATABASE_URL"] = url
    result = local.command("run", "shop-core")
    assert (result.code, "hidden" in result.err, "Traceback" in result.err) == (code, False, False)
    assert message in result.err
