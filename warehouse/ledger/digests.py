"""Hash a released table, for `audit.tables.digest`. Neither way may ever change.

A digest is the SHA-256 of the columns' names and types, and of three hashes for each column: of
which cells are NULL, of the lengths of its texts, and of its values. It follows the rows' order,
which is data. A column of lists is hashed as two: their lengths, and all their values.
Formats 1 and 2 hashed the text of each row, which takes five times as long.
"""

import hashlib
from typing import TYPE_CHECKING, Any

import duckdb
import numpy as np

from warehouse.ledger.chain import digest
from warehouse.storage import sql

if TYPE_CHECKING:
    import pyarrow as pa

# What tells a digest from one of formats 1 and 2.
PREFIX = "columns:"
# The types that are hashed as little-endian numbers. Any other is hashed as DuckDB's text for it.
_NUMBERS = {"BIGINT": "<i8", "INTEGER": "<i4", "SMALLINT": "<i2", "DOUBLE": "<f8", "DATE": "<i4"}
# The values that are read at a time. More would take more memory, and no digest depends on it.
VALUES_AT_ONCE = 1_000_000
# About how many values a list counts for in that.
_LIST_SIZE = 20


def table_digest(connection: duckdb.DuckDBPyConnection, table: str) -> str:
    """A hash of a released table's column names, types and rows."""
    quoted = sql.name("released", table)
    columns = _columns(connection, quoted)
    cells = ", ".join(_hashed_cell(name, kind) for name, kind in columns)
    flat = [own for _, kind in columns for own in _flat_kinds(kind)]
    hashes = [[hashlib.sha256() for _ in range(3)] for _ in flat]
    rows = connection.sql(f"SELECT {cells} FROM {quoted}")
    lists = len(flat) - len(columns)
    for batch in rows.to_arrow_reader(
        max(1, VALUES_AT_ONCE // (len(columns) + lists * _LIST_SIZE))
    ):
        arrays = []
        for (_, kind), column in zip(columns, batch.columns, strict=True):
            arrays += [column.value_lengths(), column.flatten()] if _is_list(kind) else [column]
        for kind, column, own in zip(flat, arrays, hashes, strict=True):
            for running, part in zip(own, _parts(column, kind), strict=True):
                running.update(part)
    return PREFIX + digest([columns, [[part.hexdigest() for part in own] for own in hashes]])


def has_digest(connection: duckdb.DuckDBPyConnection, table: str, recorded: str | None) -> bool:
    """Whether a released table has a digest that any format recorded."""
    hashing = table_digest if (recorded or "").startswith(PREFIX) else _digest_of_format_2
    return hashing(connection, table) == recorded


def _columns(connection: duckdb.DuckDBPyConnection, quoted: str) -> list[tuple[Any, ...]]:
    return [row[:2] for row in connection.execute(f"DESCRIBE {quoted}").fetchall()]


def _hashed_cell(name: str, kind: str) -> str:
    if kind.removesuffix("[]") in _NUMBERS:
        return sql.name(name)
    return f"CAST({sql.name(name)} AS VARCHAR{'[]' * _is_list(kind)})"


def _flat_kinds(kind: str) -> list[str]:
    return ["INTEGER", kind.removesuffix("[]")] if _is_list(kind) else [kind]


def _is_list(kind: str) -> bool:
    return kind.endswith("[]")


def _parts(column: "pa.Array", kind: str) -> tuple[Any, Any, Any]:
    """The bytes of some cells' NULL flags, lengths and values, however Arrow lays them out."""
    nulls, present = column.is_null().to_numpy(zero_copy_only=False), column.drop_null()
    if not len(present):
        return nulls, b"", b""
    if kind in _NUMBERS:
        numbers = (present.view("int32") if kind == "DATE" else present).to_numpy()
        # Adding 0 turns -0.0 into 0.0, as storing it may.
        return nulls, b"", (numbers + 0).astype(_NUMBERS[kind], copy=False)
    texts = present.cast("large_string")
    _, offsets, letters = texts.buffers()
    ends = np.frombuffer(offsets, np.int64)[texts.offset :][: len(texts) + 1]
    return nulls, np.diff(ends).astype("<u4"), memoryview(letters or b"")[ends[0] : ends[-1]]


def _digest_of_format_2(connection: duckdb.DuckDBPyConnection, table: str) -> str:
    """It takes no account of the rows' order."""
    quoted = sql.name("released", table)
    columns = _columns(connection, quoted)
    cells = ", ".join(_cell_text(name, kind) for name, kind in columns)
    rows = connection.execute(
        f"SELECT sha256(string_agg(h, '' ORDER BY h)) FROM "
        f"(SELECT sha256(concat({cells})) AS h FROM {quoted})"
    ).fetchall()
    return digest([columns, rows[0][0]])


def _cell_text(name: str, kind: str) -> str:
    """SQL that spells a cell for the hash. Text carries its length, so no two rows read alike."""
    cell = sql.name(name)
    if kind == "VARCHAR":
        return f"strlen({cell}), ':', {cell}, ','"
    return f"{cell}, ','"
