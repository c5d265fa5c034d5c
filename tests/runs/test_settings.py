"""The file: `init`, `check`, `apply`, `export` and the schema."""

import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from qualgate.clients.yaml_file import read_yaml
from qualgate.services.project import load_project
from qualgate.services.schema import config_schema
from support.fakes import error, verdict

ROOT = Path(__file__).parents[2]
FILE = """\
workflows:
  shop:
    url: http://127.0.0.1:1/app
    request: {question: "{{question}}"}
    answer: $.answer
judges:
  main: {base_url: "http://127.0.0.1:1/v1", model: grader}
channels:
  ops: {webhook: "http://127.0.0.1:1/hook"}
suites:
  core:
    golden: golden.csv
    metrics:
      correct: {type: judge, evaluator: correctness, judge: main}
      exact: {type: exact_match}
policies:
  shop-core:
    workflow: shop
    suite: core
    criteria:
      - {metric: correct, mode: absolute, op: gte, threshold: 0.8}
    triggers: {deploy: true, cron: "0 2 * * *", timezone: Asia/Seoul}
    alerts: {enabled: true, cooldown: 3600, channels: [ops]}
rules:
  helpful: {workflow: shop, evaluator: helpfulness, judge: main, target: trace, sampling: 100}
"""
BOMB = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{b}: &{b} [{f'*{a}, ' * 9}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("answer: $", "anwser: $", ":5: workflows.shop.anwser: unknown key 'anwser'. Did you mean 'answer'?"),
        ("policies:", "polices:", ":16: polices: unknown key 'polices'. Did you mean 'policies'?"),
        ("threshold:", "treshold:", ":21: policies.shop-core.criteria[0].treshold: unknown key 'treshold'. Did you"),
        ("exact_match}", "exact_match, ignorecase: true}", ":15: suites.core.metrics.exact.ignorecase: unknown key"),
        ("exact_match}", "exact_match, repeat: 2}", "Did you mean 'repeats'?"),
        ("exact_match", "exact", ":15: suites.core.metrics.exact.type: there is no metric type 'exact'. Did you"),
        ("exact_match", "regex, pattern: '('", ":15: suites.core.metrics.exact.pattern: is not a valid regular"),
        ("exact_match", "exact_match, pass_score: 1.5", "must be a number from 0 to 1"),
        ("evaluator: correctness", "evaluator: correct", ":14: suites.core.metrics.correct.evaluator: there is no"),
        ("judge: main}", "judge: mian}", "there is no judge 'mian'. Did you mean 'main'?"),
        ("metric: correct", "metric: corect", ":21: policies.shop-core.criteria[0].metric: there is no metric"),
        ("judge: main}", "judge: main, enabled: false}", "metric 'correct' is disabled"),
        ("0.8}", "0.8}\n      - {metric: correct}", ":22: policies.shop-core.criteria[1]: 'correct' already has a"),
        ("0.8", ".nan", "threshold: must be a finite number"),
        ("0.8", "true", "threshold: must be a number"),
        ("0.8", "80%", "not '80%'"),
        ("op: gte", "op: '>='", "must be 'gte', 'gt', 'lte' or 'lt', not '>='"),
        ("3600", "1.5", ":23: policies.shop-core.alerts.cooldown: must be a valid integer"),
        ("[ops]", "[dev]", "there is no channel 'dev'"),
        ("0 2 * * *", "0 25 * * *", ":22: policies.shop-core.triggers.cron: is not a valid cron"),
        ("Asia/Seoul", "Seoul", "'Seoul' is not a time zone"),
        ("$.answer", "answer", ":5: workflows.shop.answer: 'answer' is not a JSONPath"),
        ("url: http://", "url: ", ":3: workflows.shop.url: must be a URL"),
        ('"{{question}}"', "{{question}}", ":4: a value that starts with {{ needs quotes"),
        ("    suite: core\n", "", ":17: policies.shop-core.suite: is required"),
        ("    suite: core\n", "    suite: core\n    suite: other\n", ":20: the key 'suite' stands twice"),
        ("    suite: core\n", "\tsuite: core\n", ":19: is not valid YAML"),
        ("golden.csv", "gold.csv", ":12: suites.core.golden: there is no file gold.csv"),
        ("grader}", "grader, api_key: sk-hidden}", ":7: judges.main.api_key: a secret must not stand in the file"),
        ("grader}", "grader, headers: {Authorization: Bearer sk-hidden}}", "a secret must not stand in the file"),
        ("1/app", "1/app?api_key=sk-hidden", "a secret must not stand in the file"),
        ("url: http://", "url: http://me:sk-hidden@", "a secret must not stand in the file"),
        ("grader", "!!python/object/apply:os.getcwd ''", ":7: cannot read"),
        ("workflows:\n", BOMB + "workflows:\n", "is past the limit"),
        ("grader", "[" * 2000 + "]" * 2000, "limit of 50"),
    ],
    ids=lambda value: value[:30],
)
def test_a_wrong_file_names_the_line_and_the_cause_and_stores_nothing(local, old, new, message):
    local.write("qualgate.yaml", FILE.replace(old, new, 1))
    result = local.command("apply", save=False)
    assert (result.code, local.site.is_new) == (2, True)
    assert result.err.startswith("Error: qualgate.yaml:")
    assert message in result.err
    assert "sk-hidden" not in result.err


def test_yaml_keeps_words_and_dates_as_text_and_merges(tmp_path):
    (tmp_path / "f.yaml").write_text("a: &a {no: no, day: 2027-01-02, at: 02:00}\nb: {<<: *a, no: 1}\n")
    assert read_yaml(tmp_path / "f.yaml").data["b"] == {"no": 1, "day": "2027-01-02", "at": "02:00"}


