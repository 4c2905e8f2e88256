"""Write the views that analysts query: a name's latest version, its periods, and the margins."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import duckdb

from diffgen.measurements import noise
from diffgen.schema.sql_types import family
from diffgen.spec.names import REPLICATES_SUFFIX, is_unreserved, split_suffix
from warehouse.storage import packing, periods, repetition, sql, stored_tables
from warehouse.storage.connection import fetch
from warehouse.storage.names import fold_name
from warehouse.storage.repetition import ROWS_SUFFIX
from warehouse.storage.replicates import WeightsLayout, weights_name
from warehouse.storage.status import PUBLISHED, VERSIONS, versions
from warehouse.storage.table_specs import TableRecord, public_keys, whole_spec


def latest_views(
    connection: duckdb.DuckDBPyConnection,
    name: str,
    *,
    use_packs: bool = True,
    as_format_2: bool = False,
) -> dict[str, str | None]:
    """The query of each of a name's views, or None for a view with no published version left.

    Replicates are too many rows to compare, so their view uses packs whatever `use_packs` says.
    `as_format_2` gives the views of formats 1 and 2, which stacked the latest version of every
    period, whatever its days and types, and showed a sample as it was stored.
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
        is_newest = row["period"] and row["version"] == newest[row["period"]]
        if is_newest and row["release_id"] not in left_out:
            stacked[row["suffix"]].append(row)
    packs = packing.packs_of(connection, name, stacked)
    latest = [row for row in rows if row["version"] == rows[-1]["version"]]
    shown = [*stacked.get(ROWS_SUFFIX, ()), *(r for r in latest if r["suffix"] == ROWS_SUFFIX)]
    whole = {} if as_format_2 else _old_samples(connection, shown, packs.get(ROWS_SUFFIX, {}))
    for row in latest:
        views[name + row["suffix"]] = f"SELECT * FROM {_home(row, {}, whole)}"
    for suffix, entries in stacked.items():
        prefix, kind = split_suffix(suffix)
        with_rows = stacked.get(prefix + ROWS_SUFFIX, [])
        # No other tables have types that a spec can change, or an order.
        as_text, in_order = {}, False
        if with_rows and kind in (ROWS_SUFFIX, REPLICATES_SUFFIX) and not as_format_2:
            types = row_types(connection, with_rows, packs[prefix + ROWS_SUFFIX])
            as_text, in_order = _mixed_type_columns(types), _has_order(connection, with_rows)
        if kind != REPLICATES_SUFFIX:
            homes = _by_home(entries, packs[suffix] if use_packs else {}, whole)
            query = sql.union_all(_union_parts(homes, as_text, in_order))
            views[f"{name}_periods{suffix}"] = _each_key_once(connection, entries[-1], query)
        # Replicates that lacked some periods would give wrong margins, with nothing to show it.
        elif len(entries) == len(with_rows):
            homes = _replicate_homes(connection, entries, packs[suffix], stacked[REPLICATES_SUFFIX])
            # The public file spells a join in its own way, and the audit must know this view's SQL.
            parts = _union_parts(homes, as_text, in_order=True)
            views[f"{name}_periods{suffix}"] = sql.union_all(parts)
    taken = _taken_names(connection, name)
    return {view: query for view, query in views.items() if view.lower() not in taken}


def _each_key_once(connection: duckdb.DuckDBPyConnection, entry: TableRecord, query: str) -> str:
    """Each period has its own copy of a public table, and a join with all would repeat rows."""
    prefix = split_suffix(entry["suffix"])[0]
    if not (key := prefix and public_keys(whole_spec(connection, entry)).get(prefix)):
        return query
    newest = f"_version = max(_version) OVER (PARTITION BY {sql.name(key)})"
    return f"SELECT * EXCLUDE (_period, _version) FROM ({query}) QUALIFY {newest}"


