"""Past a limit only a sample is stored, and plain SQL still answers for the whole source."""

import json

import duckdb
import numpy as np
import pandas as pd
import pytest

from diffgen import Release, Spec, anonymize
from diffgen.errors import UsageError
from diffgen.schema import limits
from diffgen.synthesis.chunks import StoredChunk
from flows import steward
from flows.run.jobs import release_job
from tests.stays import stays, stays_document
from tests.support import MONTHLY, Site, make_spec, people
from warehouse.storage import packing, repetition

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("hasty_fits")]

EXACT = 10**6
SIZE = "SELECT count(*) AS n, sum(_weight) AS w FROM released."


@pytest.fixture(autouse=True)
def _small_limits(monkeypatch, tmp_path):
    """3,000 rows are 7 copies of 428, and 4 more."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(limits, "STORED_ROWS", 450)
    monkeypatch.setattr(limits, "SAMPLE_ROWS", 450)


@pytest.fixture(scope="module")
def site_template(tmp_path_factory):
    return Site.create(tmp_path_factory.mktemp("site"), cap=10**8)


def test_plain_sql_and_weighted_sql_agree_under_every_name(site):
    advice = "".join(site.release(epsilon=EXACT)["advice"])
    assert "a sample 7 times" in advice
    assert "released.people_v1_sample" in advice
    for ask in (site.public, site.sql):
        assert ask(f"{SIZE}people_v1_sample") == [{"n": 432, "w": 3000}]
        ages = "SELECT job, sum(age{}) AS s FROM released.{} GROUP BY 1 ORDER BY 1"
        stored = ask(ages.format(" * _weight", "people_v1_sample"))
        for name in ("people_rows", "people_v1_rows"):
            assert ask(SIZE + name) == [{"n": 3000, "w": 3000}]
            assert ask(ages.format("", name)) == ask(ages.format(" * _weight", name)) == stored
            first = ask(f"SELECT * EXCLUDE (_weight) FROM released.{name} LIMIT 432")
            assert first == ask("SELECT * EXCLUDE (_weight) FROM released.people_v1_sample")
    assert site.problems() == []
    assert steward.evaluate("people")["rows"] == {"real": 3000, "released": 3000}
    assert "a sample 7 times" in steward.report("people").read_text()
    for file in ("rows.csv", "rows.parquet"):
        assert steward.export("people_rows", file, version=1) == 3000
    package = json.loads(steward.export_all("people", "all")[-1].read_text())
    assert [r["rows"] for r in package["resources"] if r["name"] == "people_rows"] == [3000]


@pytest.mark.parametrize("is_stacked", [True, False])
def test_repeated_people_are_whole_and_in_order_and_have_ids_of_their_own(
    tmp_path, monkeypatch, is_stacked
):
    monkeypatch.setattr(repetition, "STACKED_COPIES", 64 if is_stacked else 1)
    source = stays(1000)
    (tmp_path / "stays").mkdir()
    site = Site.create(tmp_path / "stays", source, cap=10**8)
    site.run(release_job(Spec.from_dict(stays_document(epsilon=EXACT))))
    rows, sample = (
        pd.DataFrame(site.public(f"FROM released.stays_{n}")) for n in ("rows", "v1_sample")
    )
    assert len(rows) == sample["_weight"].sum() == pytest.approx(len(source), rel=0.01)
    assert rows.stay.is_unique
    assert rows.stay.is_monotonic_increasing == rows.patient.is_monotonic_increasing == is_stacked
    assert (np.diff(rows.stay)[np.diff(rows.patient) == 0] > 0).all()
    assert np.count_nonzero(np.diff(rows.patient)) == rows.patient.nunique() - 1
    assert (sample.groupby("patient")["_weight"].nunique() == 1).all()

    def histories(frame):
        values = frame.drop(columns=["stay", "patient", "_weight"]).apply(tuple, axis=1)
        return values.groupby(frame.patient).agg(tuple)

    weights = sample.groupby("patient")["_weight"].first().astype(int)
    assert sorted(histories(rows)) == sorted(histories(sample).repeat(weights))
    steward.export("stays_rows", "rows.parquet", warehouse=site.path)
    assert duckdb.sql("FROM 'rows.parquet'").df().stay.tolist() == rows.stay.tolist()
    assert site.problems() == []


@pytest.mark.parametrize(("unit", "other"), [("Patient", "ward"), ("patient", "Diffgen_Row")])
def test_people_stay_together_whatever_the_columns_are_named(unit, other):
    spec = {
        "unit": {"column": unit},
        "order_by": other,
        "columns": {"patient": {"type": "key"}, other: {"type": "integer"}},
    }
    entry = {"release_id": 1, "name": "t", "version": 1, "suffix": "_sample"}
    with duckdb.connect() as connection:
        connection.execute("CREATE SCHEMA audit; CREATE SCHEMA released")
        connection.execute(
            "CREATE TABLE audit.releases AS SELECT 1 AS release_id, ? AS spec", [json.dumps(spec)]
        )
        connection.execute(
            f"CREATE TABLE released.t_v1_sample AS SELECT range // 3 AS patient, "
            f"range % 3 AS {other}, 70::DOUBLE AS _weight FROM range(6)"
        )
        rows = connection.execute(repetition.view_query(connection, entry)).fetchall()
    assert [row[1] for row in rows] == [0, 1, 2] * 140
    assert sorted(row[0] for row in rows[::3]) == list(range(140))
    assert all(row[0] == rows[k - k % 3][0] for k, row in enumerate(rows))


def test_a_view_with_ids_is_as_short_for_any_number_of_copies(site, monkeypatch):
    monkeypatch.setattr(limits, "SAMPLE_ROWS", 6)
    site.release(epsilon=EXACT, columns={"n": {"type": "key"}, "rich": {"values": ["no", "yes"]}})
    (view,) = site.public("SELECT sql FROM duckdb_views() WHERE view_name = 'people_v1_rows'")
    assert view["sql"].count("UNION") == 1
    ids = "SELECT count(*) AS n, count(DISTINCT n) AS ids FROM released.people_rows"
    assert (site.public(ids), site.problems()) == ([{"n": 3000, "ids": 3000}], [])


def test_periods_mix_samples_with_packs_through_every_decision(site, monkeypatch):
    monkeypatch.setattr(packing, "PLAIN_VERSIONS", 0)
    days = people().seen_on.dt.month.value_counts()
    keys = {"epsilon": EXACT, "period": MONTHLY, "min_rows": 0}
    keys["columns"] = {"n": {"type": "key"}, "rich": {"values": ["no", "yes"]}}

    def shown():
        query = "SELECT count(*) AS n, count(DISTINCT n) AS ids FROM released.people_periods_rows"
        (found,) = site.public(query)
        assert (found["ids"], site.problems()) == (found["n"], [])
        return found["n"]

    site.release(on="2024-01", **keys)
    site.release(on="2024-02", approval="required", **keys)
    assert (shown(), b"people_v2_sample" in site.public_file.read_bytes()) == (days[1], False)
    assert "repeat a sample" in steward.report("people", version=2).read_text()
    steward.approve("people", by="The officer")
    monkeypatch.setattr(limits, "STORED_ROWS", 3000)
    site.release(on="2024-03", **keys)
    assert shown() == days[1] + days[2] + days[3]
    steward.withdraw("people", version=1, by="The officer")
    assert shown() == days[2] + days[3]
    assert b"people_v1_sample" not in site.public_file.read_bytes()
    with pytest.raises(UsageError, match="withdrawn"):
        steward.export("people_v1_sample", "rows.csv")


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        ("UPDATE released.people_v1_sample SET _weight = 8", "edited"),
        ("DROP TABLE released.people_v1_sample", "removed"),
        ("DROP VIEW released.people_v1_rows", "removed"),
        (
            "CREATE OR REPLACE VIEW released.people_v1_rows AS FROM released.people_v1_sample",
            "edited",
        ),
    ],
)
def test_damage_to_a_sample_or_its_view_is_found_and_mended(site, damage, said):
    site.release(epsilon=EXACT)
    rows = site.sql("FROM released.people_rows")
    site.sql(damage)
    assert f"released.people_v1_rows was {said}" in site.problems()
    steward.recover()
    assert (site.sql("FROM released.people_rows"), site.problems()) == (rows, [])
    assert site.sql(f"{SIZE}people_v1_sample") == [{"n": 432, "w": 3000}]


def test_a_sample_that_format_2_packed_is_repeated_too(site, monkeypatch):
    def as_format_2(release):
        rows = release.rows(200).assign(_weight=release.total / 200)
        yield [StoredChunk(rows, np.zeros((200, 0), np.uint32))]

    monkeypatch.setattr(packing, "PLAIN_VERSIONS", 0)
    monkeypatch.setattr(Release, "stored_chunks", as_format_2)
    monkeypatch.setattr(Release, "copies", 1)
    days = people().seen_on.dt.month.value_counts()
    for month in ("2024-01", "2024-02"):
        site.release(epsilon=EXACT, period=MONTHLY, on=month, replicates=0)
    for name, size in (("people_rows", days[2]), ("people_periods_rows", days[1] + days[2])):
        assert site.public(SIZE + name) == [{"n": size, "w": size}]
    assert site.public(f"{SIZE}people_v2_rows") == [{"n": 200, "w": pytest.approx(days[2])}]
    assert site.problems() == []


def test_the_samples_of_format_2_open_whole_and_only_their_views_change(tmp_path):
    """That diffgen wrote two months with its limits at 200 rows, and a release at ε=0.000001."""
    (tmp_path / "old").mkdir()
    old = Site.of_format(tmp_path / "old", 2, "samples")
    days, at = people().seen_on.dt.month.value_counts(), {"warehouse": old.path}
    kept = [f"FROM released.{name}_rows" for name in ("people_v1", "people_v2", "noise")]
    before = list(map(old.public, kept))
    assert steward.export("people_rows", "rows.csv", **at) == days[2]
    assert steward.audit(warehouse=old.public_file).problems == []
    steward.publish(**at)
    for ask in (old.public, old.sql):
        assert ask(f"{SIZE}people_rows") == [{"n": days[2], "w": days[2]}]
        assert ask(f"{SIZE}people_periods_rows")[0]["n"] == days[1] + days[2]
        assert list(map(ask, kept)) == before
    assert old.problems() == []


def test_rows_in_python_are_as_many_as_the_source_has():
    rows = anonymize(people(), make_spec(method="paper", epsilon=EXACT)).rows()
    assert (len(rows), "_weight" in rows) == (3000, False)
