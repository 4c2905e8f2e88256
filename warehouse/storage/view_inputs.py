"""Find what a view of the warehouse reads: tables, other views and files, through any macros.

DuckDB keeps no such list, so this walks the syntax trees that its parser gives. Unlike
`lineage.names_read`, it takes no column, alias or table of another schema for an input.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb

from warehouse.storage.audit_schema import SCHEMAS
from warehouse.storage.names import canonical_location, fold_name, join_name

Node = dict[str, Any]

_BEFORE_QUERY = re.compile(r'(?:"[^"]*"|[^"])*? AS ', re.S)
_READS_FILES = re.compile(r"read_\w+|parquet_scan")
_TAKES_NAMES = ("query", "query_table")


@dataclass
class _Found:
    """What a walk has reached so far. The macros are kept so that each is expanded only once."""

    locations: set[str] = field(default_factory=set)
    macros: set[str] = field(default_factory=set)


class ViewInputs:
    """The warehouse's view and macro definitions, read once, to trace what each source reads.

    An input is a location, such as `warehouse:visits/` or `parquet:/data/visits/`.
    """

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection = connection
        rows = connection.execute(
            f"""SELECT schema_name, table_name, sql FROM (
                SELECT database_name, schema_name, table_name, NULL AS sql FROM duckdb_tables()
                UNION ALL SELECT database_name, schema_name, view_name, sql FROM duckdb_views()
                WHERE NOT internal
            ) WHERE database_name = current_database() AND lower(schema_name) NOT IN {SCHEMAS}"""
        ).fetchall()
        self.queries = {
            (fold_name(schema), fold_name(name)): text and _BEFORE_QUERY.sub("", text, count=1)
            for schema, name, text in rows
        }
        self.relations = {join_name(list(relation)): relation for relation in self.queries}
        self.macros = self._macros() if any(self.queries.values()) else []

    def of(self, source: str) -> set[str]:
        """The locations of a source and all that it reads. It is empty outside the warehouse."""
        found = _Found()
        if source in self.relations:
            self._add_relation(self.relations[source], found)
        return found.locations

    def _macros(self) -> list[tuple[str, str]]:
        rows = self.connection.execute(
            "SELECT function_name, function_type, macro_definition FROM duckdb_functions() "
            "WHERE NOT internal AND macro_definition IS NOT NULL"
        ).fetchall()
        return [
            (fold_name(name), body if kind == "table_macro" else f"SELECT {body}")
            for name, kind, body in rows
        ]

    def _add_relation(self, relation: tuple[str, str], found: _Found) -> None:
        location = f"warehouse:{join_name(list(relation)).replace('/', '%2F')}/"
        if location not in found.locations:
            found.locations.add(location)
            if query := self.queries[relation]:
                self._add_query(query, relation[0], found)

    def _add_query(self, query: str, schema: str, found: _Found) -> None:
        ((text,),) = self.connection.execute("SELECT json_serialize_sql(?)", [query]).fetchall()
        tree = json.loads(text)
        if tree["error"]:
            self._add_mentioned(query, found)
        for node in _nodes(tree):
            if node.get("type") == "BASE_TABLE":
                self._add_table(node, schema, found)
            elif node.get("class") == "FUNCTION":
                self._add_call(node, schema, found)

    def _add_table(self, node: Node, schema: str, found: _Found) -> None:
        """Add what a FROM clause names.

        A qualifier that is not a schema is the catalog, and a name that is not a table is a file.
        """
        name, qualifier = fold_name(node["table_name"]), fold_name(node.get("schema_name", ""))
        if qualifier in SCHEMAS:
            return
        for relation in ((qualifier, name), (schema, name), ("main", name)):
            if relation in self.queries:
                self._add_relation(relation, found)
                return
        if "." in name:
            found.locations.add(_file_location(node["table_name"]))

    def _add_call(self, node: Node, schema: str, found: _Found) -> None:
        name, arguments = fold_name(node["function_name"]), node.get("arguments", [])
        bodies = [body for macro, body in self.macros if macro == name]
        if bodies and name not in found.macros:
            found.macros.add(name)
            for body in bodies:
                self._add_query(body, schema, found)
        if name in _TAKES_NAMES or any(word in body for body in bodies for word in _TAKES_NAMES):
            names = [part for n in _nodes(arguments) for part in n.get("column_names", ())]
            self._add_mentioned(" ".join([*_strings(arguments), *names]), found)
        elif _READS_FILES.fullmatch(name):
            found.locations.update(map(_file_location, _strings(arguments[:1])))
        if any(_READS_FILES.search(body) for body in bodies):
            found.locations.update(
                _file_location(text) for text in _strings(arguments) if "." in text
            )

    def _add_mentioned(self, text: str, found: _Found) -> None:
        """Add every relation that a text names, for SQL that is put together as it runs."""
        for relation in self.queries:
            if re.search(rf"(?<!\w){re.escape(relation[1])}(?!\w)", fold_name(text)):
                self._add_relation(relation, found)


def _nodes(tree: object) -> Iterator[Node]:
    waiting = [tree]
    while waiting:
        if isinstance(node := waiting.pop(), dict):
            yield node
            waiting += node.values()
        elif isinstance(node, list):
            waiting += node


def _strings(tree: object) -> list[str]:
    return [node["text"] for node in _nodes(tree) if node.get("kind") == "STRING"]


def _file_location(pattern: str) -> str:
    """The location that a `read` of this file would have. A pattern stands for its prefix."""
    pattern = pattern.removeprefix("file://")
    if "://" not in pattern:
        pattern = str(Path(pattern).expanduser().resolve())
    start, *wildcard = re.split(r"[*?\[]", pattern, maxsplit=1)
    return canonical_location(f"parquet:{start}{'' if wildcard else '/'}")
