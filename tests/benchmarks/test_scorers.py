"""The scorers on a case so small that its figures can be worked out on paper."""

import pandas as pd
import pytest
import yaml

from benchmarks.scorers import questions as questions_module
from benchmarks.scorers.fidelity import fidelity
from benchmarks.scorers.questions import median_errors, population, questions
from benchmarks.scorers.related import compare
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


def test_questions_see_a_lost_half_and_a_weight_that_restores_it(monkeypatch):
    monkeypatch.setattr(questions_module, "TRIES_PER_KIND", 30)
    columns = {"age": {"min": 0}, "job": {}, "rich": {}, "weight": {"min": 0}}
    spec, real = {"columns": columns, "weight": "weight"}, ROWS.assign(weight=1)
    asked = questions(population(real, spec, real))

    def errors(rows):
        return median_errors(asked, population(rows, spec, real))

    halved = dict.fromkeys(("share", "contrast", "avg"), 0) | {"count": 0.5, "sum": 0.5}
    assert errors(real[:200]) == pytest.approx(halved)
    assert errors(real[:200].assign(weight=2)) == pytest.approx(dict.fromkeys(halved, 0))
    assert errors(real[:0])["avg"] == float("inf")


def test_related():
    columns = {"id": {"type": "key"}, "sex": {"constant": "true"}, "ward": {}}
    spec = {"unit": {"column": "id"}, "order_by": "day", "columns": columns}
    real = pd.DataFrame(
        [("1", "10", "f", "b"), ("1", "9", "f", "a"), ("2", "1", "m", "a"), ("3", "1", "m", "b")],
        columns=["id", "day", "sex", "ward"],
    )

    def errors(rows):
        return {name: figure for name, figure in compare(rows, real, spec).items() if figure}

    assert errors(real) == errors(real[::-1].drop(columns="day")) == {}
    assert errors(real.drop(columns="day")) == {"siblings": 0.5}
    assert errors(real.assign(id=list("1234"))) == pytest.approx(
        {"sizes": 1 / 3, "children": 1 / 3, "across": 0.5, "siblings": 1}
    )
    assert errors(real.assign(sex=list("fmmm")))["broken"] == 1
