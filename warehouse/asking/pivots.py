"""Turn a PIVOT into the GROUP BY that it stands for, which has the same columns on any rows."""

from itertools import accumulate, pairwise, product

import duckdb

from diffgen.errors import UsageError
from warehouse.asking import syntax
from warehouse.asking.syntax import PREFIX, Node, build
from warehouse.storage.names import fold_name

# Stands for the values of a PIVOT that lists none. DuckDB gives no tree for such a query.
_ALL_VALUES = f"{PREFIX}values"
_AFTER_ON = {"using", "group", "order", "limit", "offset", "union", "except", "intersect", ";"}


def with_value_lists(text: str) -> str:
    """The query, with `IN` and a placeholder after each `PIVOT ... ON x` that has no `IN`."""
    raw = text.encode()
    starts = [start for start, _ in duckdb.tokenize(text)]
    words = [
        raw[start:end].decode().strip().lower()
        for start, end in zip(starts, [*starts[1:], len(raw)], strict=True)
    ]
    depths = list(accumulate((w[:1] in "([{") - (w[:1] in ")]}") for w in words))
    inserts: list[tuple[int, str]] = []
    for at in (at for at, word in enumerate(words) if word in ("pivot", "pivot_wider")):
        if at and words[at - 1] not in ("(", ")", "all", "union", "name"):
            continue
        end = next((i for i in range(at, len(words)) if depths[i] < depths[at]), len(words))
        own = [i for i in range(at, end) if depths[i] == depths[at]]
        inner = [words[i] for i in range(at, end) if depths[i] == depths[at] + 1]
        if words[at + 1 : at + 2] == ["("] and "for" in inner:
            continue
        # Each join of its source has an ON of its own.
        ons = [i for i in own if words[i] == "on"]
        stop = next((i for i in own if ons and i > ons[0] and words[i] in _AFTER_ON), end)
        if not (ons := [i for i in ons if i < stop]):
            continue
        cuts = [ons[-1], *(i for i in own if ons[-1] < i < stop and words[i] == ","), stop]
        for first, last in pairwise(cuts):
            if last > first + 1 and not any(words[i] == "in" for i in own if first < i < last):
                after = starts[last] if last < len(starts) else len(raw)
                inserts += [(starts[first + 1], "("), (after, f"\n) IN {_ALL_VALUES} ")]
    for place, added in sorted(inserts, reverse=True):
        raw = raw[:place] + added.encode() + raw[place:]
    return raw.decode()


def as_group_by(connection: duckdb.DuckDBPyConnection, pivot: Node) -> Node:
    """The subquery that gives what a PIVOT does."""
    source = pivot["source"]
    for axis in pivot["pivots"]:
        if axis["pivot_enum"] == _ALL_VALUES:
            values = _values(connection, axis["pivot_expressions"][0], source)
            listed = [{"values": [], "star_expr": value, "alias": ""} for value in values]
            axis.update(pivot_enum="", entries=listed)
    names = syntax.column_names(connection, syntax.select(source=pivot))
    cells = []
    for *entries, figure in product(*(a["entries"] for a in pivot["pivots"]), pivot["aggregates"]):
        cells.append(cell := syntax.named(figure, ""))
        for axis, entry in zip(pivot["pivots"], entries, strict=True):
            for call in syntax.aggregates_in(cell):
                syntax.add_filter(call, _matches(axis["pivot_expressions"], entry["star_expr"]))
    keys = [syntax.column(name) for name in pivot["groups"] or _other_columns(connection, pivot)]
    items = [syntax.named(item, name) for item, name in zip(keys + cells, names, strict=True)]
    return syntax.subquery(syntax.grouped(syntax.select(items, source), keys), pivot["alias"])


def _values(connection: duckdb.DuckDBPyConnection, expression: Node, source: Node) -> list[Node]:
    listed = build(
        "list(DISTINCT CAST($1 AS VARCHAR) ORDER BY CAST($1 AS VARCHAR)) FILTER ($1 IS NOT NULL)",
        expression,
    )
    ((values,),) = connection.execute(syntax.unparse(syntax.select([listed], source))).fetchall()
    if not values:
        raise UsageError("No rows have a value for the PIVOT to make a column of.")
    return [syntax.text(value) for value in values]


def _matches(expressions: list[Node], entry: Node) -> Node:
    values = syntax.arguments_of(entry) if len(expressions) > 1 else [entry]
    tests = []
    for expression, value in zip(expressions, values, strict=True):
        if value["class"] == "COLUMN_REF":
            value = syntax.text(value["column_names"][-1])
        is_text = value.get("literal", {}).get("kind") == "STRING"
        test = "CAST($1 AS VARCHAR) = $2" if is_text else "$1 IS NOT DISTINCT FROM $2"
        tests.append(build(test, expression, value))
    return build(syntax.places(len(tests)).replace(",", " AND"), *tests)


def _other_columns(connection: duckdb.DuckDBPyConnection, pivot: Node) -> list[str]:
    """The columns that a PIVOT groups by if it names none: all that it does not use."""
    used = {
        fold_name(node["column_names"][-1])
        for node in syntax.walk(
            [pivot["aggregates"], *(axis["pivot_expressions"] for axis in pivot["pivots"])]
        )
        if node.get("class") == "COLUMN_REF"
    }
    names = syntax.column_names(connection, syntax.select(source=pivot["source"]))
    return [name for name in names if fold_name(name) not in used]
