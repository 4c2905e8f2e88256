"""A budget, its keys and its stored answers follow a Postgres table, and no other."""

import subprocess
from fractions import Fraction
from itertools import count

import pytest

from diffgen.errors import SpecError, UsageError
from flows import steward
from flows.run.jobs import query_job
from tests import postgres
from tests.support import STAGES, Site, make_spec
from warehouse.ledger import charges
from warehouse.storage.formats.locations_2 import record_addresses

pytestmark = pytest.mark.slow

VISITS = "CREATE SCHEMA care; CREATE TABLE care.visits AS SELECT true AS ok"
NUMBERS = count()


class Clinic:
    """A warehouse with two budgets, and the questions that show what it takes a table for."""

    def __init__(self, folder, monkeypatch):
        folder.mkdir(exist_ok=True)
        self.site, self.point = Site(folder), monkeypatch.setenv
        with self.site.opened() as warehouse:
            for source in ("first", "second"):
                charges.set_cap(warehouse, source, Fraction(100))

    def ask(self, table="care.visits", source="first", variable="CLINIC", key=None):
        """Whether the query was charged, and not answered from what is stored."""
        return self.site.run(self._query(table, source, variable), key=key)["charged"]

    def pay(self, table, source="first"):
        """Go as far as the charge, for a query whose answer is never asked for again."""
        self.site.run(self._query(table, source, "CLINIC"), STAGES[:3])

    def _query(self, table, source, variable):
        spec = make_spec(
            name=source,
            source=source,
            label="ok",
            columns={"ok": {"values": ["false", "true"]}},
            read={"postgres": variable, "table": table},
        )
        return query_job(spec, "ok", [])

    def assert_follows(self, table="care.visits"):
        assert not self.ask(table, key="k")
        with pytest.raises(SpecError, match="charged to the source first"):
            self.ask(table, "second")

    def assert_differs(self, table="care.visits", variable="CLINIC"):
        with pytest.raises(UsageError, match="key was used"):
            self.ask(table, variable=variable, key="k")
        assert self.ask(table, "second", variable)

    def record_as_format_2(self):
        """Write each charge's locations as format 2 did, and migrate those."""
        with self.site.opened() as warehouse:
            run, known = warehouse.connection.execute, set()
            for row in warehouse.rows("FROM private.postgres_tables ORDER BY rowid"):
                start = "postgres:{cluster}/{database_name}/".format(**row)
                name = start + "{schema_name}/{table_name}/".format(**row)
                for place in (f"{start}/{row['table_oid']}/", name):
                    if (entry := (place, row["source"])) not in known:
                        known.add(entry)
                        run("INSERT INTO private.locations VALUES (?, ?)", entry)
                update = "UPDATE private.readings SET location = ? WHERE charge_id = ?"
                run(update, [name, row["charge_id"]])
            run("DELETE FROM private.postgres_tables")
            record_addresses(warehouse.connection)


@pytest.fixture(scope="module")
def server():
    with postgres.running() as running:
        yield running


@pytest.fixture
def database(server, monkeypatch):
    name = f"clinic{next(NUMBERS)}"
    server.sql(f"CREATE DATABASE {name}")
    server.sql(VISITS, name)
    monkeypatch.setenv("CLINIC", server.url_of(name))
    return name


@pytest.fixture
def clinic(tmp_path, monkeypatch):
    return Clinic(tmp_path, monkeypatch)


def charged_in_each_format(folder, monkeypatch):
    clinics = [Clinic(folder / name, monkeypatch) for name in ("now", "format2")]
    assert all(clinic.ask(key="k") for clinic in clinics)
    clinics[1].record_as_format_2()
    return clinics


def test_renamings_are_followed_and_a_namesake_is_not(server, database, tmp_path, monkeypatch):
    clinics = charged_in_each_format(tmp_path, monkeypatch)
    server.sql(f"CREATE DATABASE twin TEMPLATE {database}")
    monkeypatch.setenv("TWIN", server.url_of("twin"))
    for clinic in clinics:
        clinic.assert_differs(variable="TWIN")
    server.sql(f"ALTER DATABASE {database} RENAME TO renamed")
    monkeypatch.setenv("CLINIC", server.url_of("renamed"))
    for change, table in (
        ("", "care.visits"),
        ("ALTER SCHEMA care RENAME TO cure", "cure.visits"),
        ("ALTER TABLE cure.visits RENAME TO stays", "cure.stays"),
    ):
        server.sql(change, "renamed")
        for clinic in clinics:
            clinic.assert_follows(table)


def test_a_sources_two_tables_keep_their_own_answers_in_format_2(server, database, clinic):
    server.sql("CREATE TABLE other AS TABLE care.visits", database)
    assert [clinic.ask(key="k"), clinic.ask("other")] == [True, True]
    clinic.record_as_format_2()
    server.sql("ALTER TABLE care.visits RENAME TO stays; ALTER TABLE other RENAME TO b", database)
    assert [clinic.ask("care.stays", key="k"), clinic.ask("b")] == [False, False]
    with pytest.raises(UsageError, match="key was used"):
        clinic.ask("b", key="k")


