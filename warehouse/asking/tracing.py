"""Tell a query's figures from its keys, and add the hidden columns that their margins need.

A *figure* is a column that comes from an aggregate of the released rows. Hidden columns carry its
terms, and a key that names each row's group, up from where the rows are grouped to the answer.
They follow the query's own columns, and change none of its rows.
"""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace

import duckdb

from diffgen.errors import UsageError
from warehouse.asking import relaxing, stars, syntax
from warehouse.asking.formulas import SelectFormulas
from warehouse.asking.normalizing import PUBLISHED, tables_read
from warehouse.asking.syntax import Node, build
from warehouse.asking.tables import PublishedTables
from warehouse.asking.terms import Origin, TermRegister
from warehouse.asking.traced import FromClause, TracedColumn, TracedQuery, has_error, reads_noisy
from warehouse.asking.unions import trace_union
from warehouse.storage.names import fold_name

UNCLEAR_COLUMNS = "`ask` cannot tell this query's columns apart. Select each by its name."


@dataclass(frozen=True)
class Tracer:
    """Traces queries, which it changes in place, and keeps all their terms.

    With `is_relaxed`, each query is also changed to keep any group that the released rows have.
    Either way, one query's hidden columns get the same names.
    """

    tables: PublishedTables
    is_relaxed: bool = False
    terms: TermRegister = field(default_factory=TermRegister)

    def trace(self, query: Node, *, needs_key: bool = False) -> TracedQuery:
        if query["type"] == "SET_OPERATION_NODE":
            return trace_union(
                query, self.trace, self.terms, needs_key=needs_key, is_relaxed=self.is_relaxed
            )
        if recursive := query["cte_map"]["map"]:
            has_aggregates = any(map(syntax.is_aggregate, syntax.walk(recursive)))
            if has_aggregates and has_error(self.tables, query):
                raise UsageError("`ask` cannot give margins through a recursive CTE's aggregates.")
            return self._untraced(query, query)
        return self._select(query, needs_key)

    def _select(self, query: Node, needs_key: bool) -> TracedQuery:
        original, is_grouped = deepcopy(query), syntax.is_grouped(query)
        strict = replace(self, is_relaxed=False)
        read = (strict if is_grouped else self).trace_from(query["from_table"])
        known = [(alias, column.name) for alias, each in read.sources for column in each.columns]
        items = stars.written_out(self.tables.connection, original, known)
        groups = _group_expressions(query, items, read)
        formulas = SelectFormulas(original, read, groups, self.terms, strict.trace)
        columns = [formulas.column(item) for item in items]
        distinct = [m for m in query["modifiers"] if m.get("distinct_on_targets") == []]
        is_of_groups = not any(c.is_id for c in columns) if distinct else formulas.is_of_groups
        traced = TracedQuery(columns, is_of_groups=is_of_groups, picked_by=formulas.picked_by)
        if not (needs_key or traced.has_figures):
            syntax.become(query, original)
            return traced

        parts = formulas.group_key() if is_grouped else _row_key(query, formulas, items, columns)
        key = formulas.hide(
            build(f"CAST(row({syntax.places(len(parts)) or 0}) AS VARCHAR)", *parts)
        )
        passed = [] if is_grouped else [name for _, each in read.sources for name in each.hidden]
        hidden = {name: syntax.column(name) for name in passed} | formulas.hidden
        query["select_list"] = items + [syntax.named(each, name) for name, each in hidden.items()]
        for modifier in distinct:
            syntax.become(modifier, syntax.distinct_on_first(len(columns)))
        if self.is_relaxed:
            relaxing.drop_filters(query, read.uses_figure)
            if is_grouped:
                self._fix_chosen_groups(query, read, [items, groups])
            if groups and tables_read(query["from_table"]):
                relaxing.keep_released_groups(query)
        return replace(traced, hidden=list(hidden), key=key)

    def _fix_chosen_groups(self, query: Node, read: FromClause, selected: object) -> None:
        """Have each subquery that only chooses groups, such as the top five, keep its choice."""
        used = [source for source, column in read.found_in(selected) if column.formula]
        nodes = syntax.sources_in(query["from_table"])
        for node, (_, source) in zip(nodes, read.sources, strict=True):
            if source.is_of_groups and not read.is_of_groups and source not in used:
                relaxing.keep_to_released_rows(node)
        for node in syntax.walk(query["where_clause"], into_subqueries=False):
            if node.get("class") == "SUBQUERY":
                inner = Tracer(self.tables).trace(deepcopy(node["subquery"]["node"]))
                if inner.is_of_groups and not inner.has_figures:
                    relaxing.keep_to_released_rows(node)

    def trace_from(self, clause: Node) -> FromClause:
        sources = [(syntax.alias_of(s), self._source(s)) for s in syntax.sources_in(clause)]
        return FromClause(self.tables, sources)

    def _source(self, source: Node) -> TracedQuery:
        if source["type"] == "PIVOT":
            within = self.trace_from(deepcopy(source["source"]))
            if any(each.has_figures for _, each in within.sources):
                raise UsageError("`ask` cannot carry margins through UNPIVOT. Use UNION ALL.")
        if source["type"] != "SUBQUERY":
            return self._untraced(syntax.select(source=source), source)
        names = self._names(syntax.select(source=source))
        traced, given = self.trace(source["subquery"]["node"]), source["column_name_alias"]
        names = names or [*given, *(column.name for column in traced.columns[len(given) :])]
        if len(names) != len(traced.columns):
            raise UsageError(UNCLEAR_COLUMNS)
        source["column_name_alias"] = names
        columns = [replace(c, name=name) for c, name in zip(traced.columns, names, strict=True)]
        return replace(traced, columns=columns)

    def _untraced(self, query: Node, source: Node) -> TracedQuery:
        """A table, or something else that has no figures."""
        replicates = source.get(PUBLISHED) and self.tables.replicates_of(source[PUBLISHED])
        ids, is_noisy = replicates.ids if replicates else (), reads_noisy(self.tables, source)
        names = self._names(query) or source.get("column_name_alias", [])
        columns = [TracedColumn(name, None, fold_name(name) in ids, is_noisy) for name in names]
        for at, column in enumerate(columns):
            if replicates and not column.is_id:
                origin = Origin(source[PUBLISHED], fold_name(column.name))
                columns[at] = replace(column, origins=frozenset([origin]))
        return TracedQuery(columns, is_of_groups=not has_error(self.tables, source))

    def _names(self, query: Node) -> list[str]:
        try:
            return syntax.column_names(self.tables.connection, query)
        except duckdb.BinderException:
            # It uses the columns of a query around it.
            return []