def test_settings_that_nothing_acts_on_yet_are_accepted_and_said_so(project):
    project.write("qualgate.yaml", FILE)
    result = project.command("apply", save=False)
    assert result.code == 0
    assert result.err == ""


def test_export_writes_back_what_was_applied(project):
    project.write(
        "qualgate.yaml", FILE.replace("answer: $.answer", "answer: $.answer\n    api_key: ${KEY}\n    model: '007'")
    )
    applied = read_yaml(project.folder / "qualgate.yaml").data
    project.command("apply", save=False)
    project.write("qualgate.yaml", "")
    project.write("qualgate.yaml", project.command("export", save=False).out)
    assert read_yaml(project.folder / "qualgate.yaml").data == applied
    assert "already match" in project.command("apply", save=False).out


def test_an_exported_project_has_the_same_golden_set(project):
    cells = ["NA", "None", "null", "007", "1e5", "12345678901234567890", "=1+1", "a\0b"]
    rows = "".join(f'{cell},{cell},x,"a;b","[""Hi""]",\n' for cell in cells)
    project.write("golden.csv", "Query,Gold,Expected,source,turns,empty\n" + rows)
    project.suite["golden"] = {"path": "golden.csv", "answer": "gold"}
    project.command("apply")
    assert project.command("export", "--to", "copy").code == 0
    [before], [after] = (
        load_project(project.folder / at / "qualgate.yaml").golden_sets.values() for at in (".", "copy")
    )
    assert (after.version, after.items) == (before.version, before.items)
    assert [item.answer for item in after.items[:-1]] == cells[:-1]


def edit_elsewhere(project):
    project.sql("""UPDATE settings SET body = replace(body, '"grader"', '"edited"') WHERE kind = 'judges'""")


def test_applying_never_overwrites_an_edit_made_elsewhere(project):
    project.command("apply")
    edit_elsewhere(project)
    assert "kept     judges.main" in project.command("apply").out
    project.judge["model"], project.policy["baseline"] = "from-file", "pinned"
    conflict = project.command("apply")
    assert conflict.code == 2
    assert '-  "model": "edited"' in conflict.err
    assert '+  "model": "from-file"' in conflict.err
    assert "pinned" not in project.command("export").out
    assert project.command("apply", "--force").code == 0
    assert "from-file" in project.command("export").out


def test_removing_an_entry_keeps_history_and_old_golden_sets(project):
    project.run()
    project.golden(range(5))
    project.config["policies"] = {}
    assert "removed  policies.shop-core" in project.command("apply").out
    assert project.stored("golden_sets") == 2
    assert len(project.command("runs", "export", 1).json["results"]) == 200


def test_check_makes_one_call_to_each_and_stores_nothing(local, services):
    result = local.command("check", "--json")
    assert (result.code, result.json["ok"], local.site.is_new) == (0, True, True)
    assert [services.count(name) for name in ("app", "judge", "revision")] == [1, 1, 1]


def test_check_warns_of_a_judge_that_marks_down_a_right_answer(local, services):
    services.handlers["judge"] = lambda _: verdict(0.5)
    assert "may be too weak to judge" in local.command("check").out


def test_check_names_each_problem(local, services):
    services.handlers["judge"] = lambda _: error(401, "Wrong key")
    local.workflow["answer"] = "$.reply"
    local.write("golden.csv", "question\nWhat is item 1?\n")
    result = local.command("check", "--json")
    problems = " ".join(remark["message"] for remark in result.json["remarks"] if remark["level"] == "problem")
    assert result.code == 2
    assert all(text in problems for text in ("no expected answer", "$.reply matches nothing", "Wrong key"))


def test_init_writes_a_project_that_checks_and_overwrites_nothing(local):
    mine = (local.folder / "golden.csv").read_text()
    assert [local.command(*words, save=False).code for words in (["init"], ["check", "--offline"], ["init"])] == [
        0,
        0,
        2,
    ]
    assert (local.folder / "golden.csv").read_text() == mine
    assert json.loads((local.folder / "qualgate.schema.json").read_text()) == config_schema()


def test_the_schema_agrees_with_the_checks(tmp_path):
    validator = jsonschema.Draft202012Validator(config_schema())

    def accepts(text):
        (tmp_path / "f.yaml").write_text(text, encoding="utf-8")
        return validator.is_valid(read_yaml(tmp_path / "f.yaml").data)

    examples = [ROOT / "examples/help_centre" / name for name in ("qualgate.yaml", "judged.yaml")]
    assert all(accepts(text) for text in (FILE, *(path.read_text() for path in examples)))
    assert all(load_project(path).config.policies for path in examples)
    mistakes = {"answer:": "anwser:", "exact_match": "regex", "evaluator: correctness": "k: 1", "gte": "above"}
    assert not any(accepts(FILE.replace(old, new)) for old, new in mistakes.items())


@pytest.mark.parametrize(
    ("command", "light"), [("--help", {"sqlalchemy"}), ("runs list", {"httpx"}), ("run shop-core", set())]
)
def test_commands_do_not_import_what_they_do_not_use(local, command, light):
    local.save()
    words = [sys.executable, "-X", "importtime", "-m", "qualgate.cli", *command.split()]
    imported = {
        line.split("|")[-1].strip()
        for line in subprocess.run(words, capture_output=True, text=True, check=True).stderr.splitlines()
    }
    assert "typer" in imported
    assert not imported & {"prefect", "pandas", "alembic", "fastapi", *light}
