"""Agreement and the corrected mean, as figures and from a file."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from qualgate.decisions.agreement import agreement, corrected_mean, obstacle
from qualgate.decisions.statistics import mean, wilson
from sklearn.metrics import balanced_accuracy_score, cohen_kappa_score


def calibrate(local, text, *options, name="labels.csv"):
    local.write(name, text)
    return local.command("calibrate", "--file", name, "--json", *options, save=False)


def test_gpt_4_against_people_on_nq301(local, nq301):
    found = calibrate(local, "score,label\n" + "".join(f"{score},{int(good)}\n" for score, good in nq301)).json
    assert (found["labels"], round(found["accuracy"], 3), round(found["kappa"], 3)) == (1488, 0.848, 0.695)
    assert (found["rating"], local.site.is_new) == ("good", True)


def test_the_corrected_mean_covers_the_peoples_and_is_narrower_than_their_labels_alone(nq301):
    chance, (judged, truth) = random.Random(0), map(mean, zip(*nq301, strict=True))
    samples = [chance.sample(nq301, 150) for _ in range(1000)]
    ours = [corrected_mean(sample, judged, len(nq301))[1] for sample in samples]
    alone = [wilson(sum(good for _, good in sample), 150) for sample in samples]
    widths = [mean([high - low for low, high in each]) for each in (ours, alone)]
    covered = mean([low <= truth <= high for low, high in ours])
    assert [covered, *widths] == pytest.approx([0.983, 0.123, 0.157], abs=0.001)  # As docs/trust.md gives them.


@pytest.mark.parametrize(("good", "missed"), [(0.95, 0.5), (0.9, 0.1), (0.5, 0.3)])
def test_the_corrected_mean_covers_with_the_fewest_labels_and_a_lenient_judge(good, missed):
    chance = random.Random(1)
    answers = [(float((fine := chance.random() < good) or chance.random() < missed), fine) for _ in range(5000)]
    judged, truth = map(mean, zip(*answers, strict=True))
    ends = (corrected_mean(chance.sample(answers, 50), judged, 5000)[1] for _ in range(500))
    assert mean([low <= truth <= high for low, high in ends]) >= 0.93


@given(st.lists(st.tuples(st.sampled_from([0, 0.3, 0.5, 0.8, 1]), st.booleans()), min_size=2, max_size=40))
def test_the_figures_are_scikit_learns(pairs):
    if not obstacle(pairs):
        found, sides = (
            agreement(pairs, 0.5, "higher"),
            ([good for _, good in pairs], [score >= 0.5 for score, _ in pairs]),
        )
        assert (found.kappa, found.balanced_accuracy) == pytest.approx(
            (cohen_kappa_score(*sides), balanced_accuracy_score(*sides))
        )
        assert found.kappa_interval[0] <= found.kappa <= found.kappa_interval[1]


def test_a_judge_that_scores_everything_1_is_useless_whatever_its_accuracy(local):
    found = calibrate(local, "score,label\n" + "1,good\n" * 98 + "1,bad\n" * 2).json
    assert (found["accuracy"], found["kappa"], found["rating"], found["suggested_pass_score"]) == (
        0.98,
        0,
        "useless",
        None,
    )
    assert "useless" in local.command("calibrate", "--file", "labels.csv").out


def test_a_pass_score_is_suggested_only_where_it_holds_up():
    chance = random.Random(0)
    lenient = [(chance.uniform(0.82, 1) if good else chance.uniform(0.55, 0.78), good) for good in [True, False] * 40]
    assert agreement(lenient, 0.5, "higher").suggested_pass_score == pytest.approx(0.8, abs=0.02)
    assert agreement(
        [(1 - score, good) for score, good in lenient], 0.5, "lower"
    ).suggested_pass_score == pytest.approx(0.2, abs=0.02)
    noise = ([(chance.random(), chance.random() < 0.5) for _ in range(200)] for _ in range(20))
    assert sum(agreement(pairs, 0.5, "higher").suggested_pass_score is not None for pairs in noise) <= 2


def test_a_file_as_people_save_it_with_two_judges(local):
    rows = "0,9;0,9;예\n" * 20 + "0,8;0,1;아니오\n" * 10 + ";1;예\n\n1;1;\n"
    found = calibrate(local, f"검수 결과\nScore;New judge;LABEL\n{rows}", "--against", "New judge").json
    assert (found["labels"], found["undecided"], found["rival"]["kappa"], found["rival"]["only_rival_right"]) == (
        30,
        2,
        1,
        10,
    )


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        ("1,1\n0,1\n", (), "Every label says good"),
        ("1,1\n0,0\n0.5,4\n", (), "labels.csv:4: the label '4' is on another scale"),
        ("1,1\n85,0\n", (), "labels.csv:3: the score '85' is on another scale"),
        ("1,pass\n0,0\n", (), "another scale than 'pass'"),
        ("nan,1\n0,0\n", (), "another scale"),
        ("1,maybe\n", (), "is not good or bad"),
        ("1,1\n0,0\n", ("--lower",), "could mean either"),
        ("1,1\n0,0\n", ("--against", "other"), "no column 'other'"),
        (",1\n", (), "no row with both"),
    ],
)
def test_a_file_that_would_mislead_gets_no_figure(local, rows, options, cause):
    ended = calibrate(local, f"score,label\n{rows}", *options)
    assert (ended.code, ended.out, cause in ended.err) == (2, "", True), ended.err
