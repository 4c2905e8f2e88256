"""Find a source by any spelling of its name."""

import re
import string
from dataclasses import dataclass

from diffgen._domain.spec import nearest
from diffgen.errors import UsageError
from warehouse import schema, sql
from warehouse.database import Warehouse

_PART = r'"(?:[^"]|"")+"|[^."]+'
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


@dataclass(frozen=True)
class SourceTable:
    schema: str
    table: str
    is_view: bool

    @property
    def name(self) -> str:
        """The one spelling that the budget is kept under."""
        return _spell([self.schema, self.table])

    @property
    def sql(self) -> str:
        return sql.name(self.schema, self.table)


def fold_name(name: str) -> str:
    """DuckDB ignores the case of ASCII letters in names, and of no others."""
    return name.translate(_ASCII_LOWER)


def _parts(text: str) -> list[str]:
    if not re.fullmatch(rf"({_PART})(\.({_PART}))*", text.strip()):
        return [text]
    parts = re.findall(_PART, text.strip())
    return [p[1:-1].replace('""', '"') if p.startswith('"') else p.strip() for p in parts]


def _spell(parts: list[str]) -> str:
    parts = [fold_name(part) for part in parts]
    parts = parts[1:] if parts[0] == "main" and len(parts) > 1 else parts
    return ".".join(sql.name(part) if re.search(r'[."]|^\s|\s$', part) else part for part in parts)


def canonical_name(text: str) -> str:
    """The spelling of a source that need not be in the warehouse."""
    return _spell(_parts(text))


def look_up_table(warehouse: Warehouse, text: str) -> SourceTable | None:
    tables = {table.name: table for table in _tables(warehouse)}
    parts = _parts(text)
    catalog = warehouse.rows("SELECT current_database() AS name")[0]["name"]
    spellings = [parts, [text]]
    if len(parts) > 1 and fold_name(parts[0]) == fold_name(catalog):
        spellings.append(parts[1:])
    return next((tables[name] for name in map(_spell, spellings) if name in tables), None)


def find_table(warehouse: Warehouse, text: str) -> SourceTable:
    if table := look_up_table(warehouse, text):
        return table
    if fold_name(_parts(text)[0]) in schema.SCHEMAS and len(_parts(text)) > 1:
        raise UsageError(f"{text!r} is in one of diffgen's own schemas, which hold no sources.")
    known = [table.name for table in _tables(warehouse)]
    raise UsageError(
        f"{warehouse.path.name} has no table or view {text!r}.{nearest(text, known)} "
        "`diffgen load FILE --table NAME` brings one in."
    )


def _tables(warehouse: Warehouse) -> list[SourceTable]:
    rows = warehouse.rows(
        f"""SELECT * FROM (
            SELECT database_name, schema_name, table_name, false AS is_view FROM duckdb_tables()
            UNION ALL SELECT database_name, schema_name, view_name, true
            FROM duckdb_views() WHERE NOT internal
        ) WHERE database_name = current_database() AND lower(schema_name) NOT IN {schema.SCHEMAS}"""
    )
    return [SourceTable(row["schema_name"], row["table_name"], row["is_view"]) for row in rows]


def has_declared_types(warehouse: Warehouse, source: str) -> bool:
    """Types that `load` inferred from cells are private, and a view may pass them on."""
    table = find_table(warehouse, source)
    loads = warehouse.rows("SELECT table_name FROM private.loads WHERE format <> 'parquet'")
    return not table.is_view and table.name not in {_spell([row["table_name"]]) for row in loads}
