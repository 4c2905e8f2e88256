"""The scorers on a case so small that its figures can be worked out on paper."""

import pandas as pd
import pytest
import yaml

from benchmarks.scorers.fidelity import fidelity
from benchmarks.scorers.score import run_diffgen, score
from tests.support import document

# The label follows the job, and the age is independent of both.
ROWS = pd.DataFrame(
    [(age, job, rich) for age in ("20", "80") for job, rich in (("a", "no"), ("b", "yes"))] * 100,
    columns=["age", "job", "rich"],
)
REVERSED = ROWS.assign(rich=ROWS.rich.map({"no": "yes", "yes": "no"}))


@pytest.fixture
def case(tmp_path):
    columns = {
        "age": {"type": "integer", "min": 0, "max": 100},
        "job": {"taxonomy": "job.csv"},
        "rich": {"values": ["no", "yes"]},
    }
    (tmp_path / "job.csv").write_text("a;*\nb;*\n")
    (tmp_path / "spec.yaml").write_text(yaml.safe_dump(document(columns=columns)))
    for part in ("train", "test"):
        ROWS.to_csv(tmp_path / f"{part}.csv.gz", index=False)
    return tmp_path


def test_score(case):
    assert score(ROWS, case) == {"accuracy": 1, "auc": 1, "tvd": 0}
    assert score(REVERSED, case) == {"accuracy": 0, "auc": 0, "tvd": 0.5}
    with pytest.raises(SystemExit, match="job: values outside the spec"):
        score(ROWS.assign(job="c"), case)


def test_a_release_with_next_to_no_noise_scores_as_the_real_rows(case):
    assert run_diffgen(case, "10000", "paper")["accuracy"] == 1


def test_fidelity(case):
    same, wrong = fidelity(ROWS, case), fidelity(REVERSED, case)
    assert {same[name] for name in same if name != "others"} == {0}
    assert (wrong["pairs"], wrong["worst_pair"], wrong["impossible"]) == pytest.approx(
        (1 / 3, 1, 1)
    )
    assert fidelity(ROWS.assign(age="75"), case)["totals"] == 0.5
