"""What a view of the warehouse reads: tables, other views and files, through any macros.

DuckDB keeps no such list, so this walks the syntax trees that its parser gives. Unlike
`lineage.names_read`, it takes no column, alias or table of another schema for an input.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb

from warehouse.storage.names import canonical_location, fold_name, spell
from warehouse.storage.schema import SCHEMAS

Node = dict[str, Any]

_BEFORE_QUERY = re.compile(r'(?:"[^"]*"|[^"])*? AS ', re.S)
_READS_FILES = re.compile(r"read_\w+|parquet_scan")
_TAKES_NAMES = ("query", "query_table")


class ViewInputs:
    """The warehouse's definitions, read once. Inputs are locations, such as `warehouse:visits/`."""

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
        self.relations = {spell(list(relation)): relation for relation in self.queries}
        self.macros = self._macros() if any(self.queries.values()) else []

    def of(self, source: str) -> set[str]:
        """The source itself and all that it reads. Nothing, unless it is in the warehouse."""
        found: set[str] = set()
        if source in self.relations:
            self._add_relation(self.relations[source], found)
        return {location for location in found if not location.startswith("macro:")}

    def _macros(self) -> list[tuple[str, str]]:
        rows = self.connection.execute(
            "SELECT function_name, function_type, macro_definition FROM duckdb_functions() "
            "WHERE NOT internal AND macro_definition IS NOT NULL"
        ).fetchall()
        return [
            (fold_name(name), body if kind == "table_macro" else f"SELECT {body}")
            for name, kind, body in rows
        ]

    def _add_relation(self, relation: tuple[str, str], found: set[str]) -> None:
        if (location := f"warehouse:{spell(list(relation)).replace('/', '%2F')}/") not in found:
            found.add(location)
            if query := self.queries[relation]:
                self._add_query(query, relation[0], found)

    def _add_query(self, query: str, schema: str, found: set[str]) -> None:
        ((text,),) = self.connection.execute("SELECT json_serialize_sql(?)", [query]).fetchall()
        tree = json.loads(text)
        if tree["error"]:
            self._add_mentioned(query, found)
        for node in _nodes(tree):
            if node.get("type") == "BASE_TABLE":
                self._add_table(node, schema, found)
            elif node.get("class") == "FUNCTION":
                self._add_call(node, schema, found)

    def _add_table(self, node: Node, schema: str, found: set[str]) -> None:
        """A qualifier that is no schema is the catalog. A name that is no table is a file."""
        name, qualifier = fold_name(node["table_name"]), fold_name(node.get("schema_name", ""))
        if qualifier in SCHEMAS:
            return
        for relation in ((qualifier, name), (schema, name), ("main", name)):
            if relation in self.queries:
                self._add_relation(relation, found)
                return
        if "." in name:
            found.add(_file_location(node["table_name"]))

    def _add_call(self, node: Node, schema: str, found: set[str]) -> None:
        name, arguments = fold_name(node["function_name"]), node.get("arguments", [])
        bodies = [body for macro, body in self.macros if macro == name]
        if bodies and f"macro:{name}" not in found:
            found.add(f"macro:{name}")
            for body in bodies:
                self._add_query(body, schema, found)
        if name in _TAKES_NAMES or any(word in body for body in bodies for word in _TAKES_NAMES):
            names = [part for n in _nodes(arguments) for part in n.get("column_names", ())]
            self._add_mentioned(" ".join([*_strings(arguments), *names]), found)
        elif _READS_FILES.fullmatch(name):
            found.update(map(_file_location, _strings(arguments[:1])))
        if any(_READS_FILES.search(body) for body in bodies):
            found.update(_file_location(text) for text in _strings(arguments) if "." in text)

    def _add_mentioned(self, text: str, found: set[str]) -> None:
        """For SQL that is put together as it runs: any relation whose name it holds."""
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
    """As a `read` of that file has it. A pattern stands for all that begins as it does."""
    pattern = pattern.removeprefix("file://")
    if "://" not in pattern:
        pattern = str(Path(pattern).expanduser().resolve())
    start, *wildcard = re.split(r"[*?\[]", pattern, maxsplit=1)
    return canonical_location(f"parquet:{start}{'' if wildcard else '/'}")