def test_a_key_is_served_when_the_rows_can_no_longer_be_read(server, database, clinic):
    clinic.ask(key="k")
    server.sql("ALTER TABLE care.visits ENABLE ROW LEVEL SECURITY", database)
    assert not clinic.ask(key="k")


def test_an_upgrade_is_followed(tmp_path, monkeypatch):
    with postgres.running() as own:
        own.sql(f"{VISITS}; CREATE TABLE other AS TABLE care.visits")
        monkeypatch.setenv("CLINIC", own.url)
        clinics = charged_in_each_format(tmp_path, monkeypatch)
        identifier = "SELECT system_identifier FROM pg_control_system()"
        before = own.sql(identifier)
        own.upgrade()
        assert own.sql(identifier) != before
        for clinic in clinics:
            clinic.assert_follows()
        own.sql("ALTER TABLE care.visits RENAME TO stays")
        for clinic in clinics:
            clinic.assert_follows("care.stays")
            clinic.assert_differs("other")


def test_a_restored_dump_is_followed_and_a_second_server_is_not(
    server, database, tmp_path, monkeypatch
):
    now, old = charged_in_each_format(tmp_path, monkeypatch)
    dump = subprocess.check_output([*server.client("pg_dump", database), "--create"], text=True)
    with postgres.running() as new:
        new.sql(dump)
        monkeypatch.setenv("CLINIC", new.url_of(database))
        now.assert_follows()
        old.assert_follows()
        monkeypatch.setenv("BRANCH", new.url_of(database))
        now.assert_differs(variable="BRANCH")
        steward.separate_budget("second", "first", warehouse=old.site.path)
        assert old.ask(source="second")


RELATIONS = """
    CREATE VIEW v AS TABLE care.visits; CREATE VIEW vv AS TABLE v;
    CREATE VIEW w AS SELECT true AS ok WHERE EXISTS (TABLE care.visits);
    CREATE MATERIALIZED VIEW m AS TABLE v;
    CREATE FUNCTION f() RETURNS TABLE (ok boolean) LANGUAGE plpgsql
        AS 'BEGIN RETURN QUERY SELECT * FROM care.Visits; END';
    CREATE VIEW called AS SELECT * FROM f();
    CREATE TABLE parts (ok boolean) PARTITION BY LIST (ok);
    CREATE TABLE yes PARTITION OF parts FOR VALUES IN (true);
    CREATE TABLE no PARTITION OF parts FOR VALUES IN (false);
    CREATE VIEW of_parts AS TABLE parts;
    CREATE VIEW of_yes AS TABLE yes;
    CREATE VIEW joined AS TABLE parts UNION ALL TABLE care.visits;
"""


@pytest.fixture(scope="module")
def related(server):
    server.sql(f"{VISITS}; {RELATIONS}")
    return server


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("care.visits", "vv"),
        ("vv", "care.visits"),
        ("v", "w"),
        ("m", "called"),
        ("parts", "yes"),
        ("yes", "of_parts"),
        ("of_yes", "parts"),
    ],
)
def test_rows_in_common_are_refused_until_shared(related, clinic, first, second):
    clinic.point("CLINIC", related.url)
    clinic.pay(first)
    with pytest.raises(SpecError, match="set second --external --shares first"):
        clinic.ask(second, "second")
    assert clinic.site.charges() == ["1"]
    steward.share_budget("second", "first", warehouse=clinic.site.path)
    clinic.pay(second, "second")
    assert clinic.site.charges() == ["1", "1"]


@pytest.mark.parametrize(("first", "second"), [("yes", "no"), ("care.visits", "parts")])
def test_tables_that_only_meet_in_a_third_stay_apart(related, clinic, first, second):
    clinic.point("CLINIC", related.url)
    clinic.pay(first)
    clinic.pay(second, "second")
    assert clinic.site.charges() == ["1", "1"]


def test_a_view_is_refused_before_its_table_is_ever_charged(related, clinic):
    clinic.point("CLINIC", related.url)
    steward.set_budget("care.visits", 1, external=True, warehouse=clinic.site.path)
    with pytest.raises(SpecError, match=r"--shares care\.visits"):
        clinic.ask("vv")


def test_a_view_that_is_redefined_or_dropped_still_counts(server, database, clinic):
    server.sql("CREATE TABLE t AS TABLE care.visits; CREATE VIEW v AS TABLE t", database)
    assert [clinic.ask(), clinic.ask("v", "second")] == [True, True]
    server.sql("CREATE OR REPLACE VIEW v AS TABLE care.visits", database)
    with pytest.raises(SpecError, match="charged to the source first"):
        clinic.ask("v", "second", key="new")
    server.sql("DROP VIEW v", database)
    with pytest.raises(SpecError, match="charged to the source second"):
        clinic.ask("t")


def test_views_can_be_declared_separate_and_one_table_cannot(related, clinic):
    clinic.point("CLINIC", related.url)
    clinic.ask("v")
    clinic.record_as_format_2()
    with pytest.raises(SpecError, match="--separate first"):
        clinic.ask("w", "second")
    steward.separate_budget("second", "first", warehouse=clinic.site.path)
    assert [clinic.ask("w", "second"), clinic.ask("v", key="new")] == [True, True]
    with pytest.raises(SpecError, match="Name that as `source`"):
        clinic.ask("v", "second")
