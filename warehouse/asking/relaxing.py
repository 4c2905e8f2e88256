"""Change a SELECT so that, on any replicate, it has a row for each group of the released rows.

A replicate's answer may lack a group because that fails a HAVING or a LIMIT there, or has no rows.
The relaxed query has no such filters, and gives the group as an empty one. So its count is 0, its
mean is NULL, and windows run over it as over any other.
"""

from collections.abc import Callable
from copy import deepcopy

from warehouse.asking import syntax
from warehouse.asking.normalizing import PUBLISHED
from warehouse.asking.syntax import PREFIX, Node, build

OUTER_JOINS = ("LEFT", "RIGHT", "FULL", "OUTER")

_IS_READ = f"{PREFIX}is_read"


def drop_filters(query: Node, uses_figure: Callable[[Node], bool]) -> None:
    """Remove whatever chooses among a SELECT's rows by their figures."""
    where = query["where_clause"]
    if where and not syntax.is_grouped(query):
        tests = where["children"] if where["type"] == "CONJUNCTION_AND" else [where]
        kept = [build("true") if uses_figure(test) else test for test in tests]
        query["where_clause"] = build(syntax.places(len(kept)).replace(",", " AND"), *kept)
    query.update(having=None, qualify=None, modifiers=[])


def keep_to_released_rows(tree: Node) -> None:
    """Have a part of a query read the released rows, whichever replicate the rest reads."""
    for node in syntax.walk(tree):
        node.pop(PUBLISHED, None)


def keep_released_groups(query: Node) -> None:
    """Add the released rows to what a GROUP BY reads, and keep its aggregates from them."""
    source = query["from_table"]
    items, where, alias = [build("*")], None, syntax.alias_of(source)
    if source["type"] == "JOIN":
        # Each table becomes a struct of the same name, so that `a.x` still means the same.
        items += [syntax.column(syntax.alias_of(each)) for each in syntax.sources_in(source)]
        where, query["where_clause"], alias = query["where_clause"], None, f"{PREFIX}joined"
    both = [
        deepcopy(syntax.select([*items, build(f"{flag} AS {_IS_READ}")], source))
        | {"where_clause": deepcopy(where)}
        for flag in ("true", "false")
    ]
    keep_to_released_rows(both[1])
    query["from_table"] = syntax.subquery(syntax.union_all(both), alias)
    for call in syntax.aggregates_in(query["select_list"]):
        syntax.add_filter(call, syntax.column(_IS_READ))
