"""Check that a text is one SELECT of published tables, and give its tree in a plain form.

In that form each CTE is written out where it is used, each PIVOT is a GROUP BY, each subquery has
an alias, and the node of each table of `released` has its folded name under the key `PUBLISHED`.
"""

from collections.abc import Mapping
from copy import deepcopy
from itertools import count

import duckdb

from diffgen.errors import UsageError
from warehouse.asking import pivots, syntax
from warehouse.asking.syntax import PREFIX, Node
from warehouse.asking.tables import PublishedTables
from warehouse.storage.names import fold_name

PUBLISHED = "published_name"

_QUERIES = ("SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE")
# The others read files, change settings, or run SQL whose tables cannot be seen.
_TABLE_FUNCTIONS = ("range", "generate_series", "unnest", "json_each", "json_tree")
_CATALOG_FUNCTIONS = ("duckdb_tables", "duckdb_views", "duckdb_columns")
_ONE_SELECT = "`ask` takes one SELECT, and changes nothing."


def normalized(tables: PublishedTables, text: str) -> Node:
    if PREFIX in text.lower():
        raise UsageError(f"Names with `{PREFIX}` are for `ask` itself. Choose another.")
    if "\0" in text:
        raise UsageError("The query holds a NUL character.")
    kinds = [statement.type for statement in tables.connection.extract_statements(text)]
    if kinds == [duckdb.StatementType.MULTI]:
        text = pivots.with_value_lists(text)
        kinds = [statement.type for statement in tables.connection.extract_statements(text)]
        if kinds == [duckdb.StatementType.MULTI]:
            raise UsageError(f"{_ONE_SELECT} In a PIVOT, list the values after IN, or give no IN.")
    if kinds != [duckdb.StatementType.SELECT]:
        raise UsageError(_ONE_SELECT)
    tree = syntax.parse(text)
    for node in syntax.walk(tree):
        _refuse_other_than_reading(node)
    _Normalizer(tables).visit(tree, {})
    return tree


def _refuse_other_than_reading(node: Node) -> None:
    kind = str(node.get("type"))
    if kind.endswith("_NODE") and kind not in _QUERIES:
        raise UsageError(_ONE_SELECT)
    if kind == "TABLE_FUNCTION":
        name = node["function"].get("function_name")
        if name not in (*_TABLE_FUNCTIONS, *_CATALOG_FUNCTIONS):
            raise UsageError(f"`ask` reads only the published tables, so it refuses `{name}`.")
    if node.get("show_type") == "SUMMARY":
        raise UsageError("SUMMARIZE gives its figures as text, with no margins. Use a SELECT.")
    if node.get("class") == "PARAMETER":
        raise UsageError("`ask` takes no parameters. Write the value into the query.")


class _Normalizer:
    def __init__(self, tables: PublishedTables) -> None:
        self.tables, self.numbers = tables, count()

    def visit(self, tree: object, ctes: Mapping[str, Node | None]) -> None:
        """`ctes` has the subquery for each name in scope, or None within a recursive one."""
        if isinstance(tree, list):
            for child in tree:
                self.visit(child, ctes)
        if not isinstance(tree, dict):
            return
        if "cte_map" in tree:
            ctes = self._take_ctes(tree, dict(ctes))
        self.visit(list(tree.values()), ctes)
        if tree.get("type") == "BASE_TABLE":
            self._resolve(tree, ctes)
        elif tree.get("type") == "PIVOT" and tree["aggregates"]:
            syntax.become(tree, pivots.as_group_by(self.tables.connection, tree))
        elif tree.get("class") == "COLUMN_REF":
            names = tree["column_names"]
            if len(names) > 2 and fold_name(names[0]) == "released":
                del names[0]
        elif syntax.is_aggregate(tree) and tree["schema"] not in ("", "main"):
            # `x.sum()` is `sum(x)`.
            operands = [syntax.column(*tree["qualified_name"]["path"][:-1])]
            call = syntax.called(tree, tree["function_name"], operands + syntax.arguments_of(tree))
            syntax.become(tree, syntax.named(call, tree["alias"]))
        if tree.get("type") in ("SUBQUERY", "PIVOT") and "class" not in tree:
            tree["alias"] = tree["alias"] or f"{PREFIX}source_{next(self.numbers)}"
        elif tree.get("type") == "TABLE_FUNCTION":
            tree["alias"] = tree["alias"] or tree["function"]["function_name"]

    def _take_ctes(self, query: Node, ctes: dict[str, Node | None]) -> dict[str, Node | None]:
        """Move a query's CTEs into the scope."""
        entries, query["cte_map"]["map"] = query["cte_map"]["map"], []
        for entry in entries:
            name, body, columns = entry["key"], entry["value"]["query_node"], []
            if body["type"] == "RECURSIVE_CTE_NODE":
                self.visit(body, ctes | {fold_name(name): None})
                body = syntax.parse(f"FROM {syntax.expression_sql(syntax.column(name))}")
                body["cte_map"]["map"] = [entry]
            else:
                self.visit(body, ctes)
                columns = entry["value"]["aliases"]
            ctes[fold_name(name)] = syntax.subquery(body, name, columns)
        return ctes

    def _resolve(self, table: Node, ctes: Mapping[str, Node | None]) -> None:
        name = table["table_name"]
        if table["schema_name"] or fold_name(name) not in ctes:
            table[PUBLISHED] = self.tables.find(table["schema_name"], name)
            if table["catalog_name"]:
                raise UsageError(f"Leave out the catalog `{table['catalog_name']}`.")
        elif cte := ctes[fold_name(name)]:
            own = table["column_name_alias"]
            kept = {"alias": syntax.alias_of(table), "sample": table["sample"]}
            columns = [*own, *cte["column_name_alias"][len(own) :]]
            syntax.become(table, deepcopy(cte) | kept | {"column_name_alias": columns})


def tables_read(tree: object) -> list[str]:
    """The names of the tables of `released` within a tree."""
    return [node[PUBLISHED] for node in syntax.walk(tree) if node.get(PUBLISHED)]
