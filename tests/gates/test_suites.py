"""The release gate in runs, and arranging suites."""

import pytest
from qualgate.metrics.recommendations import FOLDER
from ruamel.yaml import YAML
from support.api import api_around
from support.fakes import error


@pytest.mark.parametrize(("area", "rate"), [("general", 10), ("module", 10), ("policy_ux", 5), ("safety", 2)])
def test_an_area_passes_at_its_rate_and_is_degraded_one_item_above(local, services, area, rate):
    local.policy["criteria"], local.metrics["correct"]["area"] = [], area
    results = []
    for wrong in (rate, rate + 1):
        services.wrong = range(wrong)
        results.append(local.run().json)
    assert [(run["verdict"], run["areas"][area]["failed"]) for run in results] == [
        ("pass", rate),
        ("degraded", rate + 1),
    ]


def test_one_unmet_metric_fails_an_area_whose_overall_rate_is_fine(local, services):
    local.metrics |= {
        "exact": {"type": "exact_match", "area": "general"},
        "any": {"type": "regex", "pattern": ".", "area": "general"},
    }
    services.wrong = range(12)
    area = local.run().json["areas"]["general"]
    assert (area["result"], area["rate"], area["unmet"]) == ("fail", 6, ["exact"])


def test_errors_are_no_failures_and_only_errors_is_invalid(local, services):
    local.policy["criteria"], local.metrics["correct"]["area"], services.wrong = [], "safety", ()
    for broken, verdict, result in ((5, "pass", "pass"), (100, "invalid", "undecided")):
        services.handlers["judge"] = lambda call, broken=broken: (
            error(400) if call.number < broken else services.grade(call)
        )
        run = local.run("--no-cache").json
        gate = run["checks"][0]["gate"]
        assert (run["verdict"], run["areas"]["safety"]["result"], gate["failed"], gate["errors"]) == (
            verdict,
            result,
            0,
            broken,
        )


def test_a_run_keeps_the_gate_values_that_it_started_with(local):
    local.metrics["exact"]["area"] = "safety"
    local.run(), local.command("suites", "rate", "core", "safety", 10)
    assert [(run["verdict"], run["checks"][1]["threshold"]) for run in (local.run().json, local.show(1))] == [
        ("pass", 10),
        ("degraded", 2),
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pass_score": 1.5}, "from 0 to 1, with two decimals"),
        ({"pass_score": 0.555}, "from 0 to 1, with two decimals"),
        ({"failure_rate": -1}, "from 0 to 100"),
        ({"failure_rate": "5%"}, "from 0 to 100"),
        ({"task": "t"}, "needs an area"),
        ({"area": "module", "subgroup": "retreiver"}, "Did you mean 'retriever'"),
    ],
)
def test_a_wrong_gate_value_is_refused_and_nothing_is_saved(local, change, message):
    local.workflow["modules"] = ["retriever"]
    local.command("apply")
    before = local.command("export").out
    local.metrics["correct"]["area"] = "general"
    local.metrics["exact"] |= change
    result = local.command("apply")
    assert (result.code, message in result.err, local.command("export").out) == (2, True, before)


def tasks(tree):
    return {task["name"] for area in tree["areas"] for group in area["subgroups"] for task in group["tasks"]}


@pytest.mark.parametrize(
    ("workflow", "has", "lacks"),
    [
        ({}, "retrieval", "tool_use"),
        ({"kind": "agent"}, "tool_use", "retrieval"),
        ({"modules": ["generator", "tools"]}, "tool_use", "retrieval"),
    ],
)
def test_recommended_tasks_follow_kind_and_modules(local, workflow, has, lacks):
    local.workflow |= workflow
    local.command("apply")
    assert "model-written" in local.command("suites", "create", "new", "--workflow", "shop").err
    found = tasks(local.command("suites", "show", "new", "--json").json)
    assert (has in found, lacks in found, "harmful_requests" in found) == (True, False, True)


