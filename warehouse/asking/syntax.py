"""DuckDB's own syntax trees, as JSON: read, walk, build and write them."""

import json
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import cache
from typing import Any

import duckdb

from diffgen.errors import UsageError
from warehouse.storage import sql
from warehouse.storage.database import OFFLINE

Node = dict[str, Any]

# Each name that is added to a query starts so.
PREFIX = "_diffgen_"


@cache
def _parser() -> duckdb.DuckDBPyConnection:
    """An empty database, which only reads and writes SQL."""
    return duckdb.connect(config=OFFLINE | {"threads": 1})


def _ask_parser(query: str, *parameters: str) -> Any:
    with _parser().cursor() as cursor:
        return cursor.execute(query, parameters).fetchall()[0][0]


@cache
def aggregate_names() -> frozenset[str]:
    """DuckDB's aggregate functions, and those of its macros that hold one."""
    listed = "SELECT list(function_name) FROM duckdb_functions() WHERE function_type = 'aggregate'"
    macros = ("geomean", "geometric_mean", "weighted_avg", "wavg")
    return frozenset([*_ask_parser(listed), *macros, "json_group_array", "json_group_object"])


def parse(text: str) -> Node:
    """The tree of one SELECT."""
    found = json.loads(_ask_parser("SELECT json_serialize_sql(CAST(? AS VARCHAR))", text))
    if found["error"]:
        raise UsageError(f"`ask` cannot read this query: {found['error_message']}")
    return dict(found["statements"][0]["node"])


def unparse(query: Node) -> str:
    tree = json.dumps({"error": False, "statements": [{"node": query}]})
    return str(_ask_parser("SELECT json_deserialize_sql(CAST(? AS JSON))", tree))


def expression_sql(expression: Node) -> str:
    return unparse(select([named(expression, "")])).removeprefix("SELECT ")


def walk(tree: object, *, into_subqueries: bool = True) -> Iterator[Node]:
    """Every node, each before those within it."""
    if isinstance(tree, dict):
        yield tree
        for key, child in list(tree.items()):
            if isinstance(child, dict | list) and (into_subqueries or key != "subquery"):
                yield from walk(child, into_subqueries=into_subqueries)
    elif isinstance(tree, list):
        for child in tree:
            yield from walk(child, into_subqueries=into_subqueries)


def rewritten(tree: Any, change: Callable[[Node], Node | None]) -> Any:
    """A copy, in which each outermost node for which `change` gives another is replaced."""
    if isinstance(tree, list):
        return [rewritten(child, change) for child in tree]
    if not isinstance(tree, dict):
        return tree
    return change(tree) or {key: rewritten(child, change) for key, child in tree.items()}


def with_operands(expression: Node, change: Callable[[Node], Node]) -> Node:
    """A copy of an expression, with each of the expressions directly within it changed."""

    def operand(node: Node) -> Node | None:
        is_operand = node is not expression and node.get("class") not in (None, "TYPE")
        return change(node) if is_operand else None

    return dict(rewritten(expression, operand))


def become(node: Node, other: Node) -> None:
    """Change a node where it stands."""
    other = dict(other)
    node.clear()
    node.update(other)


@cache
def _template(text: str) -> Node:
    return parse(text)


def build(template: str, *operands: Node) -> Node:
    """The expression `template`, with the operands in the places of `$1`, `$2` and so on."""

    def fill(node: Node) -> Node | None:
        if node.get("class") != "PARAMETER":
            return None
        return named(operands[int(node["identifier"]) - 1], "")

    return dict(rewritten(_template(f"SELECT {template}")["select_list"][0], fill))


def places(count: int) -> str:
    """`$1, $2, ...`, for a template."""
    return ", ".join(f"${number + 1}" for number in range(count))


def named(expression: Node, alias: str) -> Node:
    return deepcopy(expression) | {"alias": alias}


def column(*names: str) -> Node:
    return build("x") | {"column_names": list(names)}


