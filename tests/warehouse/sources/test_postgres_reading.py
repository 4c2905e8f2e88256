"""A Postgres source is read whole and in one way, whatever its server does or is set to."""

from datetime import UTC, datetime
from fractions import Fraction

import pytest

from diffgen.errors import DataError, DiffgenError, UsageError
from flows import steward
from flows.run.jobs import discovery_job, release_job
from tests import postgres
from tests.postgres import PASSWORD
from tests.support import Site, make_spec
from warehouse.ledger import charges
from warehouse.sources import cell_sql
from warehouse.sources.opening import open_engine
from warehouse.sources.request import ReadRequest

pytestmark = pytest.mark.slow

OK = {"ok": {"values": ["false", "true"]}}


@pytest.fixture(scope="module")
def server():
    with postgres.running(locale="de_DE") as running:
        running.sql("CREATE SCHEMA extra; CREATE EXTENSION citext SCHEMA extra")
        yield running


@pytest.fixture(scope="module")
def site_template(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"))
    with site.opened() as warehouse:
        charges.set_cap(warehouse, "t", Fraction(10_000), Fraction("1e-9"))
    return site


@pytest.fixture
def site(site, server, monkeypatch):
    server.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public; ALTER ROLE reader RESET ALL")
    monkeypatch.setenv("CLINIC", server.url)
    return site


def spec_of(**keys):
    plain = {"name": "t", "source": "t", "label": "ok", "columns": OK, "method": "paper"}
    return make_spec(**plain | {"read": {"postgres": "CLINIC", "table": "public.t"}} | keys)


def select(site, cells, spec=None, also=(), places=None):
    with (
        site.opened() as warehouse,
        open_engine(warehouse, ReadRequest.of((spec or spec_of()), also=also), places) as engine,
    ):
        return engine.rows(f"SELECT {cells} FROM {engine.source}")


def rows(count):
    return f"SELECT true AS ok, n FROM generate_series(1, {count}) AS n"


TABLE, BASE = (f"CREATE TABLE {name} AS {rows(40)}" for name in ("t", "base"))
RELOAD = f"TRUNCATE base; INSERT INTO base {rows(50)}"
PARENT = "CREATE TABLE t (ok boolean, n int)"
PARTITIONED = (
    f"{BASE}; {PARENT} PARTITION BY LIST (ok); ALTER TABLE t ATTACH PARTITION base DEFAULT"
)
CHANGES = {
    "truncate": (TABLE, RELOAD.replace("base", "t")),
    "rewrite": (TABLE, f"INSERT INTO t {rows(10)}; ALTER TABLE t ALTER n TYPE bigint"),
    "cluster": (
        f"{TABLE}; CREATE INDEX i ON t (n)",
        f"INSERT INTO t {rows(10)}; CLUSTER t USING i",
    ),
    "drop": (TABLE, f"DROP TABLE t; CREATE TABLE t AS {rows(50)}"),
    "rename": (
        f"{TABLE}; {BASE}",
        f"{RELOAD}; ALTER TABLE t RENAME TO old; ALTER TABLE base RENAME TO t",
    ),
    "partition": (PARTITIONED, RELOAD),
    "heir": (f"{BASE}; {PARENT}; ALTER TABLE base INHERIT t", RELOAD),
    "view": (f"{BASE}; CREATE VIEW v AS TABLE base; CREATE VIEW t AS TABLE v", RELOAD),
    "refresh": (
        f"{BASE}; CREATE MATERIALIZED VIEW t AS TABLE base",
        f"{RELOAD}; REFRESH MATERIALIZED VIEW t",
    ),
    "function": (
        f"""{BASE}; CREATE FUNCTION f() RETURNS SETOF base STABLE LANGUAGE plpgsql
        AS 'BEGIN RETURN QUERY SELECT * FROM base; END'; CREATE VIEW t AS SELECT * FROM f()""",
        RELOAD,
    ),
}
CHANGES["swap behind a function"] = (
    """CREATE TABLE base AS SELECT true AS ok, 1 AS n; CREATE TABLE staging (LIKE base);
    CREATE FUNCTION f() RETURNS TABLE (ok boolean, n int) STABLE LANGUAGE plpgsql
    AS 'BEGIN RETURN QUERY TABLE base; END'; CREATE VIEW t AS SELECT * FROM f()""",
    f"INSERT INTO staging {rows(50)}; ALTER TABLE base RENAME TO old;"
    "ALTER TABLE staging RENAME TO base",
)


@pytest.mark.parametrize(("setup", "change"), CHANGES.values(), ids=CHANGES)
def test_a_table_that_is_replaced_during_a_read_is_read_whole(server, site, setup, change):
    server.sql(setup)
    with site.opened() as warehouse:
        claim = release_job(spec_of()).claim(warehouse, None, None, datetime.now(UTC))
    with server.committing_once_waited_for(change):
        assert select(site, "count(*)", places=claim.location) == [(50,)]


def test_a_volatile_function_reads_rows_that_move_between_tables_once(server, site):
    server.sql(
        f"""{BASE}; CREATE TABLE old (LIKE base);
        CREATE FUNCTION f() RETURNS SETOF base LANGUAGE plpgsql
        AS 'BEGIN RETURN QUERY TABLE old; RETURN QUERY TABLE base; END';
        CREATE VIEW t AS SELECT * FROM f()"""
    )
    with server.committing_once_waited_for(
        "LOCK base; INSERT INTO old TABLE base; DELETE FROM base"
    ):
        assert select(site, "count(*)") == [(40,)]


def test_a_table_that_a_view_names_to_a_function_shares_its_budget(server, site):
    server.sql(
        f"""{BASE}; CREATE FUNCTION rows_of(name text) RETURNS TABLE (ok boolean, n int)
        LANGUAGE plpgsql AS $$BEGIN RETURN QUERY EXECUTE format('TABLE %I', name); END$$;
        CREATE VIEW t AS SELECT * FROM rows_of('base')"""
    )
    steward.set_budget("base", 1, external=True, warehouse=site.path)
    site.run(
        release_job(spec_of(name="b", source="base", read={"postgres": "CLINIC", "table": "base"}))
    )
    with pytest.raises(UsageError, match="--shares"):
        site.run(release_job(spec_of()))


POLICY = "ALTER TABLE {0} ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON {0} USING (n % 2 = 0)"
UNDER_POLICY = f"{BASE}; {POLICY.format('base')}"


@pytest.mark.parametrize(
    "setup",
    [
        f"{TABLE}; {POLICY.format('t')}",
        f"{PARTITIONED}; {POLICY.format('t')}",
        f"{UNDER_POLICY}; CREATE VIEW t AS TABLE base; ALTER VIEW t OWNER TO reader",
        f"{UNDER_POLICY}; CREATE VIEW t WITH (security_invoker) AS TABLE base",
    ],
)
def test_row_level_security_is_refused_free(server, site, setup):
    server.sql(setup)
    with pytest.raises(UsageError, match="Row-level security"):
        site.run(release_job(spec_of()))
    with pytest.raises(UsageError, match="Row-level security"):
        steward.draft("t", postgres="CLINIC", warehouse=site.path)
    assert site.charges() == []


def test_a_policy_behind_a_function_is_refused(server, site):
    server.sql(f"{CHANGES['function'][0]}; {POLICY.format('base')}")
    with pytest.raises(UsageError, match="not all of its rows"):
        select(site, "count(*)")


@pytest.mark.parametrize(
    "setup",
    [f"{UNDER_POLICY}; CREATE VIEW t AS TABLE base", f"{PARTITIONED}; {POLICY.format('base')}"],
)
def test_a_policy_that_does_not_apply_stops_nothing(server, site, setup):
    server.sql(setup)
    assert select(site, "count(*)") == [(40,)]


def test_a_grant_on_the_columns_is_enough(server, site, monkeypatch):
    server.sql(
        f"""{TABLE}; CREATE ROLE narrow LOGIN PASSWORD '{PASSWORD}';
        GRANT USAGE ON SCHEMA public TO narrow; GRANT SELECT (ok) ON t TO narrow"""
    )
    monkeypatch.setenv("CLINIC", server.url_of("postgres", "narrow"))
    assert select(site, "count(*)") == [(40,)]
    with pytest.raises(UsageError, match="Grant it SELECT"):
        select(site, "count(*)", also=["n"])


ID_TYPES = """
    CREATE DOMAIN email AS extra.citext; CREATE DOMAIN login AS email;
    CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
    CREATE DOMAIN blind_text AS varchar(9) COLLATE blind;
    CREATE TYPE pair AS (site extra.citext, n int);
"""
IDS = {
    "extra.citext": ["ann", "Ann", "ANN", "aNn", "bob"],
    "login": ["ann", "ANN", "bob"],
    "text COLLATE blind": ["rene", "René", "RENÉ", "bob"],
    "blind_text": ["rene", "René", "bob"],
    "char(6)": ["ann", "ann  ", "Ann"],
    "text": ["ann", "Ann"],
    "numeric": ["1.1", "1.10", "1.100", "2"],
    "float8": ["0", "-0", "1"],
    "interval": ["1 day", "24 hours", "1 hour"],
    "jsonb": ['{"n": 1}', '{"n": 1.0}', '{"n": 2}'],
    "pair": ["(a,1)", "(A,1)", "(a,2)"],
}


@pytest.mark.parametrize(("kind", "ids"), IDS.items(), ids=IDS)
def test_people_are_one_as_in_the_database(server, site, kind, ids):
    listed = ", ".join(f"(true, '{spelling}')" for spelling in ids)
    server.sql(
        f"""{ID_TYPES} CREATE TABLE base (ok boolean, who {kind}); CREATE VIEW t AS TABLE base;
        INSERT INTO base VALUES {listed}, (true, NULL)"""
    )
    assert server.sql("SELECT count(DISTINCT who) FROM t") == "2"
    person = cell_sql.person("who", "double" if kind == "float8" else "text")
    spec = spec_of(unit={"column": "who", "max_rows": 1})
    assert select(site, f"count(DISTINCT {person}), count({person})", spec) == [(2, len(ids))]


SPELLINGS = """
    CREATE TABLE t (patient_id extra.citext, ward extra.citext);
    INSERT INTO t SELECT name || n, 'General'
    FROM generate_series(1, 300) AS n, unnest('{ann,Ann,ANN,aNn}'::text[]) AS name;
    INSERT INTO t SELECT (SELECT string_agg(CASE n >> i & 1 WHEN 0 THEN 'z' ELSE 'Z' END, '')
        FROM generate_series(0, 7) AS i), 'Secret'
    FROM generate_series(0, 255) AS n
"""


def test_one_person_in_many_spellings_is_not_discovered(server, site):
    server.sql(SPELLINGS)
    job = discovery_job("t", 20, "1e-9", unit="patient_id", postgres="CLINIC")
    found = site.run(job)["spec"]
    assert ("General" in found, "Secret" in found) == (True, False)


@pytest.mark.parametrize("unit", ["patient_id", None])
def test_one_person_in_many_spellings_is_not_drafted(server, site, unit):
    server.sql(SPELLINGS)
    draft = steward.draft("t", unit=unit, postgres="CLINIC", warehouse=site.path)
    assert draft.unit.column == "patient_id"
    assert [entry.keys.get("values") for entry in draft.columns] == [None, ["General"]]


def test_no_setting_changes_a_cell(server, site):
    server.sql(
        r"""CREATE TYPE mixed AS (f float8, b bytea, m money, at timestamptz, r regclass);
        CREATE TABLE t (ok boolean, wait interval, place point, cell mixed, word text, price money);
        INSERT INTO t VALUES (true, '1 day 2 hours', point(0.1::float8 + 0.2, 1),
            (1 / 3.0, 'a', 1234.5, '2024-01-02 03:04+00', 't'), 'Łódź', 1234.5)"""
    )
    names = ["wait", "place", "cell", "word", "price"]
    before = select(site, ", ".join(names), also=names)
    assert (before[0][0], *before[0][3:]) == ("1 day 02:00:00", "Łódź", 1234.5)
    settings = {
        "IntervalStyle": "iso_8601",
        "extra_float_digits": "-5",
        "bytea_output": "escape",
        "lc_monetary": "de_DE.UTF-8",
        "TimeZone": "America/Lima",
        "DateStyle": "SQL",
        "client_encoding": "LATIN2",
        "search_path": "extra",
    }
    server.sql(";".join(f"ALTER ROLE reader SET {k} = '{v}'" for k, v in settings.items()))
    assert select(site, ", ".join(names), also=names) == before


@pytest.fixture(params=["C", "de_DE.UTF-8"])
def language(request, server):
    server.sql(f"ALTER SYSTEM SET lc_messages = '{request.param}'; SELECT pg_reload_conf()")
    yield request.param
    server.sql("ALTER SYSTEM RESET lc_messages; SELECT pg_reload_conf()")


LATE = "CREATE VIEW t AS SELECT {} AS ok FROM generate_series(1, 9) AS n"


@pytest.mark.parametrize(
    ("setup", "kind", "words"),
    [
        (LATE.format("pg_read_file('x') = ''"), UsageError, "may not read"),
        (LATE.format("1 / (9 - n) > 0"), DataError, "raised an error"),
        (
            LATE.format("pg_sleep(9) IS NULL") + "; ALTER ROLE reader SET statement_timeout = 700",
            DiffgenError,
            "statement_timeout",
        ),
        (LATE.format("pg_terminate_backend(pg_backend_pid())"), DiffgenError, "was lost"),
    ],
    ids=["grant", "cell", "timeout", "ended"],
)
def test_errors_are_sorted_in_any_language(server, site, language, setup, kind, words):
    server.sql(setup)
    with pytest.raises(DiffgenError, match=words) as raised:
        select(site, "count(*)")
    assert type(raised.value) is kind
    if kind is DataError:
        assert ("Division durch Null" in raised.value.details) == (language != "C")


def test_a_refused_login_is_bad_usage_in_any_language(server, site, language, monkeypatch):
    for url in (server.url.replace(PASSWORD, "wrong"), server.url_of("absent")):
        monkeypatch.setenv("CLINIC", url)
        with pytest.raises(UsageError, match="refused the user or password, or the database"):
            select(site, "count(*)")
