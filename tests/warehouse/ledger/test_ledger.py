import shutil
from datetime import UTC, datetime
from fractions import Fraction

import duckdb
import pytest

from diffgen.errors import BudgetError, SpecError, UsageError
from diffgen.schema.calendar import Period, Span
from flows.run.jobs import release_job
from tests.support import COLUMNS, MONTHLY, Site, make_spec, people
from warehouse.ledger import charges, recovery
from warehouse.ledger.budgets import read_budgets

PERSON = {"column": "person", "max_rows": 2}
CHARGE = ("plan", "validate", "charge")


def spent(site, source="people"):
    with site.opened() as warehouse:
        return read_budgets(warehouse.connection)[source].spent


@pytest.mark.slow
def test_a_tenth_fits_exactly_ten_times(tmp_path):
    site = Site.create(tmp_path, cap=1)
    for _ in range(10):
        site.release(CHARGE, epsilon="0.1")
    with pytest.raises(BudgetError, match=r"asked 0\.1, left 0, shortfall 0\.1"):
        site.release(epsilon="0.1")
    assert spent(site) == 1


def test_no_budget_releases_nothing(site):
    site.sql("CREATE TABLE other AS FROM people")
    with pytest.raises(
        BudgetError, match=r"no budget: asked 1, left 0, shortfall 1.*budget set other"
    ):
        site.release(source="other")
    assert site.charges() == []
    assert not site.public_file.exists()


def test_the_budget_follows_the_source_however_spelled_or_reloaded(site):
    spellings = [
        "PEOPLE",
        "main.people",
        '"Main"."people"',
        "warehouse.main.people",
        "warehouse.people",
    ]
    for n, spelling in enumerate(spellings):
        site.release(CHARGE, name=f"n{n}", source=spelling, epsilon=2)
        site.sql("CREATE OR REPLACE TABLE People AS FROM people")
    with pytest.raises(BudgetError, match="asked 1, left 0,"):
        site.release()


def test_our_own_tables_are_no_source(site):
    with pytest.raises(UsageError, match="own schemas"):
        site.release(source="private.keys")


def test_a_shared_budget(site):
    site.sql("CREATE TABLE copy AS FROM people")
    with site.opened() as warehouse:
        charges.set_cap(warehouse, "copy", Fraction(5))
    site.release(CHARGE, name="c", source="copy", epsilon=4)
    with site.opened() as warehouse:
        charges.share(warehouse, "copy", "people")
        with pytest.raises(UsageError, match="hand spent ε back"):
            charges.set_cap(warehouse, "copy", Fraction(5))
        with pytest.raises(UsageError, match="itself"):
            charges.share(warehouse, "people", "copy")
    site.release(CHARGE, epsilon=6)
    with pytest.raises(BudgetError, match="asked 1, left 0,"):
        site.release(name="c", source="copy")


def test_the_first_charge_fixes_unit_and_name(site):
    site.release(CHARGE, unit=PERSON)
    site.release(CHARGE, unit={"column": "PERSON", "max_rows": 5})
    with pytest.raises(SpecError, match="fixed its privacy unit"):
        site.release()
    site.sql("CREATE TABLE other AS FROM people")
    with pytest.raises(SpecError, match="bound to the source people"):
        site.release(name="PEOPLE", source="other")
    with pytest.raises(SpecError, match="collide"):
        site.release(name="people_by_job", unit=PERSON)


def test_a_key_serves_what_is_stored(tmp_path):
    site = Site.create(tmp_path, cap=1)
    first = site.release(key="k")
    table = site.public("FROM released.people")
    again = site.release(key="k", source="MAIN.people", schedule="0 0 * * *")
    assert (first["charged"], again["charged"], again["version"]) == (True, False, 1)
    assert site.public("FROM released.people") == table
    for change in ({"epsilon": "0.5"}, {"specializations": 3}):
        with pytest.raises(UsageError, match="different spec"):
            site.release(key="k", **change)
    assert site.charges() == ["1"]


def test_a_retried_flow_run_is_not_charged_again(site):
    job = release_job(make_spec(method="paper"))
    assert site.run(job, flow_run_id="r")["charged"]
    assert not site.run(job, flow_run_id="r")["charged"]


def test_periods_compose_in_parallel_and_the_whole_table_adds(tmp_path):
    site = Site.create(tmp_path, cap=2)
    for month in ("2024-01", "2024-02", "2024-03"):
        site.release(CHARGE, on=month, period=MONTHLY)
    assert spent(site) == 1
    quarterly = MONTHLY | {"every": "quarter"}
    site.release(CHARGE, on="2024-Q2", period=quarterly, epsilon="1.25")
    site.release(CHARGE, on="2024-Q1", period=quarterly, epsilon="0.5")
    site.release(CHARGE, epsilon="0.5")
    assert spent(site) == 2
    with pytest.raises(BudgetError, match="2024-02: asked 1, left 0"):
        site.release(on="2024-02", period=MONTHLY)
    site.release(CHARGE, on="2024-07", period=MONTHLY, epsilon="1.5")
    for other in ({"timezone": "Asia/Tokyo"}, {"column": "age"}):
        with pytest.raises(SpecError, match="for good"):
            site.release(on="2024-08", period=MONTHLY | other)


def test_periods_add_up_for_a_person(site):
    for month in ("2024-01", "2024-02"):
        site.release(CHARGE, on=month, period=MONTHLY, unit=PERSON)
    assert spent(site) == 2