def _group_expressions(query: Node, items: Sequence[Node], read: FromClause) -> list[Node]:
    """What a SELECT groups by, with positions, aliases and ALL written out."""
    found = []
    if query["aggregate_handling"] == "FORCE_AGGREGATES":
        figures: set[str | None] = set()
        for item in items:
            within = list(syntax.walk(item, into_subqueries=False))
            classes = {node.get("class") for node in within}
            aliases = set(map(read.alias_named, within))
            if syntax.aggregates_in(item) or "WINDOW" in classes or aliases & figures:
                figures.add(fold_name(item["alias"]))
            elif "COLUMN_REF" in classes:
                found.append(item)
    by_alias: dict[str | None, Node] = {fold_name(item["alias"]): item for item in items}
    for group in query["group_expressions"]:
        if group.get("literal", {}).get("kind") == "INTEGER":
            found.append(items[int(group["literal"]["text"]) - 1])
        else:
            found.append(by_alias.get(read.alias_named(group), group))
    return found


def _row_key(
    query: Node, formulas: SelectFormulas, items: Sequence[Node], columns: Sequence[TracedColumn]
) -> list[Node]:
    """What tells apart the rows of a SELECT that does not group. Rows with one key must agree."""
    keys = [source.key for _, source in formulas.read.sources]
    parts = [syntax.column(key) for key in keys if key] + formulas.depends_on
    joins = syntax.walk(query["from_table"], into_subqueries=False)
    is_outer = any(join.get("join_type") in relaxing.OUTER_JOINS for join in joins)
    has_subquery = any(node.get("class") == "SUBQUERY" for node in syntax.walk(list(items)))
    if is_outer or has_subquery or (formulas.read.is_of_groups and not all(keys)):
        parts += [item for item, column in zip(items, columns, strict=True) if not column.formula]
    return parts
