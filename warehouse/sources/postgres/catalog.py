"""What Postgres's catalog says of a table: which one it is, and its columns' declared types."""

import json
import re
from dataclasses import dataclass
from urllib.parse import quote

from diffgen.domain.sql_types import DECIMAL_DIGITS
from diffgen.errors import UsageError
from warehouse.sources.cell_sql import SourceColumn
from warehouse.sources.postgres.session import Session, snapshot
from warehouse.storage import sql
from warehouse.storage.names import fold_name, name_parts

# DuckDB's type for each of Postgres's own. Any other is read as text, but for bytes and arrays.
TYPES = {
    "bool": "BOOLEAN",
    "int2": "SMALLINT",
    "int4": "INTEGER",
    "int8": "BIGINT",
    "float4": "FLOAT",
    "float8": "DOUBLE",
    "date": "DATE",
    "timestamp": "TIMESTAMP",
    "timestamptz": "TIMESTAMP WITH TIME ZONE",
    "bytea": "BLOB",
}
NUMBERS = ("numeric", "money")
_COLUMNS = """
    WITH RECURSIVE typed AS (
        SELECT attnum, attname, atttypid AS type, atttypmod AS modifier FROM pg_attribute
        WHERE attrelid = CAST($1 AS regclass) AND attnum > 0 AND NOT attisdropped
        UNION ALL SELECT attnum, attname, typbasetype, typtypmod
        FROM typed JOIN pg_type ON oid = type AND typtype = 'd'
    )
    SELECT attname::text, typname::text, typcategory::text, format_type(type, modifier),
        (SELECT json_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum
            WHERE enumtypid = type)::text
    FROM typed JOIN pg_type ON oid = type AND typtype <> 'd' ORDER BY attnum
"""
# The table, and then its partitions and any tables that inherit from it.
_FAMILY = """
    WITH RECURSIVE family AS (
        SELECT to_regclass($1)::oid AS id, 0 AS depth
        UNION SELECT inhrelid, depth + 1 FROM pg_inherits JOIN family ON inhparent = id
    )
    SELECT system_identifier::text, current_database()::text, nspname::text, relname::text, id::text
    FROM pg_control_system(), family JOIN pg_class c ON c.oid = id
    JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') ORDER BY depth
"""


@dataclass(frozen=True)
class Attribute(SourceColumn):
    """A NUMERIC that no DECIMAL holds is a DOUBLE, but text where every digit matters."""

    is_numeric: bool = False


@dataclass(frozen=True)
class Relation:
    """`places` are the server's own words for the table and its parts, the same by any login.

    Each has two: its name, which outlasts a reload, and its number, which outlasts a renaming.
    """

    sql: str
    places: tuple[str, ...]
    columns: list[Attribute]


def describe(variable: str, table: str) -> Relation:
    with snapshot(variable) as session:
        return find_relation(session, table)


def find_relation(session: Session, table: str) -> Relation:
    """By SQL's rules, in which only quotes keep a name's capitals, or else as it is written."""
    parts = name_parts(table)[-3:]
    by_rules = [part if sql.name(part) in table else fold_name(part) for part in parts]
    for spelling in (by_rules, parts):
        if family := session.rows(_FAMILY, sql.name(*spelling)):
            break
    else:
        raise UsageError(
            f"The Postgres database in {session.variable} has no table or view {table!r}. "
            "Outside the search path, write it as schema.table."
        )
    paths = [path for row in family for path in (row[:4], (*row[:2], "", row[4]))]
    places = tuple("postgres:" + "".join(f"{quote(p, '')}/" for p in path) for path in paths)
    quoted = sql.name(*family[0][2:4])
    columns = [
        Attribute(name, _type_name(*kind), tuple(json.loads(labels or "[]")), kind[0] in NUMBERS)
        for name, *kind, labels in session.rows(_COLUMNS, quoted)
    ]
    return Relation(quoted, places, columns)


def _type_name(name: str, category: str, written: str) -> str:
    if name not in NUMBERS:
        return "BLOB" if category == "A" else TYPES.get(name, "VARCHAR")
    sized = re.fullmatch(r"numeric\(([0-9]+),([0-9]+)\)", written)
    if sized and int(sized[2]) <= int(sized[1]) <= DECIMAL_DIGITS:
        return f"DECIMAL({sized[1]},{sized[2]})"
    return "DOUBLE"