def text(value: str) -> Node:
    return build(sql.text(value))


def called(call: Node, function: str, arguments: Sequence[Node]) -> Node:
    """Another function with the same filter and window."""
    changed = named(call, "")
    changed.update(function_name=function, schema="", catalog="")
    changed["qualified_name"] = {"path": [function]}
    changed["arguments"] = [{"name": "", "expression": named(each, "")} for each in arguments]
    if "order_bys" in changed:
        changed["order_bys"]["orders"] = []
    return changed


def arguments_of(call: Node) -> list[Node]:
    return [argument["expression"] for argument in call["arguments"]]


def select(items: Sequence[Node] | None = None, source: Node | None = None) -> Node:
    """`SELECT items FROM source`, by default of all columns."""
    query = deepcopy(_template("SELECT *"))
    query["select_list"] = query["select_list"] if items is None else list(items)
    query["from_table"] = source or query["from_table"]
    return query


def subquery(query: Node, alias: str, columns: Sequence[str] = ()) -> Node:
    """`(query) AS alias(columns)`, for a FROM clause."""
    source: Node = deepcopy(_template("FROM (SELECT 1)")["from_table"])
    source["subquery"]["node"] = query
    return source | {"alias": alias, "column_name_alias": list(columns)}


def scalar(query: Node) -> Node:
    """`(query)`, as an expression."""
    expression = build("(SELECT 1)")
    expression["subquery"]["node"] = query
    return expression


def union_all(queries: Sequence[Node]) -> Node:
    return deepcopy(_template("SELECT 1 UNION ALL SELECT 1")) | {"children": list(queries)}


def grouped(query: Node, keys: Sequence[Node]) -> Node:
    sets = [list(range(len(keys)))] if keys else []
    return query | {"group_expressions": list(keys), "group_sets": sets}


def distinct_on_first(count: int) -> Node:
    """The modifier `DISTINCT ON (1, 2, ...)`."""
    positions = ", ".join(str(number + 1) for number in range(count))
    return dict(deepcopy(_template(f"SELECT DISTINCT ON ({positions}) 1")["modifiers"][0]))


def add_filter(call: Node, condition: Node) -> None:
    """Narrow the rows that an aggregate reads."""
    if call["function_name"] in ("geomean", "geometric_mean", "weighted_avg", "wavg"):
        # A macro takes no FILTER.
        first = call["arguments"][0]
        first["expression"] = build("CASE WHEN $1 THEN $2 END", condition, first["expression"])
    else:
        call["filter"] = (
            build("$1 AND $2", call["filter"], condition) if call["filter"] else condition
        )


def is_aggregate(node: Node) -> bool:
    return node.get("class") == "FUNCTION" and node["function_name"] in aggregate_names()


def aggregates_in(tree: object) -> list[Node]:
    """The aggregates that belong to this query, and not to one within it."""
    return [node for node in walk(tree, into_subqueries=False) if is_aggregate(node)]


def is_grouped(query: Node) -> bool:
    """Whether a SELECT gives a row for each group, or one for all."""
    by_all = query["aggregate_handling"] == "FORCE_AGGREGATES"
    clauses = [query["select_list"], query["qualify"], query["modifiers"]]
    return bool(by_all or query["group_sets"] or query["having"] or aggregates_in(clauses))


def sources_in(source: Node) -> list[Node]:
    """The tables and subqueries of a FROM clause whose columns can be selected."""
    if source["type"] != "JOIN":
        return [] if source["type"] == "EMPTY" else [source]
    only_filters = source["join_type"] in ("SEMI", "ANTI")
    return sources_in(source["left"]) + ([] if only_filters else sources_in(source["right"]))


def alias_of(source: Node) -> str:
    return str(source["alias"] or source.get("table_name", ""))


def column_names(connection: duckdb.DuckDBPyConnection, query: Node) -> list[str]:
    """The names of a query's columns. It is bound, and not run."""
    return list(connection.sql(unparse(query)).columns)
