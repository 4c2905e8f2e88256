"""The warehouse's own tables, and the version of their format."""

import duckdb

from diffgen.errors import UsageError

FORMAT_VERSION = 1
SCHEMAS = ("private", "audit", "released")

# Every field of these is published.
AUDIT_TABLES = {
    "format": "version INTEGER",
    "budgets": """entry INTEGER, source VARCHAR, epsilon DOUBLE, epsilon_exact VARCHAR,
        shares VARCHAR, set_on DATE""",
    "ledger": """charge_id INTEGER, source VARCHAR, epsilon DOUBLE, epsilon_exact VARCHAR,
        purpose VARCHAR, name VARCHAR, unit_column VARCHAR, period_column VARCHAR,
        period_timezone VARCHAR, period_start DATE, period_end DATE, charged_on DATE""",
    "releases": """release_id INTEGER, charge_id INTEGER, kind VARCHAR, name VARCHAR,
        version INTEGER, source VARCHAR, epsilon DOUBLE, epsilon_exact VARCHAR, method VARCHAR,
        unit VARCHAR, period VARCHAR, spec VARCHAR, request VARCHAR, request_digest VARCHAR,
        layout VARCHAR, error_margin BIGINT, advice VARCHAR, software_version VARCHAR,
        flow_run_id VARCHAR, released_on DATE""",
    "steps": """release_id INTEGER, step INTEGER, purpose VARCHAR, mechanism VARCHAR,
        epsilon DOUBLE, epsilon_exact VARCHAR, sensitivity DOUBLE, scale DOUBLE""",
    "tables": """release_id INTEGER, table_name VARCHAR, suffix VARCHAR, noise_sd DOUBLE,
        error_margin BIGINT, digest VARCHAR""",
    "chain": "position INTEGER, kind VARCHAR, id INTEGER, content VARCHAR, hash VARCHAR",
}

PRIVATE_TABLES = {
    "keys": "name VARCHAR, key VARCHAR, request_digest VARCHAR, charge_id INTEGER",
    "locations": "location VARCHAR, source VARCHAR",
    "findings": "found_at TIMESTAMP, name VARCHAR, message VARCHAR, details VARCHAR",
    "published": "position INTEGER, stamp VARCHAR",
    "loads": """table_name VARCHAR, loaded_at TIMESTAMP, file VARCHAR, file_digest VARCHAR,
        format VARCHAR, reading VARCHAR""",
}


def create_audit_tables(connection: duckdb.DuckDBPyConnection, catalog: str = "") -> None:
    prefix = f"{catalog}." if catalog else ""
    for schema in ("audit", "released"):
        connection.execute(f"CREATE SCHEMA IF NOT EXISTS {prefix}{schema}")
    for table, columns in AUDIT_TABLES.items():
        connection.execute(f"CREATE TABLE {prefix}audit.{table} ({columns})")


def check_version(connection: duckdb.DuckDBPyConnection, what: str) -> None:
    ((version,),) = connection.execute("SELECT max(version) FROM audit.format").fetchall()
    if version is None or version > FORMAT_VERSION:
        raise UsageError(
            f"The {what} has format version {version}, and this diffgen reads up to version "
            f"{FORMAT_VERSION}. Upgrade diffgen."
        )


def prepare(connection: duckdb.DuckDBPyConnection) -> None:
    """Add our schemas to a file that lacks them, and refuse a format that we do not know."""
    try:
        check_version(connection, "warehouse")
        return
    except (duckdb.CatalogException, duckdb.BinderException):
        pass
    connection.begin()
    try:
        create_audit_tables(connection)
        connection.execute("CREATE SCHEMA IF NOT EXISTS private")
        for table, columns in PRIVATE_TABLES.items():
            connection.execute(f"CREATE TABLE private.{table} ({columns})")
        connection.execute(f"INSERT INTO audit.format VALUES ({FORMAT_VERSION})")
    except duckdb.CatalogException as error:
        connection.rollback()
        raise UsageError(
            "This file has a table of its own where diffgen keeps its records, in the schema "
            f"`audit` or `private`. Rename it, or use another warehouse file. {error}"
        ) from None
    connection.commit()
