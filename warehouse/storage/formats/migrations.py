"""Bring a warehouse to the current format, one step and one transaction at a time.

A new warehouse starts in format 1 and takes the same steps. A step that has been released is never
edited: add another. It may add audit tables and columns, but must leave their old rows' fields as
they are and the new ones NULL, since that is what keeps old links of the hash chain true.
"""

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import duckdb

from diffgen.errors import UsageError
from warehouse.storage import audit_schema
from warehouse.storage.connection import transaction
from warehouse.storage.formats import charges_1, loads_1, loads_2, locations_2

Connection = duckdb.DuckDBPyConnection

FORMAT_1 = """
    CREATE SCHEMA IF NOT EXISTS audit;
    CREATE SCHEMA IF NOT EXISTS released;
    CREATE SCHEMA IF NOT EXISTS private;
    CREATE TABLE audit.format (version INTEGER);
    CREATE TABLE audit.budgets (entry INTEGER, source VARCHAR, epsilon DOUBLE,
        epsilon_exact VARCHAR, shares VARCHAR, set_on DATE);
    CREATE TABLE audit.ledger (charge_id INTEGER, source VARCHAR, epsilon DOUBLE,
        epsilon_exact VARCHAR, purpose VARCHAR, name VARCHAR, unit_column VARCHAR,
        period_column VARCHAR, period_timezone VARCHAR, period_start DATE, period_end DATE,
        charged_on DATE);
    CREATE TABLE audit.releases (release_id INTEGER, charge_id INTEGER, kind VARCHAR, name VARCHAR,
        version INTEGER, source VARCHAR, epsilon DOUBLE, epsilon_exact VARCHAR, method VARCHAR,
        unit VARCHAR, period VARCHAR, spec VARCHAR, request VARCHAR, request_digest VARCHAR,
        layout VARCHAR, error_margin BIGINT, advice VARCHAR, software_version VARCHAR,
        flow_run_id VARCHAR, released_on DATE);
    CREATE TABLE audit.steps (release_id INTEGER, step INTEGER, purpose VARCHAR, mechanism VARCHAR,
        epsilon DOUBLE, epsilon_exact VARCHAR, sensitivity DOUBLE, scale DOUBLE);
    CREATE TABLE audit.tables (release_id INTEGER, table_name VARCHAR, suffix VARCHAR,
        noise_sd DOUBLE, error_margin BIGINT, digest VARCHAR);
    CREATE TABLE audit.chain (position INTEGER, kind VARCHAR, id INTEGER, content VARCHAR,
        hash VARCHAR);
    CREATE TABLE private.keys (name VARCHAR, key VARCHAR, request_digest VARCHAR,
        charge_id INTEGER);
    CREATE TABLE private.locations (location VARCHAR, source VARCHAR);
    CREATE TABLE private.findings (found_at TIMESTAMP, name VARCHAR, message VARCHAR,
        details VARCHAR);
    CREATE TABLE private.published (position INTEGER, stamp VARCHAR);
    CREATE TABLE private.loads (table_name VARCHAR, loaded_at TIMESTAMP, file VARCHAR,
        file_digest VARCHAR, format VARCHAR, reading VARCHAR);
    INSERT INTO audit.format VALUES (1)
"""
# The length of the key that tags requests, which is that of its HMAC's hash.
SECRET_BYTES = 32


@dataclass(frozen=True)
class Migration:
    """One change to the warehouse's tables, which runs in a transaction of its own.

    `statements` are its SQL, and `then` fills in what they made. Several may lead to one format
    `version`. `name` is stored once it has run, and so cannot change.
    """

    version: int
    name: str
    statements: str
    then: Callable[[Connection], None] = lambda _: None


def _draw_secret(connection: Connection) -> None:
    connection.execute("INSERT INTO private.secret VALUES (?)", [secrets.token_bytes(SECRET_BYTES)])


