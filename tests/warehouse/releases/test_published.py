"""What analysts and auditors get."""

import csv
import subprocess
import sys
from pathlib import Path

import duckdb
import pandas as pd
import pytest
from scipy import stats

from diffgen import CutTransformer
from diffgen.errors import DiffgenError
from diffgen.measurements.noise import Noise
from diffgen.schema import limits
from tests.support import COLUMNS, Site, people
from warehouse.releases.versions import find_release
from warehouse.storage.database import open_warehouse
from warehouse.storage.public_file import open_public

pytestmark = pytest.mark.slow

CLEAR, PLAIN = 100_000, {}


@pytest.fixture
def rich_site(tmp_path):
    return Site.create(tmp_path, cap=10**6)


@pytest.mark.usefixtures("hasty_fits")
def test_the_public_file_has_released_and_audit_alone(site):
    site.sql("CREATE TABLE released.mine AS FROM people")
    site.release(method="adaptive", key="secret-key", keep=[["job", "rich"]])
    tables = site.public("SELECT table_schema AS s, table_name AS t FROM information_schema.tables")
    assert {row["s"] for row in tables} == {"released", "audit"}
    assert {row["t"] for row in tables if row["s"] == "released"} == {
        f"people{version}{suffix}"
        for version in ("", "_v1")
        for suffix in ("", "_rows", "_cut", "_counts", "_bins", "_by_job_rich", "_links")
    } | {"people_replicates", "people_v1_replicates", "people_v1_weights"}
    types = site.public("SELECT DISTINCT data_type AS t FROM information_schema.columns")
    assert not any("TIME" in row["t"] for row in types)
    raw = site.public_file.read_bytes()
    assert (b"secret-key" in raw, b"secret-key" in site.path.read_bytes()) == (False, True)
    assert str(site.folder).encode() not in raw
    assert site.public_file.stat().st_mode & 0o777 == 0o444
    assert site.path.stat().st_mode & 0o077 == 0
    assert site.public(
        "SELECT tags['storage_version'] AS v FROM duckdb_databases() WHERE path IS NOT NULL"
    )[0]["v"].startswith("v1.0.0")


def test_versions_never_change(site):
    site.release(keep=["job"])
    first = site.public("FROM released.people")
    site.release(name="People")
    assert site.public("FROM released.people_v1") == first
    assert site.public("FROM released.people") == site.public("FROM released.people_v2")
    assert not site.public("FROM information_schema.tables WHERE table_name = 'people_by_job'")
    assert site.problems() == []


def test_the_cut_joins_raw_rows_and_builds_the_transformer(rich_site):
    rich_site.release(epsilon=CLEAR)
    joined = rich_site.sql(
        """SELECT c.value, count(*) AS n FROM people p JOIN released.people_cut c
        ON c.column_name = 'gain' AND (p.gain >= c.low AND p.gain < c.high
            OR p.gain IS NULL AND c.is_missing AND c.raw_value IS NULL)
        GROUP BY 1 ORDER BY 1"""
    )
    counted = "SELECT {} AS value, sum(_noisy_count) AS n FROM released.people "
    counted += "GROUP BY 1 HAVING n > 0 ORDER BY 1"
    assert joined == rich_site.public(counted.format("gain"))
    with open_public(rich_site.public_file) as public:
        mapped = CutTransformer(public.sql("FROM released.people_cut").df()).fit_transform(people())
    ages = {row["value"]: row["n"] for row in rich_site.public(counted.format("age"))}
    assert mapped["age"].value_counts().to_dict() == ages


def test_the_margin_macro_covers_95_percent(tmp_path):
    columns = {n: {"values": list(range(size))} for n, size in (("a", 4000), ("b", 5))}
    site = Site.create(tmp_path, people(0).assign(a=0, b=0))
    site.release(columns=columns | {"rich": COLUMNS["rich"]}, keep=[["a", "b"]], specializations=0)
    sums = site.public(
        "SELECT sum(_noisy_count) AS n, released.margin('people_by_a_b', count(*)) AS margin "
        "FROM released.people_by_a_b GROUP BY a"
    )
    assert {row["margin"] for row in sums} == {Noise(4).margin(5)}

    def too_few(narrowing):
        covered = sum(abs(row["n"]) <= row["margin"] / narrowing for row in sums)
        return stats.binomtest(covered, len(sums), 0.95, alternative="less").pvalue < 1e-8

    assert not too_few(1)
    assert too_few(1.3)
    with pytest.raises(duckdb.Error, match="No table of noisy counts"):
        site.public("SELECT released.margin('absent', 1)")


