"""Write the views that analysts query: a name's latest version, its periods, and the margins."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import duckdb

from diffgen.measurements import noise
from diffgen.schema.sql_types import family
from diffgen.spec.names import is_unreserved
from warehouse.storage import packing, periods, sql
from warehouse.storage.connection import fetch
from warehouse.storage.names import fold_name
from warehouse.storage.status import PUBLISHED, VERSIONS, versions


def latest_views(
    connection: duckdb.DuckDBPyConnection,
    name: str,
    *,
    use_packs: bool = True,
    as_format_2: bool = False,
) -> dict[str, str | None]:
    """The query of each of a name's views, or None for a view with no published version left.

    `as_format_2` gives the views of formats 1 and 2, which stacked the latest version of every
    period, whatever its days and types.
    """
    rows = fetch(
        connection,
        "SELECT release_id, name, version, period, suffix, table_name, status "
        f"FROM {versions(connection)} JOIN audit.tables USING (release_id) "
        "WHERE lower(name) = lower(?) ORDER BY version",
        name,
    )
    views: dict[str, str | None] = {name + row["suffix"]: None for row in rows}
    views |= {f"{name}_periods{row['suffix']}": None for row in rows if row["period"]}
    rows = [row for row in rows if row["status"] == PUBLISHED]
    newest = {row["period"]: row["version"] for row in rows}
    left_out = set() if as_format_2 else set(periods.overlapped(connection))
    stacked = defaultdict(list)
    for row in rows:
        if row["version"] == rows[-1]["version"]:
            views[name + row["suffix"]] = f"SELECT * FROM {sql.name('released', row['table_name'])}"
        is_newest = row["period"] and row["version"] == newest[row["period"]]
        if is_newest and row["release_id"] not in left_out:
            stacked[row["suffix"]].append(row)
    packs = packing.packs_of(connection, name, stacked)
    for suffix, entries in stacked.items():
        # No other table has types that a spec can change.
        is_typed = suffix == "_rows" and not as_format_2
        as_text = (
            _mixed_type_columns(row_types(connection, entries, packs[suffix])) if is_typed else {}
        )
        in_order = is_typed and _has_order(connection, entries)
        parts = _union_parts(entries, packs[suffix] if use_packs else {}, as_text, in_order)
        views[f"{name}_periods{suffix}"] = _union(parts)
    taken = _taken_names(connection, name)
    return {view: query for view, query in views.items() if view.lower() not in taken}


def row_types(
    connection: duckdb.DuckDBPyConnection,
    entries: Sequence[packing.TableRecord],
    packs: Mapping[int, str],
) -> dict[int, dict[str, str]]:
    """For each version's table, its columns' types by their names. A lost one has none."""
    listed = f"SELECT table_name FROM duckdb_tables() WHERE {packing.IN_RELEASED}"
    plain = {sql.name("released", row["table_name"]) for row in fetch(connection, listed)}
    described = {
        home: {
            row["column_name"]: row["column_type"] for row in fetch(connection, f"DESCRIBE {home}")
        }
        for home in {_holding_table(entry, packs) for entry in entries} & {*plain, *packs.values()}
    }
    return {entry["version"]: described.get(_holding_table(entry, packs), {}) for entry in entries}


def _holding_table(entry: packing.TableRecord, packs: Mapping[int, str]) -> str:
    """The quoted name of the table that holds a version's rows: its pack, or its own."""
    return packs.get(entry["version"]) or sql.name("released", entry["table_name"])


def _mixed_type_columns(types: Mapping[int, Mapping[str, str]]) -> dict[int, list[str]]:
    """Each version's columns that must be read as text, as other versions have another family."""
    families = defaultdict(set)
    for name, kind in {pair for columns in types.values() for pair in columns.items()}:
        families[fold_name(name)].add(family(kind))
    mixed = {name for name, found in families.items() if len(found) > 1}
    return {
        version: [name for name in columns if fold_name(name) in mixed] if mixed else []
        for version, columns in types.items()
    }


def _has_order(
    connection: duckdb.DuckDBPyConnection, entries: Sequence[packing.TableRecord]
) -> bool:
    """Whether any of these versions has an `order_by`, so that the order of its rows is data."""
    ordered = fetch(
        connection,
        "SELECT release_id FROM audit.releases "
        "WHERE lower(name) = lower(?) AND json_exists(spec, '$.order_by')",
        entries[0]["name"],
    )
    return not {row["release_id"] for row in ordered}.isdisjoint(e["release_id"] for e in entries)


