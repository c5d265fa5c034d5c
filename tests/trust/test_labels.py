"""Labels on stored answers, and what reports make of them."""

import csv
import io
import re
from unittest import mock

import pytest
from qualgate.models.errors import BadInput, NotFound
from qualgate.services.calibrating import calibrate
from qualgate.services.erasing import erase_traces
from qualgate.services.labelling import export_labels, import_labels, label_queue, save_label
from qualgate.services.rivals import Rival, compare_judges
from qualgate.services.suites import rename_suite
from support.fakes import verdict

METRIC = "metrics/core/correct"


def word_for(answer):
    return "bad" if "mistake" in answer else "good"


def label(line, count, subject=METRIC, **how):
    for _ in range(count):
        answer = label_queue(line.site, subject, **how)["next"]
        assert not {"score", "reasoning"} & answer.keys()
        save_label(line.site, subject, answer["id"], word_for(answer["answer"]))


def filled_in(line, count, subject=METRIC):
    rows = csv.DictReader(io.StringIO(export_labels(line.site, subject, count).removeprefix("\ufeff")))
    line.project.write(
        "done.csv", "id,label,labelled_by\n" + "".join(f"{row['id']},{word_for(row['answer'])},joon\n" for row in rows)
    )
    return line.project.folder / "done.csv"


def test_only_enough_random_labels_correct_the_mean(judged):
    line = judged
    assert "Not calibrated against labels: correct." in line.project.command("runs", "show", 1).out
    label(line, 20, worst=True)
    assert (
        calibrate(line.site, METRIC)["kappa"],
        "Every label says bad" in calibrate(line.site, METRIC)["problem"],
    ) == (None, True)
    label(line, 31)
    found = calibrate(line.site, METRIC)
    assert (found["labels"], found["corrected"], found["not_corrected"][:11]) == (51, None, "It needs 50")
    assert import_labels(line.site, METRIC, filled_in(line, 100)) == {"labels": 49, "empty": 0}
    found = calibrate(line.site, METRIC)
    assert (list(found["confusion"].values()), found["population"]["mean"]) == ([70, 0, 10, 20], 0.8)
    assert (found["corrected"]["mean"], len(found["disagreements"]), "joon" in found["labellers"]) == (
        pytest.approx(0.7),
        10,
        True,
    )
    said = line.project.command("runs", "show", 1).out
    assert ("kappa 0.74 on 100 labels: good" in said, "the mean of correct is 0.7000" in said) == (True, True)


def test_a_label_follows_its_answer_through_runs_versions_and_a_rename(judged):
    line = judged
    import_labels(line.site, METRIC, filled_in(line, 100))
    line.project.judge["model"] = "stricter"
    line.services.handlers["judge"] = line.services.grade
    line.run(25), rename_suite(line.site, "core", "renamed")
    found = calibrate(line.site, "metrics/renamed/correct")
    assert (found["labels"], found["outdated"], found["kappa"], found["corrected"]) == (95, 5, 1, None)
    assert calibrate(line.site, "evaluators/correctness")["labels"] == 95


def test_a_judge_that_was_switched_or_has_moved_does_not_keep_its_rating(judged):
    line = judged
    import_labels(line.site, METRIC, filled_in(line, 100))
    line.project.judge["model"] = "other"
    line.apply()
    assert (calibrate(line.site, METRIC)["rating"], calibrate(line.site, METRIC, run=1)["rating"]) == (None, "good")
    line.project.judge |= {"model": "grader", "recheck": 8}
    line.services.handlers["judge"] = lambda _: verdict(1)
    assert line.run(5)["rechecks"]["main"]["moved"]
    found = calibrate(line.site, METRIC)
    assert (found["rating"], found["labels"], found["outdated"]) == ("useless", 75, 25)


def test_a_file_with_an_unknown_id_stores_nothing(judged):
    path = filled_in(judged, 5)
    path.write_text(path.read_text() + "r1-0123456789abcdef-0,good,\n17,bad,\n")
    with pytest.raises(BadInput, match=r"(?s)done.csv:7: the id 'r1-0123.*done.csv:8: the id '17'"):
        import_labels(judged.site, METRIC, path)
    assert judged.project.stored("labels") == 0


def test_two_judges_side_by_side(judged):
    line = judged
    import_labels(line.site, METRIC, filled_in(line, 100))
    line.project.judge["default"] = True
    line.project.config["judges"]["new"] = line.project.judge | {"model": "sharp", "default": False}
    line.services.handlers["judge"] = lambda call: verdict(
        int(call.number >= (30 if call.body["model"] == "sharp" else 20))
    )
    line.apply()
    found = compare_judges(line.site, METRIC, Rival(judge="new"))
    assert (found["accuracy"], found["rival"]["accuracy"], found["rival"]["p_value"] < 0.01) == (0.9, 1, True)
    assert "The other is better" in line.project.command("calibrate", METRIC, "--judge", "new").out


def test_the_queue_in_a_terminal_shows_the_score_only_afterwards(judged):
    with mock.patch("sys.stdin", io.StringIO("xgu")):
        said = judged.project.command("labels", "queue", METRIC).out
    assert re.findall(r"Answer \d|\[g\]ood|\w+(?=\. The judge gave)", said) == [
        "Answer 1",
        "[g]ood",
        "good",
        "Answer 2",
        "[g]ood",
        "unsure",
        "Answer 3",
        "[g]ood",
    ]
    assert len(judged.project.command("labels", "export", METRIC).out.splitlines()) == 3


def test_a_rules_sample_holds_while_traces_arrive_and_goes_with_an_erasure(each_line):
    line, rule = each_line, "rules/helpful"
    line.project.config["rules"] = {"helpful": {"workflow": "shop", "evaluator": "helpfulness"}}
    line.apply()
    with pytest.raises(NotFound, match="no scores to label"):
        label_queue(line.site, rule)
    for first in (1, 101):
        for number in range(first, first + 80):
            line.trace(number, wrong=number % 4 == 0)
        line.score(), label(line, 26, rule), line.wait(hours=1)
    found = calibrate(line.site, rule)
    assert (found["population"]["scores"], found["corrected"]["labels"], found["corrected"]["mean"]) == (
        80,
        52,
        pytest.approx(0.75),
    )
    assert label_queue(line.site, rule, anew=True)["population"]["scores"] == 160
    erase_traces(line.site, "u0", None), erase_traces(line.site, "u1", None)
    assert line.project.stored("labels") == 0
