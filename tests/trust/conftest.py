import csv

import pytest
from support.fakes import verdict


@pytest.fixture(scope="session")
def nq301(public_data):
    """GPT-4's verdict and the people's, for each answer that has both."""

    def verdicts(name):
        rows = csv.DictReader((public_data / "nq301" / name).read_text("utf-8").splitlines(), delimiter="\t")
        return {(row["Question"], row["Model answer"]): row["Acceptable?"] == "Yes" for row in rows}

    people, judge = verdicts("NQ301_human.tsv"), verdicts("NQ301_gpt-4.tsv")
    return [(float(judge[key]), good) for key, good in people.items() if key in judge]


@pytest.fixture
def judged(each_line):
    """Run 1 has 100 items. The first 30 answers are wrong, and the judge sees that only in the first 20."""
    line = each_line
    line.project.golden(range(100))
    line.project.metrics["correct"] = {"type": "judge", "evaluator": "correctness"}
    line.services.handlers["judge"] = lambda call: verdict(int(call.number >= 20))
    line.run(30)
    return line