def _union_parts(
    entries: Sequence[packing.TableRecord],
    packs: Mapping[int, str],
    as_text: Mapping[int, list[str]],
    in_order: bool,
) -> list[str]:
    """A query for each plain table, and one for all that lie in the same pack.

    A join finds one period of a pack sooner, but need not keep its rows `in_order`.
    """
    homes = defaultdict(list)
    for entry in entries:
        homes[_holding_table(entry, packs)].append(entry)
    parts = []
    for home, inside in homes.items():
        labels, numbers = ([entry[key] for entry in inside] for key in ("period", "version"))
        if mixed := as_text.get(numbers[0]):
            casts = ", ".join(f"CAST({name} AS VARCHAR) AS {name}" for name in map(sql.name, mixed))
            home = f"(SELECT * REPLACE ({casts}) FROM {home})"
        if numbers[0] not in packs:
            marks = f"{sql.text(labels[0])} AS _period, {numbers[0]:d} AS _version"
            parts.append(f"SELECT {marks}, * FROM {home}")
            continue
        if in_order:
            known = dict(zip(numbers, labels, strict=True))
            listed = " ".join(known.get(number + 1, "") for number in range(max(numbers)))
            period = f"string_split({sql.text(listed)}, ' ')[_version] AS _period"
            parts.append(f"SELECT * FROM (SELECT {period}, * FROM {home}) WHERE _period <> ''")
            continue
        # Two long strings bind much faster than two long lists.
        marks = f"unnest(string_split({sql.text(' '.join(labels))}, ' ')) AS _period, "
        marks += f"unnest(CAST('{numbers}' AS INTEGER[])) AS _version"
        parts.append(f"SELECT * FROM (SELECT {marks}) AS marks JOIN {home} USING (_version)")
    return parts


def _taken_names(connection: duckdb.DuckDBPyConnection, name: str) -> set[str]:
    """The names of this release's views that belong to another release.

    The release `a` leaves `a_links` to a release that is itself named `a_links`. A table that
    format 1 knew has the first claim, and then that of the longer name.
    """
    claims: dict[str, list[tuple[bool, int, str]]] = defaultdict(list)
    for row in fetch(
        connection,
        "SELECT DISTINCT lower(name) AS name, suffix, period IS NOT NULL AS periodic "
        f"FROM {versions(connection)} JOIN audit.tables USING (release_id) WHERE status = ?",
        PUBLISHED,
    ):
        for stem in [row["name"], f"{row['name']}_periods"][: 1 + row["periodic"]]:
            rank = not is_unreserved(row["suffix"]), len(row["name"]), row["name"]
            claims[stem + row["suffix"]].append(rank)
    return {view for view, ranks in claims.items() if max(ranks)[2] != name.lower()}


def _union(parts: list[str]) -> str:
    """Stack queries in a balanced tree, so that many periods stay within DuckDB's nesting limit."""
    if len(parts) == 1:
        return parts[0]
    half = len(parts) // 2
    return f"({_union(parts[:half])}) UNION ALL BY NAME ({_union(parts[half:])})"


def release_names(connection: duckdb.DuckDBPyConnection, status: str | None = None) -> list[str]:
    """The names of all releases, or of those that have a version of this status."""
    rows = fetch(connection, f"SELECT DISTINCT name, status FROM {versions(connection)}")
    return list({row["name"] for row in rows if status in (None, row["status"])})


def has_old_views(connection: duckdb.DuckDBPyConnection) -> bool:
    """Whether a file's views were written by format 1 or 2, which had no `audit.periods`."""
    found = fetch(
        connection,
        "SELECT view_name FROM duckdb_views() "
        "WHERE database_name = current_database() AND schema_name = 'audit'",
    )
    return {"view_name": "noise"} in found and {"view_name": "periods"} not in found


def has_wrong_views(connection: duckdb.DuckDBPyConnection) -> bool:
    """Whether a view of format 1 or 2 has a day twice, or stacks types that do not go together."""
    return has_old_views(connection) and any(
        latest_views(connection, name) != latest_views(connection, name, as_format_2=True)
        for name in release_names(connection)
    )


def refresh_views(
    connection: duckdb.DuckDBPyConnection, names: Iterable[str] | None = None
) -> None:
    """Write the views of the named releases again, or of all of them, and the audit's views."""
    for name in release_names(connection) if names is None or has_old_views(connection) else names:
        for view, query in latest_views(connection, name).items():
            quoted = sql.name("released", view)
            connection.execute(
                f"CREATE OR REPLACE VIEW {quoted} AS {query}"
                if query
                else f"DROP VIEW IF EXISTS {quoted}"
            )
    connection.execute(f"CREATE OR REPLACE VIEW audit.versions AS {VERSIONS}")
    connection.execute(
        "CREATE OR REPLACE VIEW audit.periods AS "
        f"FROM ({periods.latest_of_each_period(connection)}) "
        f"WHERE NOT list_contains({periods.overlapped(connection)}, release_id)"
    )
    connection.execute(_NOISE_VIEW)
    connection.execute(_MARGIN_MACRO)


# The noise in a cell of each table, under every name that the table goes by.
_NOISE_VIEW = f"""
    CREATE OR REPLACE VIEW audit.noise AS
    WITH t AS (
        SELECT *, version = max(version) OVER (PARTITION BY lower(name)) AS is_latest
        FROM audit.versions JOIN audit.tables USING (release_id)
        WHERE noise_sd IS NOT NULL AND status = '{PUBLISHED}'
    )
    SELECT lower(table_name) AS table_name, noise_sd FROM t
    UNION ALL SELECT lower(name || suffix), noise_sd FROM t WHERE is_latest
    UNION ALL SELECT lower(name || '_periods' || suffix), max(noise_sd) FROM t
        WHERE release_id IN (SELECT release_id FROM audit.periods) GROUP BY 1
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
