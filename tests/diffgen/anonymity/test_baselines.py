import math

import grimp
import numpy as np
import pandas as pd
import pytest

from diffgen import Spec
from diffgen.baselines import (
    AlphaKAnonymity,
    CKSafety,
    DistinctDiversity,
    EntropyDiversity,
    KAnonymity,
    TCloseness,
    top_down_specialization,
)
from diffgen.errors import DataError, UsageError
from warehouse.risk import Question, assess
from warehouse.storage.database import open_warehouse

KEYS = {"name": "t", "source": "t", "epsilon": 1, "unit": "row", "label": "y"}
COLUMNS = {
    "age": {"type": "integer", "min": 0, "max": 59, "missing": []},
    "job": {"taxonomy": {"office": ["clerk", "lawyer"], "stage": ["dancer", "singer"]}},
    "pay": {"type": "integer", "min": 0, "max": 4},
    "y": {"values": ["no", "yes"]},
}
SPEC = Spec.from_dict(KEYS | {"columns": COLUMNS})


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    age = random.integers(0, 60, 600)
    job = random.choice(["clerk", "lawyer", "dancer", "singer"], 600)
    y = np.where(random.random(600) < 0.15 + 0.5 * (age >= 35) + 0.2 * (job < "d"), "yes", "no")
    frame = pd.DataFrame({"age": age, "job": job, "pay": random.integers(0, 5, 600), "y": y})
    return frame.assign(age=frame.age.mask(random.random(600) < 0.05))


@pytest.mark.parametrize(
    ("model", "holds"),
    [
        (KAnonymity(25), lambda risk: risk.k >= 25),
        (DistinctDiversity(5), lambda risk: risk.l >= 5),
        (EntropyDiversity(4.5), lambda risk: risk.entropy_l >= 4.5),
        (AlphaKAnonymity(0.35, 10), lambda risk: risk.alpha <= 0.35 and risk.k >= 10),
        (TCloseness(0.1), lambda risk: risk.t <= 0.1),
        (CKSafety(0.6, 2), lambda risk: risk.ck_safety[2].disclosure < 0.6),
    ],
)
def test_the_result_meets_its_model_as_measured_in_sql(frame, model, holds, tmp_path):
    result = top_down_specialization(frame, SPEC, model, sensitive="pay")
    with open_warehouse(tmp_path / "w.duckdb", create=True) as warehouse:
        warehouse.connection.from_df(frame).create("raw")
        warehouse.connection.from_df(result.generalize(frame).assign(pay=frame.pay)).create("cut")
        raw, cut = (assess(warehouse, Question(t, ("age", "job"), "pay")) for t in ("raw", "cut"))
    assert holds(cut)
    assert cut.groups > 3
    assert not holds(raw)


def test_no_further_split_of_a_number_would_keep_k(frame):
    result = top_down_specialization(frame, SPEC, [KAnonymity(20)], quasi=["age", "job"])
    cut = result.generalize(frame)
    assert set(cut.age[frame.age <= 31]).isdisjoint(cut.age[frame.age >= 38])
    for point in range(1, 61):
        finer = cut.assign(side=frame.age.fillna(60) < point).value_counts(dropna=False)
        assert finer.min() < 20 or len(finer) == len(cut.drop_duplicates())


def test_the_table_holds_true_counts_and_says_so(frame):
    result = top_down_specialization(frame, SPEC, [KAnonymity(200)], quasi=["job"])
    office = frame.job.isin(["clerk", "lawyer"])
    assert list(result.table) == ["job", "y", "_count"]
    assert result.table.set_index(["job", "y"])["_count"].to_dict() == (
        frame.groupby([office.map({True: "office", False: "stage"}), "y"]).size().to_dict()
    )
    assert "NOT differentially private" in repr(result)
    assert not result.differentially_private
    assert result.generalize(pd.DataFrame({"job": ["spy"]})).job.tolist() == ["(outside)"]


def test_nothing_in_the_product_imports_the_baseline():
    graph = grimp.build_graph("diffgen", "warehouse", "expectations", "flows", cache_dir=None)
    assert graph.find_downstream_modules("diffgen.anonymity.top_down") == {"diffgen.baselines"}


def test_what_cannot_be_done_is_refused(frame):
    with pytest.raises(DataError, match="every row in one group"):
        top_down_specialization(frame, SPEC, [KAnonymity(5), DistinctDiversity(3)])
    with pytest.raises(DataError, match="no rows"):
        top_down_specialization(frame[:0], SPEC, KAnonymity(5))
    with pytest.raises(UsageError, match="at least one model"):
        top_down_specialization(frame, SPEC, [])
    with pytest.raises(UsageError, match="Did you mean `age`"):
        top_down_specialization(frame, SPEC, KAnonymity(5), quasi=["aeg"])
    with pytest.raises(UsageError, match="other than the label"):
        top_down_specialization(frame, SPEC, KAnonymity(5), quasi=["y"])
    with pytest.raises(UsageError, match="from 0 to 1"):
        TCloseness(math.nan)
    people = Spec.from_dict(KEYS | {"columns": COLUMNS, "unit": {"column": "id", "max_rows": 2}})
    with pytest.raises(UsageError, match="one row a person"):
        top_down_specialization(frame, people, KAnonymity(5))
