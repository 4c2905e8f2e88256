"""The names that analysts use: the latest version, all periods, and the margin macro."""

from collections import defaultdict

import duckdb

from diffgen.domain import noise
from diffgen.spec.names import is_unreserved
from warehouse.storage import sql
from warehouse.storage.connection import fetch


def latest_views(connection: duckdb.DuckDBPyConnection, name: str) -> dict[str, str | None]:
    """Each view's query. None marks one that an earlier version had, and the latest has not."""
    rows = fetch(
        connection,
        "SELECT version, period, suffix, table_name FROM audit.releases JOIN audit.tables "
        "USING (release_id) WHERE lower(name) = lower(?) ORDER BY version",
        name,
    )
    views: dict[str, str | None] = {}
    newest = {row["period"]: row["version"] for row in rows}
    periods = defaultdict(list)
    for row in rows:
        table, is_latest = (
            sql.name("released", row["table_name"]),
            row["version"] == rows[-1]["version"],
        )
        views[name + row["suffix"]] = f"SELECT * FROM {table}" if is_latest else None
        if row["period"] and row["version"] == newest[row["period"]]:
            marks = f"{sql.text(row['period'])} AS _period, {row['version']} AS _version"
            periods[f"{name}_periods{row['suffix']}"].append(f"SELECT {marks}, * FROM {table}")
    views |= {view: _union(parts) for view, parts in periods.items()}
    taken = _taken_names(connection, name)
    return {view: query for view, query in views.items() if view.lower() not in taken}


def _taken_names(connection: duckdb.DuckDBPyConnection, name: str) -> set[str]:
    """The views that this release leaves to another, as `a` does `a_links` to one of that name.

    A table that format 1 knew comes first, and then that of the longer name.
    """
    claims: dict[str, list[tuple[bool, int, str]]] = defaultdict(list)
    for row in fetch(
        connection,
        "SELECT DISTINCT lower(name) AS name, suffix, period IS NOT NULL AS periodic "
        "FROM audit.releases JOIN audit.tables USING (release_id)",
    ):
        for stem in [row["name"], f"{row['name']}_periods"][: 1 + row["periodic"]]:
            rank = not is_unreserved(row["suffix"]), len(row["name"]), row["name"]
            claims[stem + row["suffix"]].append(rank)
    return {view for view, ranks in claims.items() if max(ranks)[2] != name.lower()}


def _union(parts: list[str]) -> str:
    """Balanced, so that years of daily periods stay within DuckDB's limit on nesting."""
    if len(parts) == 1:
        return parts[0]
    half = len(parts) // 2
    return f"({_union(parts[:half])}) UNION ALL BY NAME ({_union(parts[half:])})"


def refresh_views(connection: duckdb.DuckDBPyConnection, name: str) -> None:
    for view, query in latest_views(connection, name).items():
        quoted = sql.name("released", view)
        connection.execute(
            f"CREATE OR REPLACE VIEW {quoted} AS {query}"
            if query
            else f"DROP VIEW IF EXISTS {quoted}"
        )
    connection.execute(_NOISE_VIEW)
    connection.execute(_MARGIN_MACRO)


# The noise in a cell of each table, under every name that the table goes by.
_NOISE_VIEW = """
    CREATE OR REPLACE VIEW audit.noise AS
    WITH t AS (
        SELECT *, version = max(version) OVER (PARTITION BY lower(name)) AS is_latest
        FROM audit.releases JOIN audit.tables USING (release_id) WHERE noise_sd IS NOT NULL
    )
    SELECT lower(table_name) AS table_name, noise_sd FROM t
    UNION ALL SELECT lower(name || suffix), noise_sd FROM t WHERE is_latest
    UNION ALL SELECT lower(name || '_periods' || suffix), max(noise_sd) FROM t
        WHERE period IS NOT NULL GROUP BY 1
"""
_MARGIN_MACRO = f"""
    CREATE OR REPLACE MACRO released.margin_of(sd, cells) AS CAST(floor(
        sd * ({noise.NORMAL_POINT} * sqrt(cells) + {noise.TAIL_ALLOWANCE}) + {noise.ROUNDING}
    ) AS BIGINT);
    CREATE OR REPLACE MACRO released.margin(counted_table, cells) AS released.margin_of(
        coalesce(
            (SELECT max(n.noise_sd) FROM audit.noise n WHERE n.table_name = lower(counted_table)),
            error('No table of noisy counts is named ' || counted_table)
        ), cells)
"""
