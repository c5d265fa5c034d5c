"""What the console's forms call, through the API alone."""

from support.console import signed_in

GOLDEN = "/api/suites/core/golden"


def test_each_edit_of_a_golden_set_is_a_version_that_can_come_back(api):
    first = api.admin.get(GOLDEN).json()["version"]
    edited = api.admin.put(f"{GOLDEN}/items/0", json={"question": " 환불? ", "Topic": "a"}, headers={"if-match": first})
    assert api.admin.get(GOLDEN).json()["items"][0] == {"question": "환불?", "topic": "a"}
    assert api.admin.delete(f"{GOLDEN}/items/1", headers={"if-match": first}).status_code == 409
    assert [each["version"] for each in api.admin.get(f"{GOLDEN}/versions").json()["items"]] == [
        edited.json()["version"],
        first,
    ]
    api.admin.post(f"{GOLDEN}/versions/{first}/restore")
    assert api.admin.get(GOLDEN).json()["version"] == first


def test_a_version_of_another_suite_cannot_be_read_by_its_hash(api):
    version = api.admin.get(GOLDEN).json()["version"]
    api.admin.put("/api/suites/own", json={"golden": "golden.csv", "metrics": {"m": {"type": "chrf"}}})
    own = "/api/suites/own/golden"
    assert [
        api.admin.get(f"{own}?version={version}").status_code,
        api.admin.post(f"{own}/versions/{version}/restore").status_code,
    ] == [404, 404]


def test_a_first_policy_that_could_not_run_stores_nothing(api):
    path = "/api/workflows/shop/first-policy?file=mine.csv&suite=mine&metrics=exact_match"
    assert "no expected answer" in api.admin.post(path, content="question\nHello?\n").json()["message"]
    assert (api.admin.get("/api/suites").json()["total"], api.line.project.stored("golden_sets")) == (1, 1)


def test_a_writer_tries_a_workflow_only_at_its_own_address(api):
    writer, stored, path = (
        signed_in(api, "wes", "write"),
        api.line.project.workflow,
        "/api/workflows/shop/try?question=item 3",
    )
    assert writer.post(path, json=stored).json()["answer"] == "It is 3."
    assert writer.post(path, json=stored | {"url": "http://127.0.0.1:1"}).status_code == 403


def test_a_file_without_answers_does_not_replace_the_ground_truth(api):
    api.admin.put("/api/workflows/shop", json=api.line.project.workflow | {"ground_truth": "truth.csv"})
    refused = api.admin.put("/api/workflows/shop/ground-truth", content="question,reference text\nWhen?,Soon.\n")
    assert (refused.status_code, "has no answers" in refused.text) == (400, True)


def test_an_alert_and_its_recovery_reach_a_channel_in_korean(line):
    line.project.config["channels"]["ops"]["language"] = "ko"
    line.run(10), line.run(0)
    firing, resolved = line.services.hooked
    assert (
        firing["status"],
        "품질저하" in firing["message"],
        "0.5000" in firing["message"],
        "해소" in resolved["message"],
    ) == ("firing", True, True, True)
