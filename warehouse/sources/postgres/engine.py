"""The engine for Postgres, which copies the needed columns out and reads the copy in DuckDB.

The copy is a Parquet file in the warehouse's private scratch folder. The connection to Postgres is
closed before any check or charge.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import duckdb

from diffgen.errors import DiffgenError, UsageError
from warehouse.sources.columns import TEMPORAL, SourceColumn, family
from warehouse.sources.duckdb_engine import DuckDBEngine
from warehouse.sources.postgres.catalog import PostgresColumn, Relation, find_relation
from warehouse.sources.postgres.transaction import PostgresTransaction, read_only
from warehouse.sources.request import ReadRequest
from warehouse.storage import sql
from warehouse.storage.names import fold_name

# How far beyond a period instants are fetched. No time zone is a day away from UTC.
TIME_ZONE_MARGIN = timedelta(1)
# How often the rows are read before giving up on a source whose tables keep being rewritten.
MAX_READS = 4


class PostgresEngine(DuckDBEngine):
    """A `DuckDBEngine` over the private copy of a Postgres table.

    `source` has only the columns that were copied. `columns` lists the others too, so that a
    misspelled name can be given a hint.
    """

    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        source: str,
        relation: Relation,
        code_file: IO[bytes],
    ) -> None:
        super().__init__(connection, source, code_file=code_file)
        self.relation = relation

    def columns(self) -> list[SourceColumn]:
        copied = super().columns()
        taken = {fold_name(column.name) for column in copied}
        rest = [c for c in self.relation.columns if fold_name(c.name) not in taken]
        return [*copied, *rest]


@contextmanager
def open_postgres(
    connection: duckdb.DuckDBPyConnection,
    scratch: Path,
    requests: Sequence[ReadRequest],
    code_files: Sequence[IO[bytes]],
) -> Iterator[list[PostgresEngine]]:
    """Copy the tables into a folder under `scratch`, which lasts as long as the context."""
    with TemporaryDirectory(dir=scratch) as folder:
        files = [Path(folder, f"rows_{k}.parquet") for k in range(len(requests))]
        copied = zip(requests, files, code_files, _copy(requests, files), strict=True)
        yield [
            PostgresEngine(connection, _typed_rows(request, file, columns), relation, code_file)
            for request, file, code_file, (relation, columns) in copied
        ]


def _typed_rows(request: ReadRequest, file: Path, columns: Sequence[PostgresColumn]) -> str:
    typed = [
        f"TRY_CAST(c{i} AS {_type_name(column, request)}) AS {sql.name(column.name)}"
        for i, column in enumerate(columns)
    ]
    rows = f"read_parquet({sql.file(str(file))}, hive_partitioning = false)"
    return f"(SELECT {', '.join(typed) or '1 AS diffgen_row'} FROM {rows})"


def _pin_remaining_settings(
    transaction: PostgresTransaction, relations: Sequence[Relation]
) -> None:
    """Pin the two settings that change a cell's text, but that the source may depend on.

    A function finds its tables by the search path. The currency's locale says how a view parses
    an amount, and where the decimal point of `money` lies, which for "C" is two places in.
    """
    if not any(relation.calls_functions for relation in relations):
        transaction.run("SET LOCAL search_path = pg_catalog, public")
    if not any(relation.is_view for relation in relations):
        transaction.run(
            "SELECT set_config('lc_monetary', 'C', true) WHERE scale(0::money::numeric) = 2"
        )


def _chosen(relation: Relation, names: Sequence[str]) -> list[PostgresColumn]:
    """The columns of these names. Where two differ by case alone, the name must match exactly."""
    chosen: dict[str, PostgresColumn] = {}
    for name in names:
        alike = [c for c in relation.columns if fold_name(c.name) == fold_name(name)]
        for column in [c for c in alike if c.name == name] or alike:
            if chosen.setdefault(fold_name(name), column) != column:
                raise UsageError(
                    f"The table has the columns {' and '.join(repr(c.name) for c in alike)}, which "
                    "differ only by case. Name just one, as it is written, or rename it in a view."
                )
    return list(chosen.values())


def _select_cell(column: PostgresColumn) -> str:
    """The Postgres expression that sends a column. Dates go as text, or `infinity` would wrap."""
    cell, kind = sql.name(column.name), family(column.type_name)
    if kind in TEMPORAL:
        return (
            f"CASE WHEN {cell} < '0001-01-01' THEN '-infinity' "
            f"WHEN {cell} >= '10000-01-01' THEN 'infinity' ELSE {cell}::text END"
        )
    if column.type_name == "BLOB":
        return "NULL::text"
    if column.is_numeric:
        return f"{cell}::numeric::text"
    plain = {"whole": "int8", "double": "float8", "single": "float4"}
    return f"{cell}::{'bool' if column.type_name == 'BOOLEAN' else plain.get(kind, 'text')}"


def _select_id(column: PostgresColumn) -> str:
    """The Postgres expression that sends a person's id.

    All the ids that the database holds equal get one spelling, which is taken from those ids alone.
    """
    cell = sql.name(column.name)
    if column.equality == "text" or column.type_name == "BLOB":
        return _select_cell(column)
    if column.equality == "case":
        # This is how citext compares, whatever the column's collation.
        return f'lower({cell}::text COLLATE "default")'
    # Outer spaces never tell two people apart, here as in any source.
    key = f"btrim({cell}::text)" if column.equality == "collation" else cell
    return f'min({_select_cell(column)} COLLATE "C") OVER (PARTITION BY {key})'


def _type_name(column: PostgresColumn, request: ReadRequest) -> str:
    """A `numeric` that a double would round stays text, wherever every digit counts."""
    name, is_rounded = fold_name(column.name), column.is_numeric and column.family == "double"
    is_exact = request.needs_every_digit(name) or name in map(fold_name, request.identifiers)
    return "VARCHAR" if is_rounded and is_exact else column.type_name


def _period_filter(request: ReadRequest, columns: Sequence[PostgresColumn]) -> str:
    """A condition that keeps the period's rows and a few more. `Snapshot` then dates each one."""
    period, span = request.period, request.span
    # The keys of other periods tell their children from orphans.
    if not (period and span) or request.domain.relatives:
        return "true"
    for column in columns:
        kind, cell = family(column.type_name), sql.name(column.name)
        if fold_name(column.name) == fold_name(period.column) and kind in TEMPORAL:
            slack = TIME_ZONE_MARGIN * (kind == "instant")
            first, end = span.start - slack, span.end + slack
            return f"({cell} >= '{first}' AND {cell} < '{end}') OR {cell} IS NULL"
    return "true"


