"""Define the published audit tables of the current format, which migrations lead to."""

from typing import Any

import duckdb

from diffgen.errors import UsageError
from warehouse.storage import sql
from warehouse.storage.connection import fetch

FORMAT_VERSION = 3
# The DuckDB schemas that diffgen owns. No source may lie in one.
SCHEMAS = ("private", "audit", "released")

# Every field of these is published, but for the DETAILS of a version that is not.
AUDIT_TABLES = {
    "format": "version INTEGER",
    "budgets": """entry INTEGER, source VARCHAR, epsilon DOUBLE, epsilon_exact VARCHAR,
        shares VARCHAR, set_on DATE, delta DOUBLE, delta_exact VARCHAR, separate_from VARCHAR,
        renews INTEGER""",
    "ledger": """charge_id INTEGER, source VARCHAR, epsilon DOUBLE, epsilon_exact VARCHAR,
        purpose VARCHAR, name VARCHAR, unit_column VARCHAR, period_column VARCHAR,
        period_timezone VARCHAR, period_start DATE, period_end DATE, charged_on DATE,
        format_version INTEGER, delta DOUBLE, delta_exact VARCHAR, test_for VARCHAR,
        tests INTEGER[], child_sources VARCHAR, series INTEGER, rho DOUBLE, rho_exact VARCHAR""",
    "parts": """entry INTEGER, charge_id INTEGER, part INTEGER, is_test BOOLEAN, purpose VARCHAR,
        epsilon DOUBLE, epsilon_exact VARCHAR, rho DOUBLE, rho_exact VARCHAR, period_start DATE,
        period_end DATE, taken_on DATE""",
    "releases": """release_id INTEGER, charge_id INTEGER, kind VARCHAR, name VARCHAR,
        version INTEGER, source VARCHAR, epsilon DOUBLE, epsilon_exact VARCHAR, method VARCHAR,
        unit VARCHAR, period VARCHAR, spec VARCHAR, request VARCHAR, request_digest VARCHAR,
        layout VARCHAR, error_margin BIGINT, advice VARCHAR, software_version VARCHAR,
        flow_run_id VARCHAR, released_on DATE, grid VARCHAR, delta DOUBLE, delta_exact VARCHAR,
        approval VARCHAR, salt VARCHAR, seal VARCHAR, request_tag VARCHAR, margin_factor DOUBLE,
        empty_margin DOUBLE, verdict VARCHAR, part INTEGER""",
    "steps": """release_id INTEGER, step INTEGER, purpose VARCHAR, mechanism VARCHAR,
        epsilon DOUBLE, epsilon_exact VARCHAR, sensitivity DOUBLE, scale DOUBLE, rho DOUBLE,
        rho_exact VARCHAR, delta DOUBLE, delta_exact VARCHAR""",
    "tables": """release_id INTEGER, table_name VARCHAR, suffix VARCHAR, noise_sd DOUBLE,
        error_margin BIGINT, digest VARCHAR, empty_margin DOUBLE, id_step BIGINT""",
    "decisions": """decision_id INTEGER, release_id INTEGER, name VARCHAR, version INTEGER,
        decision VARCHAR, decided_by VARCHAR, reason VARCHAR, decided_on DATE""",
    "chain": "position INTEGER, kind VARCHAR, id INTEGER, content VARCHAR, hash VARCHAR",
}
# The column that says which entry a row of each table belongs to.
ENTRY_KEYS = {
    "budgets": "entry",
    "ledger": "charge_id",
    "parts": "entry",
    "releases": "release_id",
    "steps": "release_id",
    "tables": "release_id",
    "decisions": "decision_id",
    "chain": "position",
}
# The fields of `audit.releases` that say how good its rows are. Formats 1 and 2 had none.
ACCURACY_FIELDS = ("margin_factor", "empty_margin", "verdict")
# What a release says of its spec and its source: these fields, and its rows of `steps` and
# `tables`. A public file has them only for a version that is published. For any other, `seal`
# stands in the chain. A row of format 2, which has no `request_tag`, sealed fewer of them.
DETAILS_2 = ("spec", "grid", "layout", "advice", "error_margin", "salt")
DETAILS = (*DETAILS_2, "method", "unit", "request", "request_digest", *ACCURACY_FIELDS)


def audit_columns(table: str) -> dict[str, str]:
    """Each column's name and type."""
    return dict(column.split() for column in AUDIT_TABLES[table].split(","))


def has_table(connection: duckdb.DuckDBPyConnection, table: str) -> bool:
    """Whether a file has this audit table. Format 1 lacked `decisions`, and 2 lacked `parts`."""
    found = connection.execute(
        "SELECT table_name FROM duckdb_tables() "
        "WHERE database_name = current_database() AND schema_name = 'audit'"
    )
    return (table,) in found.fetchall()


def audit_rows(connection: duckdb.DuckDBPyConnection, table: str) -> list[dict[str, Any]]:
    """The entries of an audit table in their order, or none if the file's format lacks it."""
    query = f"FROM audit.{table} ORDER BY {ENTRY_KEYS[table]}"
    return fetch(connection, query) if has_table(connection, table) else []


def create_public_schemas(connection: duckdb.DuckDBPyConnection, catalog: str) -> None:
    """Give a catalog whatever it lacks of the published schemas. Its rows stay as they are."""
    for schema in ("audit", "released"):
        connection.execute(f"CREATE SCHEMA IF NOT EXISTS {sql.name(catalog, schema)}")
    for table, columns in AUDIT_TABLES.items():
        quoted = sql.name(catalog, "audit", table)
        connection.execute(f"CREATE TABLE IF NOT EXISTS {quoted} ({columns})")
        present = {row[0] for row in connection.execute(f"DESCRIBE {quoted}").fetchall()}
        for name, kind in audit_columns(table).items():
            if name not in present:
                connection.execute(f"ALTER TABLE {quoted} ADD COLUMN {sql.name(name)} {kind}")


def check_version(connection: duckdb.DuckDBPyConnection, what: str) -> int:
    """Return a file's format version, or refuse one that is newer than this diffgen reads."""
    ((version,),) = connection.execute("SELECT max(version) FROM audit.format").fetchall()
    if version is None or version > FORMAT_VERSION:
        raise UsageError(
            f"The {what} has format version {version}, and this diffgen reads up to version "
            f"{FORMAT_VERSION}. Upgrade diffgen."
        )
    return int(version)
