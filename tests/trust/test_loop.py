"""From a trace to a golden item, and what changed in a degraded run."""

import os

import pytest
from qualgate.decisions.definitions import masked_text
from qualgate.models.errors import BadInput, Conflict
from qualgate.services.dossiers import Depth, dossier
from qualgate.services.golden_editing import replace_item
from qualgate.services.listing import Paging
from qualgate.services.promoting import Promotions, promote
from qualgate.services.suite_items import list_items


def add(line, *items):
    return promote(
        line.site,
        "core",
        Promotions(items=[{"workflow": "shop", "trace": f"{n:032x}", "answer": answer} for n, answer in items]),
    )


def promoted(line):
    return [item["question"] for item in list_items(line.site, "core", None, Paging(1, 100, "from_trace"))["items"]]


def test_many_at_once_with_duplicates_pointed_out(each_line):
    line = each_line
    line.apply()
    questions = ("what is item 3", "Can I return a dead fern?", "Could I return a dead fern", "Where is my parcel?")
    for number, question in enumerate(questions, 1):
        line.trace(number, question=question, **{"metadata__ground_truth": "In Busan."} if number == 4 else {})
    with pytest.raises(BadInput, match=r"items\[1\].answer: is required"):
        add(line, (4, None), (2, " "))
    found = add(line, (1, "x"), (2, "Yes."), (3, "Yes."), (4, None), (4, None))["items"]
    expected = [(False, "What is item 3?"), (True, None), (True, questions[1]), (True, None), (False, questions[3])]
    assert [(each["added"], each["similar"]) for each in found] == expected
    assert found[3]["item"] == {"question": questions[3], "answer": "In Busan.", "from_trace": f"shop/{4:032x}"}


def test_apply_keeps_a_promoted_item_until_someone_removes_it(each_line):
    line, project = each_line, each_line.project
    line.apply(), line.trace(50), line.trace(51)
    assert (
        project.command("traces", "promote", "shop", f"{50:032x}", "--suite", "core", "--answer", "It is 50.").code == 0
    )
    project.golden(range(25)), project.metrics.update(close={"type": "token_f1"})
    assert [metric["items"] for metric in line.run()["metrics"].values()] == [26, 26]
    add(line, (51, "It is 51.")), project.golden(range(22))
    assert (project.command("apply", "--force").code, promoted(line)) == (0, ["What is item 50?", "What is item 51?"])
    replace_item(line.site, "core", None, 22, None, None), line.apply()
    assert promoted(line) == ["What is item 51?"]
    project.write(
        "golden.csv",
        f"question,answer,from_trace\nWhat is item 1?,It is 1.,\nWhat is item 51?,It is 51.,shop/{51:032x}\n",
    )
    line.apply(), project.golden(range(3)), line.apply()
    assert promoted(line) == []


def test_another_edit_still_stops_a_changed_file(line):
    line.apply(), line.trace(50), add(line, (50, "It is 50."))
    replace_item(line.site, "core", None, 0, None, None), line.apply(), line.project.golden(range(30))
    with pytest.raises(Conflict):
        line.apply()


def test_what_changed(each_line):
    line, os.environ["SHOP_KEY"] = each_line, "an ordinary phrase"
    line.project.write(
        "golden.csv",
        "question,answer,topic,contexts\n"
        + "".join(f"item {n},It is {n}.,{'refunds' if n < 8 else 'other'},It is {n}.\n" for n in range(20)),
    )
    line.project.metrics["found"], line.project.workflow["api_key"] = {"type": "hit_rate"}, "${SHOP_KEY}"
    line.services.deployed["definition"] = {"prompt": "Be kind.\nCite sources.", "apiKey": "hunter2", "max_tokens": 100}
    line.run(0)
    line.services.deployed["definition"] = {
        "prompt": "Be kind.\nUse an ordinary phrase.",
        "apiKey": "hunter3",
        "max_tokens": 9,
    }
    changes = dossier(line.site, line.run(6)["id"], Depth())["changes"]
    moved = [line for line in changes["definition_diff"] if line[0] in "+-"]
    assert moved == ["-max_tokens: 100", "+max_tokens: 9", "-    Cite sources.", "+    Use ${SHOP_KEY}."]
    assert [(each["value"], each["delta"]) for each in changes["categories"]] == [("refunds", -0.75)]
    assert "Generation fell (exact), while retrieval held" in line.project.command("runs", "show", 2).out
    assert "hunter" not in str(line.project.sql("SELECT * FROM definitions"))


@pytest.mark.parametrize(
    "definition",
    [
        {"llm": {"openai_api_key": "s3cr3t"}},
        {"credentials": {"user": "a", "other": "s3cr3t"}},
        {"env": [{"name": "DB_PASSWORD", "value": "s3cr3t"}]},
        {"db": "postgresql://app:s3cr3t@db/shop"},
        {"notify": "https://chat.test/services/T000/B000/s3cr3tXXXXXXXXXXXXXXXXXX"},
        {"url": "https://api.test/v1?key=s3cr3t&x=1"},
        {"flowData": '{"headers": {"Authorization": "Bearer s3cr3t"}}'},
        {"flowData": '"{\\"apiKey\\":\\"s3cr3t\\"}"'},
        "model: small\npassword: s3cr3t\n",
        "Call it with sk-proj-s3cr3tabcdefgh",
        {"value": "AIzaSyA1s3cr3tB2c3D4e5F6g7H8i9J0kLmNoPq"},
        "-----BEGIN RSA PRIVATE KEY-----\ns3cr3t\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_secrets_in_a_definition_are_masked(definition):
    assert "s3cr3t" not in (text := masked_text(definition))
    assert "[masked]" in text


def test_what_is_no_secret_is_kept():
    kept = {
        "model": "claude-sonnet-4-5-20250929",
        "top_k": 4,
        "prompt": "Answer basic questions about internationalization.",
    }
    assert "[masked]" not in masked_text(kept)
