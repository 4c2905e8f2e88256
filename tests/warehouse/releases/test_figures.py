"""Rules, totals and verdicts, from the source to the public file."""

from dataclasses import replace

import duckdb
import pytest

from diffgen import anonymize
from diffgen.errors import DataError, DiffgenError, SpecError, UsageError
from diffgen.schema import limits
from diffgen.synthesis import chunking
from expectations.output import check_output
from flows import steward
from flows.run.callbacks import using_callbacks
from flows.run.jobs import query_job, release_job
from tests.ruled import COLUMNS, DAYS, breaking, spec_of, table
from tests.support import Site, make_spec
from warehouse.releases.output import of_release

ORDERED = {"check": "end >= start", "otherwise": "drop"}
PAPER = {"method": "paper", "label": "y"}
MONTHLY = {"column": "start", "every": "month", "dates_never_change": True}


@pytest.fixture
def ruled(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Site.create(tmp_path, table(3000), cap=10**5)


def test_a_broken_rule_stops_the_run_before_the_charge(ruled):
    with pytest.raises(DataError, match="`end >= start`") as refusal:
        ruled.run(release_job(spec_of(rules=["band >= 0", "end >= start"])))
    rows = breaking(table(3000), '"end" >= start').sum()
    assert refusal.value.details == f"  `end >= start`: {rows} rows"
    assert str(rows) not in str(refusal.value)
    assert ruled.charges() == []
    assert steward.check(spec_of(rules=[ORDERED])).notes == [
        f"`end >= start`: {rows} rows broke it, and were dropped."
    ]


def test_the_output_check_stops_a_row_that_breaks_a_rule():
    spec = spec_of(rules=[ORDERED], epsilon=1000, **PAPER)
    output = of_release(anonymize(table(), spec))
    cut, rows, *rest = output.tables
    assert check_output(spec.name, spec.schema, output, spec.epsilon, spec.delta)
    spoiled = rows.frame.assign(start=rows.frame["end"].max())
    with pytest.raises(DiffgenError, match="no row breaks a rule"):
        check_output(
            spec.name,
            spec.schema,
            replace(output, tables=[cut, replace(rows, more=[spoiled]), *rest]),
            spec.epsilon,
            spec.delta,
        )


@pytest.mark.slow
def test_totals_and_links_are_published_and_exports_keep_to_them(ruled):
    totals = [{"of": "cost", "by": ["from", "y"]}, "age"]
    columns = {name: COLUMNS[name] for name in ("cost", "age", "from", "y", "end")}
    columns |= {"start": DAYS | {"calendar": ["month"]}}
    ruled.run(release_job(spec_of(columns, rules=[ORDERED], totals=totals, epsilon=10_000)))
    kept = '(FROM people WHERE ("end" >= start) IS NOT FALSE)'
    true = ruled.sql(
        f'SELECT sum(cost) AS s, count(cost) AS n FROM {kept} GROUP BY "from", y ORDER BY "from", y'
    )
    found = ruled.public("FROM released.people_sum_cost_by_from_y ORDER BY ALL")
    assert [row["_noisy_count"] for row in found] == [row["n"] for row in true]
    assert [row["_noisy_sum"] for row in found] == pytest.approx([r["s"] for r in true], rel=0.01)
    assert len(ruled.public("FROM released.people_sum_age")) == 1
    assert len(ruled.public("SELECT DISTINCT column_a, column_b FROM released.people_links")) == 15
    assert ruled.public("FROM released.people_counts WHERE \"end - start\" = '3'")
    assert ruled.problems() == []

    ruled.path.unlink()
    steward.export("people", "rows.parquet", rows=20_000)
    rows = duckdb.sql("FROM 'rows.parquet'").df()
    assert not breaking(rows, '"end" >= start').any()
    sums = (rows.cost * rows["_weight"]).groupby([rows["from"], rows.y]).sum()
    assert sums.tolist() == pytest.approx([row["s"] for row in true], rel=0.02)


@pytest.mark.parametrize("keys", [{}, PAPER])
@pytest.mark.usefixtures("hasty_fits")
def test_a_periods_rows_are_dated_inside_it(ruled, keys):
    spec = spec_of(period=MONTHLY | {"since": "2024-02-05"}, rules=[ORDERED], epsilon=100, **keys)
    ruled.run(release_job(spec), period="2024-02")
    steward.export("people", "rows.parquet", rows=5000)
    for rows in ("released.people_rows", "'rows.parquet'"):
        with duckdb.connect(ruled.public_file, read_only=True) as public:
            ((first, last),) = public.sql(f"SELECT min(start), max(start) FROM {rows}").fetchall()
        assert "2024-02-05" <= str(first) < str(last) <= "2024-02-29"
    with pytest.raises(SpecError, match="no row in 2024-04"):
        ruled.run(release_job(spec), period="2024-04")
    assert ruled.charges() == ["5", "95"]


def test_a_query_for_a_sum(site):
    spec = make_spec(epsilon=1)
    first = site.run(query_job(spec, "job", ["age>=40"], "gain"))
    assert first["request"].startswith("sum of gain by job where age")
    assert len(site.public("SELECT job, _noisy_sum, _mean FROM released.people_query")) == 4
    assert not site.run(query_job(spec, "job", ["age>=40"], "gain"))["charged"]
    assert site.run(query_job(spec, "job", ["age>=40"]))["charged"]
    assert site.run(query_job(spec, sum="age"))["charged"]
    assert len(site.public("FROM released.people_query")) == 1
    with pytest.raises(UsageError, match="--by, or a number to --sum"):
        query_job(spec)
    assert (site.charges(), site.problems()) == (["1"] * 3, [])


@pytest.mark.parametrize("order", [1, -1])
def test_a_release_keeps_a_name_that_ends_like_a_new_table(site, order):
    specs = [{"totals": ["gain"]}, {"name": "people_links"}, {"name": "people_sum_gain"}]
    for keys in specs[::order]:
        site.release(**keys)
    for name in ("people_links", "people_sum_gain"):
        assert site.public(f"FROM released.{name}") == site.public(f"FROM released.{name}_v1")
    assert "verdict" in site.public("FROM released.people_v1_links")[0]
    assert site.problems() == []


def test_rows_are_stored_at_full_size_up_to_the_limit_and_then_it_is_said(ruled, monkeypatch):
    monkeypatch.setattr(chunking, "VALUES_A_CHUNK", 9 * 700)
    monkeypatch.setattr(limits, "SAMPLE_ROWS", 500)
    for limit, stored in ((3000, 3000), (2999, 500)):
        monkeypatch.setattr(limits, "STORED_ROWS", limit)
        advice = ruled.run(release_job(spec_of(epsilon=10_000, **PAPER)))["advice"]
        found = ruled.public("SELECT count(*) AS n, sum(_weight) AS w FROM released.people_rows")
        assert found == [{"n": 3000, "w": 3000}]
        with using_callbacks(on_message=(said := []).append):
            assert (steward.export("people_rows", "rows.csv"), said) == (3000, [])
        for words in ("".join(advice), steward.report("people").read_text()):
            assert ("repeat a sample 6 times" in words) == (stored == 500)
    assert ruled.problems() == []


@pytest.mark.parametrize("names", [("cost",), ("cost", "start", "end", "y")])
def test_a_release_of_no_rows_has_a_report_and_an_export(tmp_path, monkeypatch, names):
    monkeypatch.chdir(tmp_path)
    site = Site.create(tmp_path, table().iloc[:0].assign(y=0), cap=10**6)
    columns = {name: (COLUMNS | {"y": {"values": [0, 1]}})[name] for name in names}
    rules = [ORDERED] if names[1:] else []
    site.run(release_job(spec_of(columns, rules=rules, totals=["cost"], epsilon=10**6)))
    assert site.public("FROM released.people_rows") == []
    assert "too few" in steward.report("people").read_text()
    assert steward.export("people", "rows.csv", rows=20) == 20