def row_types(
    connection: duckdb.DuckDBPyConnection,
    entries: Sequence[TableRecord],
    packs: Mapping[int, str],
) -> dict[int, dict[str, str]]:
    """For each version's table, its columns' types by their names. A lost one has none."""
    described = {
        home: {
            row["column_name"]: row["column_type"] for row in fetch(connection, f"DESCRIBE {home}")
        }
        for home in {_home(entry, packs, {}) for entry in entries} & _present(connection)
    }
    return {entry["version"]: described.get(_home(entry, packs, {}), {}) for entry in entries}


def _present(connection: duckdb.DuckDBPyConnection) -> set[str]:
    """The quoted names that can be read. Reading a lost one would end the current transaction."""
    listed = fetch(connection, f"FROM {stored_tables.PRESENT}")
    return {sql.name("released", row["table_name"]) for row in listed}


def _home(entry: TableRecord, packs: Mapping[int, str], whole: Mapping[str, str]) -> str:
    """SQL for what holds a version's rows: its repeated old sample, its pack, or its own table."""
    own = sql.name("released", entry["table_name"])
    return whole.get(entry["table_name"]) or packs.get(entry["version"]) or own


def _old_samples(
    connection: duckdb.DuckDBPyConnection, entries: Sequence[TableRecord], packs: Mapping[int, str]
) -> dict[str, str]:
    """By their tables' names, the rows at full size of those versions that have weights above 1.

    Only formats 1 and 2 stored such. A version never changes, so its own name shows the sample.
    """
    # A view over a sample has no such weights, and may be slow to plan.
    entries = [
        e for e in entries if e["version"] in packs or not repetition.has_sample(connection, e)
    ]
    weighted: set[tuple[str, int | None]] = set()
    for home in {_home(entry, packs, {}) for entry in entries} & _present(connection):
        if home in packs.values():
            query = f"SELECT DISTINCT _version FROM {home} WHERE _weight > 1"
        else:
            query = f"SELECT NULL FROM (FROM {home} LIMIT 1) WHERE _weight > 1"
        # A table that was edited by hand may have lost its weights, which the audit reports.
        with suppress(duckdb.BinderException):
            weighted |= {(home, version) for (version,) in connection.execute(query).fetchall()}
    return {
        entry["table_name"]: repetition.repeated_old_sample(connection, entry)
        for entry in entries
        if weighted & {(_home(entry, packs, {}), key) for key in (None, entry["version"])}
    }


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


def _has_order(connection: duckdb.DuckDBPyConnection, entries: Sequence[TableRecord]) -> bool:
    """Whether any of these versions has an `order_by` or `tables`, so that order may be data."""
    ordered = fetch(
        connection,
        "SELECT release_id FROM audit.releases "
        "WHERE lower(name) = lower(?) "
        "AND (json_exists(spec, '$.order_by') OR json_exists(spec, '$.tables'))",
        entries[0]["name"],
    )
    return not {row["release_id"] for row in ordered}.isdisjoint(e["release_id"] for e in entries)


class _Home(NamedTuple):
    """SQL for what holds the rows of some versions. A pack tells them apart by `_version`."""

    rows: str
    entries: list[TableRecord]
    is_pack: bool


def _by_home(
    entries: Sequence[TableRecord], packs: Mapping[int, str], whole: Mapping[str, str]
) -> list[_Home]:
    homes = defaultdict(list)
    for entry in entries:
        homes[_home(entry, packs, whole)].append(entry)
    return [_Home(rows, inside, rows in packs.values()) for rows, inside in homes.items()]


def _replicate_homes(
    connection: duckdb.DuckDBPyConnection,
    entries: Sequence[TableRecord],
    packs: Mapping[int, str],
    roots: Sequence[TableRecord],
) -> list[_Home]:
    """The replicates of some versions, each of which gets as many as the most that `roots` have."""
    (most,) = fetch(
        connection,
        "SELECT max(CAST(spec ->> 'replicates' AS INTEGER)) AS n FROM audit.releases "
        "WHERE release_id IN (SELECT unnest(CAST(? AS INTEGER[])))",
        str([entry["release_id"] for entry in roots]),
    )
    weights = [{**entry, "table_name": weights_name(entry)} for entry in entries]
    homes = []
    for home in _by_home(weights, packs, {}):
        layout = WeightsLayout.of_version(connection, home.entries[0])
        homes.append(home._replace(rows=f"({layout.query(home.rows, most['n'])})"))
    return homes