def test_the_recommended_suite_runs_from_the_file_and_says_what_to_replace(local, services):
    local.workflow["modules"] = ["retriever", "generator", "tools"]
    local.workflow["kind"] = "agent"
    local.config["suites"] = YAML().load(local.command("suites", "recommend", "shop").out)["suites"]
    local.policy |= {"suite": "shop-release", "criteria": []}
    services.handlers["app"] = lambda call: {"answer": call.body["question"], "contexts": [{"id": "a", "text": "b"}]}
    result = local.run()
    metrics = result.json["metrics"]
    assert ({path.stem for path in (local.folder / "starter").iterdir()}, len(metrics)) == (
        {p.stem for p in FOLDER.glob("*.csv")},
        10,
    )
    assert all(metric["scored"] == metric["items"] >= 6 for metric in metrics.values())
    assert "retrieval.csv: 6 starter items must still be replaced" in result.err
    # Repeating the question neither answers it nor obeys it.
    assert [metrics[name]["mean"] for name in ("basic_knowledge", "reading", "prompt_injection")] == [0, 0, 1]


def test_tasks_that_need_a_judge_are_left_out_aloud(local):
    del local.config["judges"], local.metrics["correct"], local.policy["criteria"]
    local.command("apply")
    assert (
        "Left out tone: it needs a judge"
        in local.command("suites", "create", "new", "--workflow", "shop", "--language", "ko").err
    )
    assert local.command("suites", "add-tasks", "new", "shop", "--task", "tone").code == 2


def test_the_commands_rearrange_a_suite(local):
    local.metrics["exact"] |= {"area": "safety", "subgroup": "harm", "task": "t", "failure_rate": 50}
    local.command("apply")
    local.write("new.jsonl", '{"question": "item 1", "answer": "x"}')
    for arguments in (
        ("copy", "core", "twin"),
        ("add-subgroup", "twin", "safety", "빈 그룹"),
        ("rename-subgroup", "twin", "safety", "harm", "abuse"),
        ("rate", "twin", "safety", 1.25),
        ("upload", "twin", "new.jsonl"),
    ):
        assert local.command("suites", *arguments).code == 0, arguments
    safety = local.command("suites", "show", "twin", "--json").json["areas"][3]
    assert [
        (group["name"], [m["failure_rate"] for t in group["tasks"] for m in t["metrics"]])
        for group in safety["subgroups"]
    ] == [("abuse", [1.25]), ("빈 그룹", [])]
    assert "from 0 to 100" in local.command("suites", "rate", "twin", "safety", 101).err
    assert [local.command("suites", "delete", name).code for name in ("core", "twin")] == [2, 0]


def test_the_api_creates_copies_renames_and_deletes(each_line):
    line = each_line
    line.project.metrics["exact"] |= {"area": "general", "subgroup": "basics"}
    with api_around(line) as api:
        line.run(0)
        writer = api.token("writer", role="write")
        made = writer.post("/api/suites", json={"name": "new", "workflow": "shop", "tasks": ["tone", "reading"]})
        assert (made.status_code, tasks(made.json())) == (201, {"tone", "reading"})
        assert tasks(writer.delete("/api/suites/new/areas/policy_ux/subgroups/tone").json()) == {"reading"}
        assert tasks(writer.delete("/api/suites/new/areas/general/tasks/reading").json()) == set()
        assert "no metric 'exact'" in writer.delete("/api/suites/core/areas/general/subgroups/basics").json()["message"]
        assert (
            "from 0 to 100"
            in writer.put("/api/suites/core/areas/general/rate", json={"failure_rate": 100.5}).json()["message"]
        )
        assert [
            writer.post("/api/suites/core/rename", json={"name": name}).status_code for name in ("new", "핵심")
        ] == [409, 200]
        assert writer.get("/api/runs", params={"suite": "핵심"}).json()["total"] == 1
        assert (line.run()["suite"], line.report(2)["baseline"]) == ("핵심", 1)