def test_a_period_holds_its_own_rows_and_analysts_get_one_view(tmp_path):
    site = Site.create(tmp_path, cap=10**6)
    for month in ("2024-02", "2024-01", "2024-02"):
        site.release(on=month, period=MONTHLY, epsilon=1000)
    true = people()["seen_on"].dt.strftime("%Y-%m").value_counts()
    expected = [{"_period": m, "n": true[m]} for m in ("2024-01", "2024-02")]
    for view, count in (("people_periods", "_noisy_count"), ("people_periods_rows", "_weight")):
        query = f"SELECT _period, sum({count}) AS n FROM released.{view} GROUP BY 1 ORDER BY 1"
        assert site.public(query) == expected


def test_a_zoned_timestamp_falls_in_its_local_period(tmp_path):
    site = Site.create(tmp_path, people(5), cap=10**6)
    site.sql("ALTER TABLE people ADD COLUMN moment TIMESTAMPTZ DEFAULT '2024-01-31 20:00:00+00'")
    period = MONTHLY | {"column": "moment", "timezone": "Asia/Tokyo"}
    site.release(on="2024-02", period=period, epsilon=1000)
    assert site.public("SELECT sum(_noisy_count) AS n FROM released.people") == [{"n": 5}]
    site.sql("UPDATE people SET moment = NULL WHERE rowid = 0")
    site.release(on="2024-02", period=period, epsilon=1000)
    assert site.public("SELECT sum(_noisy_count) AS n FROM released.people") == [{"n": 4}]


def test_the_period_comes_from_the_scheduled_time(site):
    job = release_job(make_spec(method="paper", period=MONTHLY))
    due = datetime(2024, 3, 1, tzinfo=UTC)
    assert site.run(job, scheduled_for=due, once=True)["period"] == "2024-02"
    assert not site.run(job, scheduled_for=due.replace(day=9), once=True)["charged"]
    for future in ({"period": "2999-01"}, {"scheduled_for": due.replace(year=2999)}):
        with pytest.raises(UsageError, match="not over yet"):
            site.run(job, **future)


@pytest.mark.parametrize(
    ("every", "label"),
    [
        ("day", "2024-12-31"),
        ("week", "2024-W52"),
        ("month", "2024-12"),
        ("quarter", "2024-Q4"),
        ("year", "2024"),
    ],
)
def test_the_last_complete_period(every, label):
    span = Period("d", every, "Pacific/Auckland").last_complete(
        datetime(2024, 12, 31, 12, tzinfo=UTC)
    )
    assert span.label == label
    assert Span.parse(label, every) == span
    with pytest.raises(UsageError, match="does not name"):
        Span.parse("2024-03" if every != "month" else "2024", every)


@pytest.mark.parametrize("lost", ["restored", "deleted"])
@pytest.mark.slow
def test_an_old_warehouse_hands_no_budget_back(tmp_path, lost):
    site = Site.create(tmp_path, cap=2)
    site.release()
    backup = shutil.copy(site.path, tmp_path / "backup")
    site.release(keep=["job"])
    shutil.copy(backup, site.path)
    if lost == "deleted":
        site.path.unlink()
        frame = people()  # noqa: F841 - DuckDB reads it by name.
        duckdb.connect(site.path).execute("CREATE TABLE people AS FROM frame").close()
    with pytest.raises(BudgetError, match="diffgen recover"):
        site.release()
    site.cli("budget", "set", "people", "5", code=4)
    assert "diffgen recover" in site.cli("audit", code=1)
    site.cli("recover")
    with pytest.raises(BudgetError, match="left 0"):
        site.release()
    assert site.cli("audit", "--json")["ok"]
    assert site.sql("FROM released.people_by_job") == site.public("FROM released.people_v2_by_job")
    with site.opened() as warehouse:
        assert recovery.recover(warehouse) == recovery.Recovery(0, [])


def test_removing_the_public_file_hands_no_budget_back(site):
    site.release()
    backup = shutil.copy(site.path, site.folder / "backup")
    site.release()
    shutil.copy(backup, site.path)
    site.public_file.unlink()
    with pytest.raises(BudgetError, match="diffgen recover"):
        site.release()
    shutil.rmtree(site.public_file.with_suffix(".d"))
    with pytest.raises(BudgetError, match="is missing"):
        site.release()
    site.cli("publish")
    assert site.release()["version"] == 2


def test_an_edited_ledger_spends_nothing(site):
    site.release(CHARGE, epsilon=10)
    site.sql("UPDATE audit.ledger SET epsilon_exact = '1'")
    with pytest.raises(BudgetError, match="charge 1 was edited"):
        site.release()


def test_an_outside_source_keeps_one_budget(site):
    (site.folder / "lake").mkdir()
    site.sql(f"COPY people TO '{site.folder}/lake/part.parquet'")
    for source in ("lake", "lake2"):
        site.cli("budget", "set", source, "5", "--external")
    site.release(name="a", source="lake", read={"parquet": str(site.folder / "lake")})
    with pytest.raises(SpecError, match="charged to the source lake"):
        site.release(
            name="b",
            source="lake2",
            read={"parquet": f"file://localhost{site.folder}/x/../lake/part.parquet"},
        )
    assert str(site.folder).encode() not in site.public_file.read_bytes()


def test_a_newer_format_is_refused_by_name(site):
    site.sql("UPDATE audit.format SET version = 99")
    with pytest.raises(UsageError, match="format version 99"):
        site.release(columns=COLUMNS)
