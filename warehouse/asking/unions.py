"""Trace a UNION, whose figure in each row is that of the part which the row comes from."""

from collections.abc import Sequence
from copy import deepcopy

from diffgen.errors import UsageError
from warehouse.asking import syntax
from warehouse.asking.syntax import Node, build
from warehouse.asking.terms import Origins, TermRegister
from warehouse.asking.traced import Trace, TracedColumn, TracedQuery
from warehouse.storage.names import fold_name


def trace_union(
    query: Node, trace: Trace, terms: TermRegister, *, needs_key: bool, is_relaxed: bool
) -> TracedQuery:
    """Every part gets the hidden columns of all the parts, with NULL for those of the others."""
    children = query["children"]
    looks = [trace(deepcopy(child)) for child in children]
    by_name = query["setop_type"] == "UNION_BY_NAME"
    picked_by = Origins().union(*(look.picked_by for look in looks))
    if not needs_key and not any(look.has_figures for look in looks):
        columns = [_merged(each, []) for each in _side_by_side(looks, by_name)]
        is_of_groups = all(look.is_of_groups for look in looks)
        return TracedQuery(columns, is_of_groups=is_of_groups, picked_by=picked_by)
    if not query["setop_type"].startswith("UNION"):
        raise UsageError(f"`ask` cannot carry margins through {query['setop_type']}.")
    parts = [trace(child, needs_key=True) for child in children]
    key, hidden = terms.new_name(), [name for part in parts for name in part.hidden]
    for number, (child, part) in enumerate(zip(children, parts, strict=True)):
        for name in set(part.hidden) & terms.keys():
            terms[name].branch = terms[name].branch or part.key
        if child["type"] != "SELECT_NODE" or child["modifiers"]:
            syntax.become(child, _selected_from(terms, child, part))
        own = dict(zip(part.hidden, child["select_list"][len(part.columns) :], strict=True))
        child["select_list"][len(part.columns) :] = [
            *(syntax.named(own.get(name) or build("NULL"), name) for name in hidden),
            syntax.named(build(f"'{number}' || $1", own[str(part.key)]), key),
        ]
    keys = [str(part.key) for part in parts]
    columns = [_merged(each, keys) for each in _side_by_side(parts, by_name)]
    traced = TracedQuery(
        columns, [*hidden, key], key, all(p.is_of_groups for p in parts), picked_by
    )
    is_distinct, query["setop_all"] = not query["setop_all"], True
    if is_relaxed:
        query["modifiers"] = []
    if is_distinct or by_name:
        modifiers, query["modifiers"] = query["modifiers"], []
        syntax.become(query, _selected_from(terms, query, traced, by_name=by_name))
        if is_distinct and not is_relaxed:
            modifiers.insert(0, syntax.distinct_on_first(len(columns)))
        query["modifiers"] = modifiers
    return traced


def _selected_from(
    terms: TermRegister, query: Node, traced: TracedQuery, *, by_name: bool = False
) -> Node:
    """A SELECT of a query's own columns, and then of the hidden ones."""
    names = [*(column.name for column in traced.columns), *traced.hidden]
    inner = names if by_name else [terms.new_name() for _ in names]
    source = syntax.subquery(dict(query), terms.new_name(), () if by_name else inner)
    items = [syntax.named(syntax.column(a), b) for a, b in zip(inner, names, strict=True)]
    return syntax.select(items, source)


def _side_by_side(parts: Sequence[TracedQuery], by_name: bool) -> list[list[TracedColumn]]:
    """For each column of a UNION, that of each of its parts."""
    if not by_name:
        return [list(each) for each in zip(*(part.columns for part in parts), strict=True)]
    named = [{fold_name(column.name): column for column in part.columns} for part in parts]
    first: dict[str, TracedColumn] = {}
    for columns in named:
        for name, column in columns.items():
            first.setdefault(name, TracedColumn(column.name))
    return [[columns.get(name, absent) for columns in named] for name, absent in first.items()]


def _merged(columns: Sequence[TracedColumn], keys: Sequence[str]) -> TracedColumn:
    formula = None
    for column, key in zip(columns, keys, strict=False):
        if column.formula:
            formula = build(
                "CASE WHEN $1 IS NOT NULL THEN $2 ELSE $3 END",
                *(syntax.column(key), column.formula, formula or build("NULL")),
            )
    is_id, is_noisy = any(c.is_id for c in columns), any(c.is_noisy for c in columns)
    origins = Origins().union(*(column.origins for column in columns))
    return TracedColumn(columns[0].name, formula, is_id, is_noisy, origins)