def _copy(
    requests: Sequence[ReadRequest], files: Sequence[Path]
) -> list[tuple[Relation, list[PostgresColumn]]]:
    """Write the rows of one moment to the `files`, and return the tables and columns of each.

    Several tables take several statements, which see one moment only under REPEATABLE READ.
    """
    reads = [request.source.read for request in requests if request.source.read]
    for repeatable in (*[False] * (len(requests) == 1), *[True] * MAX_READS):
        with read_only(str(reads[0].postgres), repeatable=repeatable) as transaction:
            relations = [find_relation(transaction, str(read.table)) for read in reads]
            if relations[0].calls_functions and not repeatable:
                continue
            _pin_remaining_settings(transaction, relations)
            columns, queries = zip(*map(_query, requests, relations), strict=True)
            for query in queries:
                # Planning it locks its partitions, and the tables under its views.
                transaction.run(f"EXPLAIN {query}")
            for query, file in zip(queries, files, strict=True):
                _write(transaction, query, file)
            if not (repeatable and transaction.is_stale()):
                return list(zip(relations, columns, strict=True))
    raise DiffgenError("The source's tables kept changing as it was read. Run it again.")


def _query(request: ReadRequest, relation: Relation) -> tuple[list[PostgresColumn], str]:
    people = {fold_name(name) for name in (*request.ids, request.unit.person) if name}
    columns = _chosen(relation, [*request.source_columns, *request.also])
    cells = [_select_id(c) if fold_name(c.name) in people else _select_cell(c) for c in columns]
    listed = ", ".join(f"{cell} AS c{i}" for i, cell in enumerate(cells or ["1"]))
    return columns, f"SELECT {listed} FROM {relation.sql} WHERE {_period_filter(request, columns)}"


def _write(transaction: PostgresTransaction, query: str, file: Path) -> None:
    from pyarrow.parquet import ParquetWriter

    batches = transaction.batches(query)
    with ParquetWriter(file, next(batches).schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