@pytest.mark.usefixtures("hasty_fits")
def test_rows_take_their_types_from_the_spec_and_not_from_the_source(rich_site):
    rich_site.sql(
        "CREATE OR REPLACE TABLE people AS SELECT *, age % 2 = 0 AS flag, "
        "(age % 2)::INT AS code, '1' AS digit FROM people"
    )
    more = {
        "seen_on": {"type": "date", "min": "2024-01-01", "max": "2024-12-31"},
        "flag": {"values": ["true", "false"]},
        "code": {"values": [0, 1]},
        "digit": {"values": [1]},
    }
    rich_site.release(columns=COLUMNS | more, method="adaptive")
    types = [row["column_type"] for row in rich_site.public("DESCRIBE released.people_rows")]
    assert types == [
        "BIGINT",
        "VARCHAR",
        "DOUBLE",
        "VARCHAR",
        "DATE",
        "VARCHAR",
        "BIGINT",
        "BIGINT",
        "DOUBLE",
    ]


def test_types_that_load_inferred_are_not_published(site):
    columns = {"code": {"values": [1, 2], "missing": ["N"]}, "rich": COLUMNS["rich"]}
    for table, last in (("plain", "2"), ("marked", "N")):
        (site.folder / "t.csv").write_text(f"code,rich\n1,no\n2,no\n1,no\n{last},yes\n")
        site.cli("load", "t.csv", "--table", table)
        site.cli("budget", "set", table, "2")
        site.release(name=table, source=table, columns=columns)
    site.sql("CREATE VIEW seen AS FROM plain")
    site.cli("budget", "set", "seen", "--shares", "plain")
    site.release(name="seen", source="seen", columns=columns)
    assert site.public("DESCRIBE released.seen_rows") == site.public(
        "DESCRIBE released.marked_rows"
    )
    assert site.public("DESCRIBE released.plain_rows") == site.public(
        "DESCRIBE released.marked_rows"
    )


def test_stored_rows_are_bounded_and_export_draws_more(rich_site, monkeypatch):
    monkeypatch.setattr(limits, "STORED_ROWS", 500)
    monkeypatch.setattr(limits, "SAMPLE_ROWS", 500)
    rich_site.release(method="adaptive", epsilon=CLEAR)
    assert rich_site.public(
        "SELECT count(*) AS n, sum(_weight) AS w FROM released.people_rows"
    ) == [{"n": 3000, "w": 3000}]
    with open_public(rich_site.public_file) as public:
        assert {int(t.counts.sum()) for t in find_release(public, "people").measurements()} == {
            3000
        }
    rich_site.path.unlink()
    rich_site.cli("export", "people", "rows.parquet", "--rows", 1_000_001)
    rows = duckdb.sql(f"FROM '{rich_site.folder}/rows.parquet'").df()
    assert (len(rows), round(rows["_weight"].sum())) == (1_000_001, 3000)
    assert (rows["rich"] == "yes").mean() == pytest.approx(
        (people()["rich"] == "yes").mean(), abs=0.01
    )


