"""Stream the wanted columns into a private Parquet file, which DuckDB then reads like any source.

Postgres is asked once, and is let go before any check or charge.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from diffgen.errors import UsageError
from warehouse.sources.cell_sql import TEMPORAL, SourceColumn, family
from warehouse.sources.duck import DuckEngine
from warehouse.sources.parquet_folder import Wanted
from warehouse.sources.postgres.catalog import Attribute, Relation, find_relation
from warehouse.sources.postgres.session import Session, snapshot
from warehouse.storage import sql
from warehouse.storage.names import fold_name

# No zone is a day away from UTC.
SLACK = timedelta(1)


class PostgresEngine(DuckEngine):
    """`source` has the wanted columns alone. The others are listed for hints on a misspelling."""

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, source: str, relation: Relation
    ) -> None:
        super().__init__(connection, source)
        self.relation = relation

    def columns(self) -> list[SourceColumn]:
        copied = super().columns()
        taken = {fold_name(column.name) for column in copied}
        rest = [c for c in self.relation.columns if fold_name(c.name) not in taken]
        return [*copied, *rest]


@contextmanager
def open_postgres(
    connection: duckdb.DuckDBPyConnection, scratch: Path, wanted: Wanted
) -> Iterator[PostgresEngine]:
    spec = wanted.spec
    assert spec.read
    with TemporaryDirectory(dir=scratch) as folder:
        file = Path(folder, "rows.parquet")
        with snapshot(str(spec.read.postgres)) as session:
            relation = find_relation(session, str(spec.read.table))
            columns = _chosen(relation, [*spec.source_columns, *wanted.also])
            cells = [f"{_sent(column)} AS c{i}" for i, column in enumerate(columns)] or ["1 AS c0"]
            where = _period_filter(wanted, columns)
            _write(session, f"SELECT {', '.join(cells)} FROM {relation.sql} WHERE {where}", file)
        typed = [
            f"TRY_CAST(c{i} AS {_type_name(column, wanted)}) AS {sql.name(column.name)}"
            for i, column in enumerate(columns)
        ]
        rows = f"read_parquet({sql.file(str(file))}, hive_partitioning = false)"
        source = f"(SELECT {', '.join(typed) or '1 AS diffgen_row'} FROM {rows})"
        yield PostgresEngine(connection, source, relation)


def _chosen(relation: Relation, names: Sequence[str]) -> list[Attribute]:
    """Postgres lets two columns differ by case alone. Then a name must match exactly."""
    chosen: dict[str, Attribute] = {}
    for name in names:
        alike = [c for c in relation.columns if fold_name(c.name) == fold_name(name)]
        for column in [c for c in alike if c.name == name] or alike:
            if chosen.setdefault(fold_name(name), column) != column:
                raise UsageError(
                    f"The table has the columns {' and '.join(repr(c.name) for c in alike)}, which "
                    "differ only by case. Name just one, as it is written, or rename it in a view."
                )
    return list(chosen.values())


def _sent(column: Attribute) -> str:
    """The driver would wrap a date such as `infinity` around, so dates come as text."""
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


def _type_name(column: Attribute, wanted: Wanted) -> str:
    is_rounded = column.is_numeric and column.family == "double"
    return (
        "VARCHAR"
        if is_rounded and wanted.needs_every_digit(fold_name(column.name))
        else column.type_name
    )


def _period_filter(wanted: Wanted, columns: Sequence[Attribute]) -> str:
    """It lets a few more rows through than the period has. `Snapshot` then dates each of them."""
    period, span = wanted.spec.period, wanted.span
    if not (period and span):
        return "true"
    for column in columns:
        kind, cell = family(column.type_name), sql.name(column.name)
        if fold_name(column.name) == fold_name(period.column) and kind in TEMPORAL:
            slack = SLACK * (kind == "instant")
            first, end = span.start - slack, span.end + slack
            return f"({cell} >= '{first}' AND {cell} < '{end}') OR {cell} IS NULL"
    return "true"


def _write(session: Session, query: str, file: Path) -> None:
    from pyarrow.parquet import ParquetWriter

    batches = session.batches(query)
    with ParquetWriter(file, next(batches).schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