def _union_parts(
    homes: Iterable[_Home], as_text: Mapping[int, list[str]], in_order: bool
) -> list[str]:
    """A query for each plain table, and one for all that lie in the same pack.

    A join finds one period of a pack sooner, but need not keep its rows `in_order`.
    """
    parts = []
    for home, inside, is_pack in homes:
        labels, numbers = ([entry[key] for entry in inside] for key in ("period", "version"))
        if mixed := as_text.get(numbers[0]):
            casts = ", ".join(f"CAST({name} AS VARCHAR) AS {name}" for name in map(sql.name, mixed))
            home = f"(SELECT * REPLACE ({casts}) FROM {home})"
        if not is_pack:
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


def written_views(connection: duckdb.DuckDBPyConnection) -> dict[str, str]:
    """The SQL that made each view of `released`. In a long series, listing them takes a while."""
    listed = f"SELECT view_name, sql FROM duckdb_views() WHERE {packing.IN_RELEASED}"
    return dict(connection.execute(listed).fetchall())


def shows(
    connection: duckdb.DuckDBPyConnection, view: str, query: str, written: Mapping[str, str]
) -> bool:
    """Whether a view of `released` gives the rows of a query. `written` is from `written_views`.

    A view may repeat a sample billions of times, so one that is that very query is not read. Two
    versions of DuckDB may spell it differently, so any other is.
    """
    spelling = f"SELECT json_deserialize_sql(json_serialize_sql({sql.text(query)}))"
    ((spelled,),) = connection.execute(spelling).fetchall()
    name, _, body = written.get(view, "").partition(" AS ")
    if body == f"{spelled};" and name.replace('"', "").endswith(f"released.{view}"):
        return True
    shown = _summary(connection, f"FROM {sql.name('released', view)}")
    return shown is not None and shown == _summary(connection, query)


def _summary(connection: duckdb.DuckDBPyConnection, query: str) -> object:
    """A count and a hash of a query's rows, or None if it fails.

    A view of format 2 may be as it was written and still fail to cast, which counts as a result of
    its own.
    """
    try:
        return connection.execute(
            f"SELECT count(*), sum(hash(diffgen_row)) FROM ({query}) AS diffgen_row"
        ).fetchall()
    except duckdb.ConversionException:
        return "types that do not go together"
    except duckdb.Error:
        return None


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
    """Whether a view of format 1 or 2 has a day twice, types that clash, or only a sample."""
    return has_old_views(connection) and any(
        latest_views(connection, name) != latest_views(connection, name, as_format_2=True)
        for name in release_names(connection)
    )


def refresh_views(
    connection: duckdb.DuckDBPyConnection, names: Iterable[str] | None = None
) -> dict[str, str]:
    """Write the views of the named releases again, or of all of them, and the audit's views.

    It returns the name of the release behind each view that it wrote in `released`.
    """
    written: dict[str, str] = {}
    for name in release_names(connection) if names is None or has_old_views(connection) else names:
        for view, query in latest_views(connection, name).items():
            quoted = sql.name("released", view)
            connection.execute(
                f"CREATE OR REPLACE VIEW {quoted} AS {query}"
                if query
                else f"DROP VIEW IF EXISTS {quoted}"
            )
            written |= {view: name} if query else {}
    connection.execute(f"CREATE OR REPLACE VIEW audit.versions AS {VERSIONS}")
    connection.execute(
        "CREATE OR REPLACE VIEW audit.periods AS "
        f"FROM ({periods.latest_of_each_period(connection)}) "
        f"WHERE NOT list_contains({periods.overlapped(connection)}, release_id)"
    )
    connection.execute(_NOISE_VIEW)
    connection.execute(_MARGIN_MACRO)
    return written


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