def test_awkward_names_work_end_to_end_and_stay_text(tmp_path):
    values = ["x'); DROP TABLE people; --", "<script>", "=1+1", "-5", "@a"]
    names = ["capital-gain", "order", 'a"b', "Größe", "count", "=cmd"]
    frame = pd.DataFrame(dict.fromkeys(names, values * 40)).assign(rich="no")
    site = Site.create(tmp_path, frame, cap=10**6)
    columns = {name: {"values": values} for name in names} | {"rich": COLUMNS["rich"]}
    site.release(method="adaptive", columns=columns, keep=[names[2:4]], epsilon=CLEAR, name="a-b")
    assert {row['a"b'] for row in site.public('FROM released."a-b_rows"')} == set(values)
    site.cli("export", "a-b_rows", "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header[:6] == [*names[:5], "'=cmd"]
    assert {row[0] for row in rows} == {values[0], "<script>", "'=1+1", "-5", "'@a"}
    assert site.problems() == []


def test_export_refuses_by_name(site):
    assert "Nothing is published" in site.cli("export", "people", "out.csv", code=2)
    site.release()
    assert "Did you mean `people`" in site.cli("export", "peeple", "out.csv", code=2)
    assert "must end in" in site.cli("export", "people", "out.txt", code=2)
    assert "is there already" in site.cli("export", "people", "warehouse.duckdb", code=2)
    assert "no version 7" in site.cli("export", "people", "out.csv", "--version", 7, code=2)
    site.cli("export", "people", "out.csv", "--version", 1)
    assert pd.read_csv(site.folder / "out.csv")["_noisy_count"].dtype.kind == "i"


@pytest.fixture(scope="module")
def twice_released(site_after, copy_site, tmp_path_factory):
    site = copy_site(site_after(PLAIN, {"epsilon": "0.5"}), tmp_path_factory.mktemp("audited"))
    assert site.problems() == []
    return site


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ("UPDATE audit.ledger SET epsilon = 0.1 WHERE charge_id = 1", "charge 1 was edited"),
        ("UPDATE audit.ledger SET epsilon_exact = 'x'", "not a number"),
        ("DELETE FROM audit.ledger WHERE charge_id = 2", "charge 2 was removed"),
        ("UPDATE audit.ledger SET charge_id = 3 - charge_id", "charge 1 was edited"),
        ("INSERT INTO audit.ledger FROM audit.ledger LIMIT 1", "charge 1 was edited"),
        ("UPDATE audit.budgets SET epsilon_exact = '99'", "budget 1 was edited"),
        ("DELETE FROM audit.steps WHERE step = 1", "release 1 was edited"),
        ("UPDATE audit.steps SET epsilon_exact = '1'", "spend more than its charge"),
        ("DELETE FROM audit.chain WHERE position = 2", "chain is broken"),
        (
            "UPDATE released.people_v1 SET _count = _count + 1 WHERE rowid = 0",
            "people_v1 was edited",
        ),
        ("DROP TABLE released.people_v1_rows", "people_v1_rows was removed"),
        (
            "DROP TABLE released.people_v1_rows; UPDATE released.people_v1 SET _count = _count + 1",
            "people_v1 was edited",
        ),
        ("CREATE OR REPLACE VIEW released.people AS FROM released.people_v1", "does not show"),
        (
            "DELETE FROM audit.chain WHERE position > 3;"
            "DELETE FROM audit.ledger WHERE charge_id = 2;"
            "DELETE FROM audit.releases WHERE release_id = 2",
            "this warehouse lacks",
        ),
    ],
)
def test_the_audit_detects_tampering(twice_released, copy_site, tmp_path, edit, words):
    site = copy_site(twice_released, tmp_path)
    site.sql(edit)
    assert words in "; ".join(site.problems())


def test_an_edited_public_file_is_seen_and_mended(site, start_with):
    start_with(PLAIN)
    site.public_file.chmod(0o644)
    duckdb.connect(site.public_file).execute("UPDATE released.people_v1 SET _count = 1").close()
    assert "people_v1 was edited" in site.cli("audit", "--warehouse", site.public_file, code=1)
    assert "in warehouse.public.duckdb" in site.problems()[0]
    site.cli("publish")
    assert site.problems() == []


def holding(path, read_only):
    code = f"import duckdb, sys; c = duckdb.connect({str(path)!r}, {read_only}); "
    code += "" if read_only else "c.execute('CREATE TABLE mine (x INT)'); "
    holder = subprocess.Popen(
        [sys.executable, "-c", code + "print(flush=True); sys.stdin.read()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    assert holder.stdout.readline()
    return holder


@pytest.mark.parametrize("read_only", [True, False])
def test_an_analyst_blocks_nobody(site, start_with, read_only):
    start_with(PLAIN)
    site.public_file.chmod(0o644)
    with holding(site.public_file, read_only):
        site.release()
        assert len(site.public("FROM audit.releases")) == 2
    assert site.problems() == []


def test_whoever_holds_the_warehouse_is_named(site, monkeypatch):
    monkeypatch.setenv("DIFFGEN_WAIT", "0")
    with holding(site.path, True) as holder, pytest.raises(DiffgenError, match=f"PID {holder.pid}"):
        site.release()
    with site.opened():
        assert "raise DIFFGEN_WAIT" in site.cli("budget", "show", code=1)


def test_publishing_without_symlinks(site, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(Path, "symlink_to", refuse)
    site.release()
    site.release()
    assert not site.public_file.is_symlink()
    assert site.problems() == []


def test_a_stewards_own_file(tmp_path):
    path = tmp_path / "private.duckdb"
    duckdb.connect(path).execute(
        "CREATE SCHEMA audit; CREATE TABLE private.audit.notes AS SELECT 1 AS x"
    ).close()
    with open_warehouse(path) as warehouse:
        assert warehouse.rows("FROM audit.notes") == [{"x": 1}]
        assert warehouse.rows("FROM private.keys") == []
    assert not (tmp_path / "private.duckdb.scratch").exists()
