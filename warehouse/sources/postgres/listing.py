"""List a Postgres database's tables and foreign keys, from its catalog."""

import json
from collections.abc import Sequence

from warehouse.sources.declared_keys import DeclaredKey, ListedTable, Listing
from warehouse.sources.postgres.catalog import look_up
from warehouse.sources.postgres.transaction import FIRST_USER_OID, read_only
from warehouse.storage.names import name_parts


def _names(table: str, numbers: str) -> str:
    """SQL for a JSON list of the names of a table's columns with these numbers, in their order."""
    return f"""(SELECT coalesce(json_agg(attname ORDER BY place), '[]')::text
        FROM unnest({numbers}) WITH ORDINALITY AS u(number, place)
        JOIN pg_attribute ON attrelid = {table} AND attnum = number)"""


# A partition is left to its table, and so are the copies of a key that each partition gets.
_TABLES = f"""
    SELECT c.oid::int8, c.oid::regclass::text, format('%I.%I', nspname, relname),
        nspname::text, relname::text,
        (SELECT coalesce(json_agg(attname ORDER BY attnum), '[]')::text FROM pg_attribute
            WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
        {_names("c.oid", "p.conkey")}, relkind IN ('v', 'm')
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    LEFT JOIN pg_constraint p ON conrelid = c.oid AND contype = 'p'
    WHERE c.oid = ANY(CAST($1 AS oid[])) OR (
        c.oid >= {FIRST_USER_OID} AND relkind IN ('r', 'p', 'v', 'm', 'f')
        AND NOT relispartition AND relpersistence <> 't'
        AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT'))
    ORDER BY nspname, relname
"""
_FOREIGN_KEYS = f"""
    SELECT conrelid::int8, {_names("conrelid", "conkey")},
        confrelid::int8, {_names("confrelid", "confkey")},
        (SELECT bool_and(attnotnull) FROM pg_attribute
            WHERE attrelid = conrelid AND attnum = ANY(conkey))
    FROM pg_constraint WHERE contype = 'f' AND conparentid = 0
"""


def list_postgres(variable: str, names: Sequence[str]) -> Listing:
    """The named tables, and all that the user may read.

    Each has its schema in its `source` if the first name has one, or the search path lacks it.
    """
    with read_only(variable) as transaction:
        asked = [look_up(transaction, name)[0] for name in names]
        rows = transaction.rows(_TABLES, "{" + ",".join(map(str, asked)) + "}")
        references = transaction.rows(_FOREIGN_KEYS)
    is_qualified = len(name_parts(names[0])) > 1
    tables = {
        oid: ListedTable(
            full if is_qualified else short, schema, name, _listed(columns), _listed(key), is_view
        )
        for oid, short, full, schema, name, columns, key, is_view in rows
    }
    foreign_keys = [
        DeclaredKey(tables[child], _listed(columns), tables[parent], _listed(keys), is_required)
        for child, columns, parent, keys, is_required in references
        if child in tables and parent in tables
    ]
    return Listing([tables[oid] for oid in asked], list(tables.values()), foreign_keys)


def _listed(text: str) -> tuple[str, ...]:
    return tuple(json.loads(text))
