"""Stream the wanted columns into a private Parquet file, which DuckDB then reads like any source.

Postgres is let go before any check or charge.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from diffgen.errors import DiffgenError, UsageError
from warehouse.sources.cell_sql import TEMPORAL, SourceColumn, family
from warehouse.sources.duck import DuckEngine
from warehouse.sources.parquet_folder import Wanted
from warehouse.sources.postgres.catalog import Attribute, Relation, find_relation
from warehouse.sources.postgres.session import Session, read_only
from warehouse.storage import sql
from warehouse.storage.names import fold_name

# No zone is a day away from UTC.
SLACK = timedelta(1)
# How often the rows are read before giving up on a source whose tables keep being rewritten.
MOST_READS = 4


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
    connection: duckdb.DuckDBPyConnection, scratch: Path, wanted: Wanted, ids: Sequence[str] = ()
) -> Iterator[PostgresEngine]:
    """`ids` are columns that may say whose row it is, beside the spec's unit."""
    with TemporaryDirectory(dir=scratch) as folder:
        file = Path(folder, "rows.parquet")
        relation, columns = _copy(wanted, ids, file)
        typed = [
            f"TRY_CAST(c{i} AS {_type_name(column, wanted)}) AS {sql.name(column.name)}"
            for i, column in enumerate(columns)
        ]
        rows = f"read_parquet({sql.file(str(file))}, hive_partitioning = false)"
        source = f"(SELECT {', '.join(typed) or '1 AS diffgen_row'} FROM {rows})"
        yield PostgresEngine(connection, source, relation)


def _pin_remaining_settings(session: Session, relation: Relation) -> None:
    """Pin the two settings that change a cell's text, but that the source may depend on.

    A function finds its tables by the search path. The currency's locale says how a view parses
    an amount, and where the decimal point of `money` lies, which for "C" is two places in.
    """
    if not relation.calls_functions:
        session.run("SET LOCAL search_path = pg_catalog, public")
    if not relation.is_view:
        session.run(
            "SELECT set_config('lc_monetary', 'C', true) WHERE scale(0::money::numeric) = 2"
        )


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


def _sent_as_id(column: Attribute) -> str:
    """One spelling for all the ids that the database holds equal, taken from those ids alone."""
    cell = sql.name(column.name)
    if column.equality == "text" or column.type_name == "BLOB":
        return _sent(column)
    if column.equality == "case":
        # This is how citext compares, whatever the column's collation.
        return f'lower({cell}::text COLLATE "default")'
    # Outer spaces never tell two people apart, here as in any source.
    key = f"btrim({cell}::text)" if column.equality == "collation" else cell
    return f'min({_sent(column)} COLLATE "C") OVER (PARTITION BY {key})'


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


def _copy(wanted: Wanted, ids: Sequence[str], file: Path) -> tuple[Relation, list[Attribute]]:
    """Write all the rows of one moment, and return what they were read from."""
    spec = wanted.spec
    assert spec.read
    people = {fold_name(name) for name in (*ids, spec.unit.person) if name}
    for repeatable in (False, *[True] * MOST_READS):
        with read_only(str(spec.read.postgres), repeatable=repeatable) as session:
            relation = find_relation(session, str(spec.read.table))
            if relation.calls_functions and not repeatable:
                continue
            _pin_remaining_settings(session, relation)
            columns = _chosen(relation, [*spec.source_columns, *wanted.also])
            cells = [_sent_as_id(c) if fold_name(c.name) in people else _sent(c) for c in columns]
            listed = ", ".join(f"{cell} AS c{i}" for i, cell in enumerate(cells or ["1"]))
            query = f"SELECT {listed} FROM {relation.sql} WHERE {_period_filter(wanted, columns)}"
            # Planning it locks its partitions, and the tables under its views.
            session.run(f"EXPLAIN {query}")
            _write(session, query, file)
            if not (repeatable and session.is_stale()):
                return relation, columns
    raise DiffgenError("The source's tables kept changing as it was read. Run it again.")


def _write(session: Session, query: str, file: Path) -> None:
    from pyarrow.parquet import ParquetWriter

    batches = session.batches(query)
    with ParquetWriter(file, next(batches).schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
