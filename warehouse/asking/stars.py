"""Write out the columns that a SELECT's `*`, `COLUMNS(...)` and `#1` stand for."""

from collections import Counter
from collections.abc import Sequence

import duckdb

from warehouse.asking import syntax
from warehouse.asking.syntax import Node
from warehouse.storage.names import fold_name

# The alias of a column's table, and its name.
Qualified = tuple[str, str]


def written_out(
    connection: duckdb.DuckDBPyConnection, query: Node, columns: Sequence[Qualified]
) -> list[Node]:
    """The select list, with one item for each column. `columns` are those of the FROM clause."""

    def by_name(node: Node) -> Node | None:
        if node.get("class") != "POSITIONAL_REFERENCE":
            return node if "select_list" in node else None
        return syntax.named(syntax.column(*columns[node["index"] - 1]), node["alias"])

    items = []
    for item in syntax.rewritten(query["select_list"], by_name):
        within = syntax.walk(item, into_subqueries=False)
        stars = [n for n in within if n.get("class") == "STAR" and (n["columns"] or n is item)]
        if not stars:
            items.append(item)
            continue
        try:
            names = syntax.column_names(connection, syntax.select([item], query["from_table"]))
            each = _columns_of(connection, stars[0], query["from_table"], columns)
        except duckdb.BinderException:
            # A subquery that uses an outer one's columns does not bind by itself.
            if item["class"] != "STAR" or item["columns"] or item["exclude_list"]:
                raise
            names, each = [name for _, name in columns], [syntax.column(*c) for c in columns]
        for name, expression in zip(names, each, strict=True):
            items.append(syntax.named(_filled(item, stars, expression), name))
    return items


def _filled(item: Node, stars: Sequence[Node], expression: Node) -> Node:
    def fill(node: Node) -> Node | None:
        return syntax.named(expression, "") if any(node is star for star in stars) else None

    return dict(syntax.rewritten(item, fill))


def _columns_of(
    connection: duckdb.DuckDBPyConnection, star: Node, source: Node, columns: Sequence[Qualified]
) -> list[Node]:
    bare = star | {"alias": "", "rename_list": []}
    names = syntax.column_names(connection, syntax.select([bare], source))
    replaced = {fold_name(entry["key"]): entry["value"] for entry in star["replace_list"]}
    left_out = {
        (fold_name(entry.get("table", "")), fold_name(entry["column"]))
        for entry in star["qualified_exclude_list"]
    }
    found, seen = [], Counter[str]()
    for name in names:
        folded = fold_name(name)
        homes = [
            alias
            for alias, own in columns
            if fold_name(own) == folded and (fold_name(alias), folded) not in left_out
        ]
        if folded in replaced:
            found.append(replaced[folded])
        elif star["relation_name"]:
            found.append(syntax.column(star["relation_name"], name))
        elif len(homes) == sum(fold_name(other) == folded for other in names):
            found.append(syntax.column(homes[seen[folded]], name))
        else:
            # A join has merged the columns of this name, by USING.
            found.append(syntax.column(name))
        seen[folded] += 1
    return found
