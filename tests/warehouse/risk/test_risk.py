import json
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from benchmarks.risk_peer import made_up
from diffgen import Spec
from diffgen.anonymity.disclosure import max_disclosure
from diffgen.errors import DataError, UsageError
from flows.cli.risk import risk as command
from flows.run.jobs import release_job
from flows.run.session import Attempt, open_session
from tests.support import run_stages
from warehouse.ledger import charges
from warehouse.risk import Question, assess
from warehouse.storage.database import open_warehouse

VISITS = """CREATE TABLE visits AS FROM (VALUES
    (1, '021', 'f', 'flu'), (1, '021', 'f', 'flu'), (1, '021', 'f', 'cold'),
    (2, '021', 'm', 'flu'), (3, '021', 'm', NULL),
    (4, NULL, 'm', 'flu'), (5, NULL, 'm', 'cold'), (NULL, NULL, 'm', 'cold'),
    (1, '100', 'f', 'flu')
) v(who, "zip, ""3"" digits", s, q0)"""
ZIP = 'zip, "3" digits'


@pytest.fixture
def warehouse(tmp_path):
    with open_warehouse(tmp_path / "w.duckdb", create=True) as warehouse:
        warehouse.connection.execute(VISITS)
        yield warehouse


def test_rows_are_grouped_with_null_as_a_value(warehouse):
    risk = assess(warehouse, Question("Visits", (ZIP.upper(), "s"), "q0"))
    assert (risk.total, risk.groups, risk.unique, risk.k, risk.l) == (9, 4, 1, 1, 1)
    assert risk.unique_share == 1 / 9
    assert [(g.values, g.size, g.sensitive_values) for g in risk.worst_groups] == [
        ({ZIP: "100", "s": "f"}, 1, 1),
        ({ZIP: "021", "s": "m"}, 2, 2),
        ({ZIP: "021", "s": "f"}, 3, 2),
        ({ZIP: None, "s": "m"}, 3, 2),
    ]
    assert [(c.columns, c.unique) for c in risk.combinations] == [
        ([ZIP], 1),
        ([ZIP, "s"], 1),
        (["s"], 0),
    ]


def test_a_person_with_many_rows_is_no_crowd(warehouse):
    assert assess(warehouse, Question("visits", ("s",))).k == 4
    risk = assess(warehouse, Question("visits", (ZIP, "s"), "q0", person="who"))
    assert (risk.total, risk.unique, risk.k) == (6, 1, 1)
    assert [group.size for group in risk.worst_groups] == [1, 1, 2, 3]
    risk = assess(warehouse, Question("visits", ("s",), "q0", person="who"))
    assert (risk.k, risk.alpha, risk.ck_safety[0].disclosure) == (1, 1, 1)


@pytest.mark.parametrize(
    ("seed", "sensitive", "pycanon"),
    [
        (0, "number", (17, 5, 4, 0.444444, 0.26098)),
        (0, "word", (17, 5, 4, 0.444444, 0.514118)),
        (1, "number", (17, 5, 4, 0.411765, 0.296128)),
        (1, "word", (17, 5, 4, 0.411765, 0.602963)),
    ],
)
def test_measures_are_pycanons(warehouse, seed, sensitive, pycanon):
    """The expected figures are pycanon 1.3.6's, as `python -m benchmarks.risk_peer` prints them."""
    warehouse.connection.from_df(made_up(seed)).create("t")
    risk = assess(warehouse, Question("t", ("a", "b"), sensitive))
    ours = risk.k, risk.l, int(risk.entropy_l), risk.alpha, risk.t
    assert ours == pytest.approx(pycanon, abs=1e-6)


@pytest.mark.parametrize(("values", "groups"), [(1, 3), (2, 40), (9, 1), (12, 6), (80, 25)])
def test_measures_follow_their_definitions(warehouse, values, groups):
    random = np.random.default_rng(values)
    frame = pd.DataFrame(
        {"a": random.integers(0, groups, 300), "v": random.integers(0, values, 300)}
    )
    warehouse.connection.from_df(frame).project("a, nullif(v, 11) AS v").create("t")
    risk = assess(warehouse, Question("t", ("a",), "v", implications=3))
    counts = pd.crosstab(frame.a, frame.v.replace(11, 999)).to_numpy()
    shares = counts / counts.sum(axis=1, keepdims=True)
    moved = np.abs((shares - counts.sum(axis=0) / 300).cumsum(axis=1)).sum(axis=1)
    assert risk.t == pytest.approx(moved.max() / max(1, counts.shape[1] - 1), abs=1e-9)
    assert risk.entropy_l == pytest.approx((shares**-shares).prod(axis=1).min())
    commonest = -np.sort(-np.pad(counts, ((0, 0), (0, 3))), axis=1)
    assert [safety.disclosure for safety in risk.ck_safety] == pytest.approx(
        [max_disclosure(counts.sum(axis=1), commonest, k) for k in range(4)]
    )


