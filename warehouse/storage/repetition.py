"""Show a weighted sample of synthetic rows at full size, through a view that repeats its rows.

The rows of a huge version are stored as `NAME_vN_sample`, where `_weight` says how often each one
is shown. Its digest is of that table. `NAME_vN_rows` is then a view, in which every weight is 1.
The view starts with each stored row once. All of this works on the connection's current catalog.
"""

from collections.abc import Collection, Mapping

import duckdb

from diffgen.spec.names import split_suffix, unused_name
from warehouse.storage import sql
from warehouse.storage.connection import fetch
from warehouse.storage.table_specs import (
    TableRecord,
    id_columns,
    ordered_person,
    spec_of,
    whole_spec,
)

ROWS_SUFFIX, SAMPLE_SUFFIX = "_rows", "_sample"
# Formats 1 and 2 stored a sample even for a total that was only noise. So theirs is repeated only
# if its total is this many margins of one count. Less would repeat more of such noise.
CLEAR_MARGINS = 20
# Up to this many copies with ids follow one another whole, so that the ids count up. DuckDB takes
# more than linear time to plan that: over a second for 400.
STACKED_COPIES = 64


def is_rows(entry: TableRecord) -> bool:
    return split_suffix(entry["suffix"])[1] == ROWS_SUFFIX


def sample_name(entry: TableRecord) -> str:
    """The name that the sample behind a table of rows has, if it has one."""
    prefix = split_suffix(entry.get("suffix", ""))[0]
    return f"{entry['name']}_v{entry['version']}{prefix}{SAMPLE_SUFFIX}"


def has_sample(
    connection: duckdb.DuckDBPyConnection, entry: TableRecord, catalog: str | None = None
) -> bool:
    """Whether a table is a view over a sample, in the current catalog or in another."""
    return is_rows(entry) and bool(
        fetch(
            connection,
            "SELECT 1 FROM duckdb_tables() WHERE schema_name = 'released' AND table_name = ? "
            "AND database_name = coalesce(?, current_database())",
            sample_name(entry),
            catalog,
        )
    )


def view_query(connection: duckdb.DuckDBPyConnection, entry: TableRecord) -> str:
    """The query of the view over a version's sample."""
    sample = sql.name("released", sample_name(entry))
    spec = spec_of(connection, entry)
    if not (ids := id_columns(spec)):
        return unweighted(row_by_row(sample))
    spans = ", ".join(f"max({name}) - min({name}) + 1" for name in map(sql.name, ids))
    ((most, *sizes),) = connection.execute(
        f"SELECT coalesce(max(_weight), 1), {spans} FROM {sample}"
    ).fetchall()
    # The keys of related tables must all move alike, to go on joining.
    if "tables" in whole_spec(connection, entry):
        steps = "SELECT max(id_step) AS step FROM audit.tables WHERE release_id = ?"
        sizes = [fetch(connection, steps, entry["release_id"])[0]["step"]] * len(ids)
    if most <= STACKED_COPIES:
        query = _stacked(sample, int(most))
    elif person := ordered_person(spec):
        query = _person_by_person(sample, spec["columns"], person, int(most))
    else:
        query = row_by_row(sample)
    return unweighted(with_own_ids(query, dict(zip(ids, map(str, sizes), strict=True))))


def repeated_old_sample(connection: duckdb.DuckDBPyConnection, entry: TableRecord) -> str:
    """A subquery for the rows that format 1 or 2 stored as a sample, at full size.

    They have no ids, and share one weight that need not be whole. So the first few are shown once
    more than the rest.
    """
    table = sql.name("released", entry["table_name"])
    (found,) = fetch(
        connection,
        f"SELECT count(*) AS n, round(fsum(_weight)) AS total, (SELECT max(error_margin) FROM "
        f"audit.releases WHERE release_id = {entry['release_id']:d}) AS margin FROM {table}",
    )
    if found["total"] < CLEAR_MARGINS * (found["margin"] or 0):
        return table
    copies, extra = divmod(int(found["total"]), found["n"])
    weight = f"{copies:d} + CAST(row_number() OVER () <= {extra:d} AS BIGINT)"
    return f"({unweighted(row_by_row(f'({weighted(table, weight)})'))})"


def row_by_row(sample: str) -> str:
    """Every row once, and then each row's further copies. It is as short for any weight."""
    further = weighted(sample, "unnest(range(1, CAST(_weight AS BIGINT)))")
    return f"{weighted(sample, '0')} UNION ALL {further}"


def _stacked(sample: str, copies: int) -> str:
    """One copy of the sample after another, so that each person's rows stay together and in order.

    A join with the copies' numbers would not keep that order.
    """
    repeated = f"(FROM {sample} WHERE _weight > 1)"
    return sql.union_all(
        [weighted(repeated if number else sample, f"{number:d}") for number in range(copies)]
    )


def _person_by_person(sample: str, columns: Collection[str], person: str, copies: int) -> str:
    """Every row once, and then each person's further copies, with their rows together and in order.

    It is as short for any number of copies, but reads every column of the sample.
    """
    # A column of the same name would be taken for the row.
    row = unused_name("diffgen_row", columns)
    placed = weighted(f"{sample} WHERE _weight > 1", "row_number() OVER ()")
    people = (
        f"SELECT list({row} ORDER BY _weight) AS history FROM ({placed}) AS {row} "
        f"GROUP BY {sql.name(person)} ORDER BY min(_weight)"
    )
    copied = f"SELECT history, unnest(range(1, {copies:d})) AS number FROM ({people})"
    rows = f"SELECT unnest(history) AS fields, number FROM ({copied})"
    further = f"SELECT fields.* REPLACE (number AS _weight) FROM ({rows})"
    return f"{weighted(sample, '0')} UNION ALL {further}"


def with_own_ids(query: str, spans: Mapping[str, str]) -> str:
    """Move each copy's ids past those of the last. `spans` has SQL for how far."""
    for name, span in spans.items():
        moved = f"{sql.name(name)} + CAST(_weight AS BIGINT) * {span}"
        query = f"SELECT * REPLACE ({moved} AS {sql.name(name)}) FROM ({query})"
    return query


def weighted(rows: str, weight: str) -> str:
    """The rows with another `_weight`. It also carries a copy's number, as no spec can name it."""
    return f"SELECT * REPLACE ({weight} AS _weight) FROM {rows}"


def unweighted(query: str) -> str:
    return weighted(f"({query})", "CAST(1 AS DOUBLE)")