MIGRATIONS = (
    Migration(2, "record migrations", "CREATE TABLE private.migrations (name VARCHAR)"),
    Migration(2, "store grids", "ALTER TABLE audit.releases ADD COLUMN grid VARCHAR"),
    Migration(
        2,
        "number loaded tables",
        "ALTER TABLE private.loads ADD COLUMN table_id INTEGER",
        loads_1.number_tables,
    ),
    Migration(
        2,
        "remember how each charge read its source",
        """ALTER TABLE audit.ledger ADD COLUMN format_version INTEGER;
        CREATE TABLE private.readings (charge_id INTEGER, location VARCHAR, clock VARCHAR,
            date_order VARCHAR, first_year INTEGER)""",
        charges_1.reconstruct_readings,
    ),
    Migration(
        2,
        "record delta and rho",
        """ALTER TABLE audit.budgets ADD COLUMN delta DOUBLE;
        ALTER TABLE audit.budgets ADD COLUMN delta_exact VARCHAR;
        ALTER TABLE audit.ledger ADD COLUMN delta DOUBLE;
        ALTER TABLE audit.ledger ADD COLUMN delta_exact VARCHAR;
        ALTER TABLE audit.releases ADD COLUMN delta DOUBLE;
        ALTER TABLE audit.releases ADD COLUMN delta_exact VARCHAR;
        ALTER TABLE audit.steps ADD COLUMN rho DOUBLE;
        ALTER TABLE audit.steps ADD COLUMN rho_exact VARCHAR""",
    ),
    Migration(
        2,
        "record decisions and schedules",
        """ALTER TABLE audit.releases ADD COLUMN approval VARCHAR;
        ALTER TABLE audit.releases ADD COLUMN salt VARCHAR;
        ALTER TABLE audit.releases ADD COLUMN seal VARCHAR;
        CREATE TABLE audit.decisions (decision_id INTEGER, release_id INTEGER, name VARCHAR,
            version INTEGER, decision VARCHAR, decided_by VARCHAR, reason VARCHAR, decided_on DATE);
        CREATE TABLE private.unannounced (release_id INTEGER);
        CREATE TABLE private.schedules (name VARCHAR, every VARCHAR,
            first_day DATE, has_run BOOLEAN);
        CREATE TABLE private.deployed (charge_id INTEGER, flow_run_id VARCHAR,
            started_at TIMESTAMP)""",
    ),
    Migration(
        2,
        "record each threshold's delta",
        """ALTER TABLE audit.steps ADD COLUMN delta DOUBLE;
        ALTER TABLE audit.steps ADD COLUMN delta_exact VARCHAR""",
    ),
    Migration(
        3,
        "record readiness tests",
        """ALTER TABLE audit.ledger ADD COLUMN test_for VARCHAR;
        ALTER TABLE audit.ledger ADD COLUMN tests INTEGER[];
        CREATE TABLE private.thresholds (charge_id INTEGER, noise BIGINT, tries INTEGER)""",
    ),
    Migration(
        3,
        "tag requests under a secret",
        """ALTER TABLE audit.releases ADD COLUMN request_tag VARCHAR;
        CREATE TABLE private.secret (secret BLOB)""",
        _draw_secret,
    ),
    Migration(3, "mark the names that load made up or confirmed", "", loads_2.mark_names),
    Migration(
        3,
        "record Postgres tables by their addresses",
        """CREATE TABLE private.postgres_tables (charge_id INTEGER, source VARCHAR,
            variable VARCHAR, cluster VARCHAR, database_name VARCHAR, database_oid BIGINT,
            schema_name VARCHAR, table_name VARCHAR, table_oid BIGINT)""",
        locations_2.record_addresses,
    ),
    Migration(
        3,
        "record which sources are separate",
        "ALTER TABLE audit.budgets ADD COLUMN separate_from VARCHAR",
    ),
    Migration(
        3,
        "record margins and verdicts",
        """ALTER TABLE audit.releases ADD COLUMN margin_factor DOUBLE;
        ALTER TABLE audit.releases ADD COLUMN empty_margin DOUBLE;
        ALTER TABLE audit.releases ADD COLUMN verdict VARCHAR""",
    ),
    Migration(
        3,
        "record related tables",
        """ALTER TABLE audit.ledger ADD COLUMN child_sources VARCHAR;
        ALTER TABLE audit.tables ADD COLUMN empty_margin DOUBLE;
        ALTER TABLE audit.tables ADD COLUMN id_step BIGINT;
        ALTER TABLE private.readings ADD COLUMN child_locations VARCHAR[]""",
    ),
    Migration(
        3,
        "record series and their parts",
        """ALTER TABLE audit.budgets ADD COLUMN renews INTEGER;
        ALTER TABLE audit.ledger ADD COLUMN series INTEGER;
        ALTER TABLE audit.ledger ADD COLUMN rho DOUBLE;
        ALTER TABLE audit.ledger ADD COLUMN rho_exact VARCHAR;
        CREATE TABLE audit.parts (entry INTEGER, charge_id INTEGER, part INTEGER, is_test BOOLEAN,
            purpose VARCHAR, epsilon DOUBLE, epsilon_exact VARCHAR, rho DOUBLE, rho_exact VARCHAR,
            period_start DATE, period_end DATE, taken_on DATE);
        ALTER TABLE audit.releases ADD COLUMN part INTEGER;
        ALTER TABLE private.keys ADD COLUMN part INTEGER;
        ALTER TABLE private.readings ADD COLUMN part INTEGER;
        ALTER TABLE private.deployed ADD COLUMN part INTEGER;
        ALTER TABLE private.thresholds ADD COLUMN entry INTEGER""",
    ),
)


def migrate(connection: Connection) -> None:
    """Run the migrations that a warehouse lacks. The caller must hold its lock.

    A process that is killed in one leaves that whole migration to do.
    """
    try:
        version = audit_schema.check_version(connection, "warehouse")
    except (duckdb.CatalogException, duckdb.BinderException):
        version = 1
        with _transaction(connection):
            connection.execute(FORMAT_1)
    recorded = connection.execute("FROM private.migrations").fetchall() if version > 1 else []
    done = {name for (name,) in recorded}
    if not done <= {step.name for step in MIGRATIONS}:
        raise UsageError("A later diffgen has changed this warehouse's tables. Upgrade diffgen.")
    for step in MIGRATIONS:
        if step.name not in done:
            with _transaction(connection):
                connection.execute(step.statements)
                step.then(connection)
                connection.execute("INSERT INTO private.migrations VALUES (?)", [step.name])
                connection.execute("UPDATE audit.format SET version = ?", [step.version])


@contextmanager
def _transaction(connection: Connection) -> Iterator[None]:
    try:
        with transaction(connection):
            yield
    except duckdb.CatalogException as error:
        raise UsageError(
            "This file has a table of its own where diffgen keeps its records, in the schema "
            f"`audit` or `private`. Rename it, or use another warehouse file. {error}"
        ) from None