def test_nothing_is_left_behind(warehouse):
    def contents():
        tables = warehouse.rows("SELECT schema_name, table_name FROM duckdb_tables() ORDER BY ALL")
        names = [".".join(table.values()) for table in tables]
        return {name: warehouse.rows(f"FROM {name}") for name in names}

    before = contents()
    assess(warehouse, Question("visits", ("s",), "q0"))
    assert contents() == before
    assert not list(warehouse.path.parent.glob("*public*"))


@pytest.mark.parametrize(
    ("question", "words"),
    [
        (Question("visit", ("s",)), "Did you mean `visits`"),
        (Question("visits", ("whom",)), "Did you mean `who`"),
        (Question("visits", ()), "Name the columns"),
        (Question("visits", ("s",), "S"), "both sensitive and in --quasi"),
        (Question("visits", ("s",), implications=11), "from 0 to 10"),
    ],
)
def test_bad_questions_are_refused(warehouse, question, words):
    with pytest.raises(UsageError, match=words):
        assess(warehouse, question)


def test_unreadable_and_empty_tables_are_refused_without_their_values(warehouse):
    warehouse.connection.execute("CREATE VIEW broken AS SELECT q0::INT AS a FROM visits")
    warehouse.connection.execute("CREATE TABLE nobody (a INT)")
    with pytest.raises(DataError, match="could not be read") as caught:
        assess(warehouse, Question("broken", ("a",)))
    assert "flu" in caught.value.details
    assert "flu" not in str(caught.value)
    with pytest.raises(DataError, match="no rows"):
        assess(warehouse, Question("nobody", ("a",)))


def test_the_command_prints_for_people_and_programs(tmp_path):
    with open_warehouse(tmp_path / "w.duckdb", create=True) as warehouse:
        warehouse.connection.execute(VISITS)
    words = ["visits", "--quasi", '"zip, ""3"" digits", s', "--warehouse", str(warehouse.path)]

    def run(*more):
        return CliRunner().invoke(command, [*words, *more], catch_exceptions=False).stdout

    found = json.loads(run("--sensitive", "q0", "--json"))
    assert (found["k"], found["l"], found["unique_share"]) == (1, 1, 1 / 9)
    assert "not differentially private" in found["notice"]
    text = run("--sensitive", "q0")
    assert text.startswith("For the steward's eyes only")
    assert "1 of the 9 rows in visits (11.1%)" in text
    assert "t-closeness" in text
    assert "t-closeness" not in run()


def test_a_releases_cut_merges_groups(tmp_path):
    """At this ε the one specialization is all but surely age at 40, which decides the label."""
    path = tmp_path / "w.duckdb"
    with open_warehouse(path, create=True) as warehouse:
        warehouse.connection.execute(
            "CREATE TABLE t AS SELECT i AS id, i % 100 AS Age, ['a', 'b'][i // 100 + 1] AS job, "
            "if(Age < 40, 'no', 'yes') AS y FROM range(200) r(i)"
        )
        charges.set_cap(warehouse, "t", Fraction(1000))
    columns = {
        "age": {"type": "integer", "min": 0, "max": 99},
        "job": {"values": ["a", "b"]},
        "y": {"values": ["no", "yes"]},
    }
    keys = {"name": "r", "source": "t", "epsilon": 1000, "unit": "row", "label": "y"}
    spec = Spec.from_dict(keys | {"method": "paper", "specializations": 1, "columns": columns})
    with open_session(release_job(spec), path, None, None, Attempt()) as session:
        run_stages(session)
    with open_warehouse(path) as warehouse:
        assert assess(warehouse, Question("t", ("age", "job"))).unique_share == 1
        risk = assess(warehouse, Question("t", ("age", "job"), "y", release="r"))
        assert (risk.k, risk.l, risk.unique_share) == (80, 1, 0)
        assert risk.worst_groups[0].values == {"Age": "[0, 40)", "job": "Any"}
        with pytest.raises(UsageError, match="does not publish 'id'"):
            assess(warehouse, Question("t", ("id",), release="r"))
        with pytest.raises(UsageError, match="no release named"):
            assess(warehouse, Question("t", ("age",), release="other"))
