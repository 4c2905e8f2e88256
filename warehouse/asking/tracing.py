"""Tell a query's figures from its keys, and add the hidden columns that their margins need.

A *figure* is a column that comes from an aggregate of the released rows. Hidden columns carry its
terms, and a key that names each row's group, up from where the rows are grouped to the answer.
They follow the query's own columns, and change none of its rows.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from itertools import count

import duckdb

from diffgen.errors import UsageError
from warehouse.asking import relaxing, stars, syntax, terms
from warehouse.asking.normalizing import PUBLISHED, tables_read
from warehouse.asking.syntax import PREFIX, Node, build
from warehouse.asking.tables import PublishedTables
from warehouse.asking.terms import Term, TermKind, terms_in
from warehouse.storage.names import fold_name

_NOISY = (
    "A figure that reads a noisy table has no replicates to judge it by. Use that table's own "
    "`_margin`, or `released.margin`."
)
_PERSONAL = "A figure of one made-up person or row stands for nothing real, so it has no margin."


@dataclass(frozen=True)
class TracedColumn:
    """A column of a table or a query. It has a `formula` if it is a figure."""

    name: str
    formula: Node | None = None
    is_id: bool = False
    is_noisy: bool = False


@dataclass(frozen=True)
class TracedQuery:
    """What a table or a query gives: its own `columns`, and then the `hidden` ones.

    `key` is among those if it has figures. `is_of_groups` says that each row stands for a group,
    and not for one row or person.
    """

    columns: Sequence[TracedColumn]
    hidden: Sequence[str] = ()
    key: str | None = None
    is_of_groups: bool = False

    @property
    def has_figures(self) -> bool:
        return any(column.formula for column in self.columns)


@dataclass
class Tracer:
    """Traces queries, which it changes in place, and keeps all their terms by name.

    With `is_relaxed`, each query is also changed to keep any group that the released rows have.
    """

    tables: PublishedTables
    is_relaxed: bool = False
    terms: dict[str, Term] = field(default_factory=dict)
    numbers: Callable[[], int] = field(default_factory=lambda: count().__next__)

    def new_name(self) -> str:
        return f"{PREFIX}{self.numbers()}"

    def has_error(self, tree: object) -> bool:
        """Whether a tree reads a table that only estimates its source."""
        return any(
            self.tables.replicates_of(t) or self.tables.is_noisy(t) for t in tables_read(tree)
        )

    def reads_noisy(self, tree: object) -> bool:
        return any(map(self.tables.is_noisy, tables_read(tree)))

    def trace(self, query: Node, *, needs_key: bool = False) -> TracedQuery:
        if query["type"] == "SET_OPERATION_NODE":
            return self._set_operation(query, needs_key)
        if recursive := query["cte_map"]["map"]:
            if self.has_error(query) and any(map(syntax.is_aggregate, syntax.walk(recursive))):
                raise UsageError("`ask` cannot give margins through a recursive CTE's aggregates.")
            return self._untraced(query, query)
        return _SelectTracer(self, query).traced(needs_key)

    def trace_source(self, source: Node) -> TracedQuery:
        """One table or subquery of a FROM clause."""
        if source["type"] != "SUBQUERY":
            if source["type"] == "PIVOT" and any(
                self.trace_source(deepcopy(inner)).has_figures
                for inner in syntax.sources_in(source["source"])
            ):
                raise UsageError("`ask` cannot carry margins through UNPIVOT. Use UNION ALL.")
            return self._untraced(syntax.select(source=source), source)
        names = self._names(syntax.select(source=source))
        traced = self.trace(source["subquery"]["node"])
        given = source["column_name_alias"]
        names = names or [*given, *(column.name for column in traced.columns[len(given) :])]
        source["column_name_alias"] = names
        columns = [replace(c, name=name) for c, name in zip(traced.columns, names, strict=True)]
        return replace(traced, columns=columns)

    def _names(self, query: Node) -> list[str]:
        try:
            return syntax.column_names(self.tables.connection, query)
        except duckdb.BinderException:
            # It uses the columns of a query around it.
            return []

    def _untraced(self, query: Node, source: Node) -> TracedQuery:
        replicates = source.get(PUBLISHED) and self.tables.replicates_of(source[PUBLISHED])
        ids, is_noisy = replicates.ids if replicates else (), self.reads_noisy(source)
        names = self._names(query) or source.get("column_name_alias", [])
        columns = [TracedColumn(name, None, fold_name(name) in ids, is_noisy) for name in names]
        return TracedQuery(columns, is_of_groups=not self.has_error(source))

    def _set_operation(self, query: Node, needs_key: bool) -> TracedQuery:
        children = query["children"]
        looks = [self.trace(deepcopy(child)) for child in children]
        by_name = query["setop_type"] == "UNION_BY_NAME"
        if not needs_key and not any(look.has_figures for look in looks):
            columns = [_merged(each, []) for each in _side_by_side(looks, by_name)]
            return TracedQuery(columns, is_of_groups=all(look.is_of_groups for look in looks))
        if not query["setop_type"].startswith("UNION"):
            raise UsageError(f"`ask` cannot carry margins through {query['setop_type']}.")
        parts = [self.trace(child, needs_key=True) for child in children]
        key, hidden = self.new_name(), [name for part in parts for name in part.hidden]
        for number, (child, part) in enumerate(zip(children, parts, strict=True)):
            for name in set(part.hidden) & self.terms.keys():
                self.terms[name].branch = self.terms[name].branch or part.key
            if child["type"] != "SELECT_NODE" or child["modifiers"]:
                syntax.become(child, self._selected_from(child, part))
            own = dict(zip(part.hidden, child["select_list"][len(part.columns) :], strict=True))
            child["select_list"][len(part.columns) :] = [
                *(syntax.named(own.get(name) or build("NULL"), name) for name in hidden),
                syntax.named(build(f"'{number}' || $1", own[str(part.key)]), key),
            ]
        keys = [str(part.key) for part in parts]
        columns = [_merged(each, keys) for each in _side_by_side(parts, by_name)]
        traced = TracedQuery(columns, [*hidden, key], key, all(p.is_of_groups for p in parts))
        is_distinct, query["setop_all"] = not query["setop_all"], True
        if self.is_relaxed:
            query["modifiers"] = []
        if is_distinct or by_name:
            modifiers, query["modifiers"] = query["modifiers"], []
            syntax.become(query, self._selected_from(query, traced, by_name=by_name))
            if is_distinct and not self.is_relaxed:
                modifiers.insert(0, syntax.distinct_on_first(len(columns)))
            query["modifiers"] = modifiers
        return traced

    def _selected_from(self, query: Node, traced: TracedQuery, *, by_name: bool = False) -> Node:
        """A SELECT of a query's own columns, and then of the hidden ones."""
        names = [*(column.name for column in traced.columns), *traced.hidden]
        inner = names if by_name else [self.new_name() for _ in names]
        source = syntax.subquery(dict(query), self.new_name(), () if by_name else inner)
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
    return TracedColumn(columns[0].name, formula, is_id, is_noisy)


class _SelectTracer:
    """Traces one SELECT."""

    def __init__(self, tracer: Tracer, query: Node) -> None:
        self.tracer, self.query, self.original = tracer, query, deepcopy(query)
        self.is_grouped = syntax.is_grouped(query)
        self.sources = [
            (syntax.alias_of(source), tracer.trace_source(source))
            for source in syntax.sources_in(query["from_table"])
        ]
        self.reads_groups = all(source.is_of_groups for _, source in self.sources)
        known = [(alias, column.name) for alias, each in self.sources for column in each.columns]
        self.items = stars.written_out(tracer.tables.connection, self.original, known)
        self.groups = self._group_expressions()
        self.is_by_id = any(self._column(group).is_id for group in self.groups)
        self.aliases: dict[str, TracedColumn] = {}
        self.hidden: dict[str, Node] = {}
        # What a row's figures depend on, beside its group.
        self.depends_on: list[Node] = []

    def traced(self, needs_key: bool) -> TracedQuery:
        query, columns = self.query, []
        for item in self.items:
            name = item["alias"] or item.get("column_names", [""])[-1]
            name = name or syntax.expression_sql(item)
            columns.append(replace(self._column(item), name=name, formula=self._formula(item)))
            self.aliases[fold_name(item["alias"])] = columns[-1]
        modifiers = [m for m in query["modifiers"] if m["type"] == "DISTINCT_MODIFIER"]
        is_distinct = any(not modifier["distinct_on_targets"] for modifier in modifiers)
        if is_distinct:
            is_of_groups = not any(column.is_id for column in columns)
        else:
            is_of_groups = not self.is_by_id if self.is_grouped else self.reads_groups
        traced = TracedQuery(columns, is_of_groups=is_of_groups)
        if not (needs_key or traced.has_figures):
            syntax.become(query, self.original)
            return traced

        key = self._hide(self._key(columns))
        if self.is_grouped:
            query["from_table"], passed = self.original["from_table"], []
        else:
            passed = [name for _, source in self.sources for name in source.hidden]
        hidden = {name: syntax.column(name) for name in passed} | self.hidden
        query["select_list"] = self.items + [syntax.named(e, name) for name, e in hidden.items()]
        if is_distinct:
            syntax.become(modifiers[0], syntax.distinct_on_first(len(columns)))
        if self.tracer.is_relaxed:
            relaxing.drop_filters(query, self._uses_figure)
            if self.groups and tables_read(query["from_table"]):
                relaxing.keep_released_groups(query)
        return replace(traced, hidden=list(hidden), key=key)

    def _group_expressions(self) -> list[Node]:
        if self.query["aggregate_handling"] == "FORCE_AGGREGATES":
            found, figures = [], set()
            for item in self.items:
                within = list(syntax.walk(item, into_subqueries=False))
                if any(
                    syntax.is_aggregate(node)
                    or node.get("class") == "WINDOW"
                    or (self._is_free_name(node) and _name_of(node) in figures)
                    for node in within
                ):
                    figures.add(fold_name(item["alias"]))
                elif any(node.get("class") == "COLUMN_REF" for node in within):
                    found.append(item)
            return found
        by_alias = {fold_name(item["alias"]): item for item in self.items}
        found = []
        for group in self.query["group_expressions"]:
            if group.get("literal", {}).get("kind") == "INTEGER":
                group = self.items[int(group["literal"]["text"]) - 1]
            elif self._is_free_name(group):
                group = by_alias.get(_name_of(group), group)
            found.append(group)
        return found

    def _key(self, columns: Sequence[TracedColumn]) -> Node:
        """Text that is the same for the same group, in the rows and in any replicate."""
        if self.is_grouped:
            parts = list(self.groups)
            if len(self.query["group_sets"]) > 1:
                parts += [build("grouping($1)", group) for group in self.groups]
        else:
            keys = [source.key for _, source in self.sources]
            parts = [syntax.column(key) for key in keys if key] + self.depends_on
            joins = syntax.walk(self.query["from_table"], into_subqueries=False)
            is_outer = any(join.get("join_type") in relaxing.OUTER_JOINS for join in joins)
            has_subquery = any(node.get("class") == "SUBQUERY" for node in syntax.walk(self.items))
            if is_outer or has_subquery or (self.reads_groups and not all(keys)):
                parts += [i for i, c in zip(self.items, columns, strict=True) if not c.formula]
        return build(f"CAST(row({syntax.places(len(parts)) or 0}) AS VARCHAR)", *parts)

    def _hide(self, expression: Node) -> str:
        name = self.tracer.new_name()
        self.hidden[name] = expression
        return name

    def _term(self, expression: Node, term: Term) -> Node:
        name = self._hide(expression)
        self.tracer.terms[name] = term
        return syntax.column(name)

    def _source_column(self, node: Node) -> TracedColumn | None:
        names = [fold_name(name) for name in node["column_names"]]
        qualified = [s for alias, s in self.sources if names[1:] and fold_name(alias) == names[0]]
        sources, name = (
            (qualified, names[1]) if qualified else ([s for _, s in self.sources], names[0])
        )
        return next((c for s in sources for c in s.columns if fold_name(c.name) == name), None)

    def _is_free_name(self, node: Node) -> bool:
        """Whether this is a name that the FROM clause lacks, and so perhaps an alias."""
        return node.get("class") == "COLUMN_REF" and not self._source_column(node)

    def _column(self, node: Node) -> TracedColumn:
        """The column of the FROM clause that an expression is, or else what it takes from them."""
        if node["class"] == "COLUMN_REF" and (found := self._source_column(node)):
            return found
        is_noisy = any(column.is_noisy for column in self._columns_in(node))
        return TracedColumn("", is_noisy=is_noisy or self.tracer.reads_noisy(node))

    def _columns_in(self, tree: object) -> list[TracedColumn]:
        within = syntax.walk(tree, into_subqueries=False)
        found = (self._source_column(n) for n in within if n.get("class") == "COLUMN_REF")
        return [column for column in found if column]

    def _uses_figure(self, tree: object) -> bool:
        return any(column.formula for column in self._columns_in(tree))

    def _formula(self, node: Node) -> Node | None:
        """An expression in terms of hidden columns, or None if it holds no figure."""
        if syntax.is_aggregate(node):
            return self._aggregate(node)
        if node["class"] == "WINDOW":
            return self._window(node)
        if node["class"] == "SUBQUERY":
            return self._subquery(node)
        if node["class"] == "COLUMN_REF":
            found = self._source_column(node)
            is_key = any(
                g["class"] == "COLUMN_REF" and self._column(g) is found for g in self.groups
            )
            if found and (is_key or not self.is_grouped):
                return None if self.is_grouped else found.formula
            alias = self.aliases.get(_name_of(node))
            return alias.formula if alias else None
        formulas: dict[int, Node | None] = {}

        def look(operand: Node) -> Node:
            formulas[id(operand)] = self._formula(operand)
            return operand

        syntax.with_operands(node, look)
        if not any(formulas.values()):
            return None
        formula = syntax.with_operands(node, lambda each: formulas[id(each)] or self._exact(each))
        return formula | {"alias": ""}

    def _exact(self, node: Node) -> Node:
        """A part of a formula that is no figure."""
        classes = {each.get("class") for each in syntax.walk(node)}
        if not classes & {"COLUMN_REF", "SUBQUERY", "WINDOW"} or node["class"] == "LAMBDA":
            return deepcopy(node)
        term = terms.uncovered(_NOISY) if self._column(node).is_noisy else Term(TermKind.EXACT)
        is_grouping = any(each.get("type") == "GROUPING_FUNCTION" for each in syntax.walk(node))
        if node["class"] != "COLUMN_REF" and not (classes & {"SUBQUERY", "WINDOW"} or is_grouping):
            # By itself it may be worked out for rows that a CASE kept it from.
            node = build("TRY($1)", node)
        self.depends_on.append(node)
        return self._term(node, term)

    def _inherited(self, formulas: Sequence[Node | None]) -> Term | None:
        """The first term of some figures whose error cannot be known."""
        used = (self.tracer.terms.get(name) for formula in formulas for name in terms_in(formula))
        return next((replace(t) for t in used if t and t.kind is TermKind.UNCOVERED), None)

    def _is_count(self, formula: Node | None) -> bool:
        term = formula and self.tracer.terms.get(formula.get("column_names", [""])[0])
        return isinstance(term, Term) and term.kind is TermKind.COUNT

    def _of_rows(self, call: Node) -> Term:
        is_of_ids = any(column.is_id for column in self._columns_in(call["arguments"]))
        return terms.term_of_rows(call, self.original, self._hide, is_of_ids=is_of_ids)

    def _aggregate(self, call: Node) -> Node | None:
        read = [call, self.original["from_table"], self.query["where_clause"]]
        if not self.tracer.has_error(read):
            return None
        figures = [column.formula for column in self._columns_in(call["arguments"])]
        if self.tracer.reads_noisy(read):
            term = terms.uncovered(_NOISY)
        elif inherited := self._inherited(figures):
            term = inherited
        elif self.is_by_id:
            term = Term(TermKind.PERSONAL, caveat=_PERSONAL)
        elif self.reads_groups:
            first = [self._column(each).formula for each in syntax.arguments_of(call)[:1]]
            is_of_counts = any(map(self._is_count, first))
            term = terms.term_of_groups(call, is_of_counts=is_of_counts, is_of_figures=any(figures))
        else:
            term = self._of_rows(call)
        return self._term(call, term)

    def _window(self, call: Node) -> Node | None:
        orders = [order["expression"] for order in call["orders"]]
        arguments = [self._formula(each) for each in syntax.arguments_of(call)]
        placing = [(each, self._formula(each)) for each in (*orders, *call["partitions"])]
        figures = [*arguments, *(formula for _, formula in placing)]
        read = [self.original["from_table"], self.query["where_clause"]]
        is_aggregate = call["function_name"] in syntax.aggregate_names()
        if not (any(figures) or (is_aggregate and self.tracer.has_error(read))):
            return None
        self.depends_on += [each for each, formula in placing if not formula]
        is_of_groups = not self.is_by_id if self.is_grouped else self.reads_groups
        if self.tracer.reads_noisy(read):
            term = terms.uncovered(_NOISY)
        elif inherited := self._inherited(figures):
            term = inherited
        elif any(self._column(each).is_id for each, _ in placing) or (
            not is_of_groups and not is_aggregate
        ):
            term = Term(TermKind.PERSONAL, caveat=_PERSONAL)
        elif not is_of_groups:
            term = self._of_rows(call)
        elif terms.is_rank(call) and orders and (ranked := placing[0][1]):
            term = terms.rank(call, ranked, self._hide)
        else:
            is_of_counts = any(map(self._is_count, arguments[:1]))
            term = terms.term_of_groups(
                call, is_of_counts=is_of_counts, is_of_figures=any(arguments)
            )
        return self._term(call, term)

    def _subquery(self, node: Node) -> Node | None:
        if node["subquery_type"] != "SCALAR":
            tested = self._formula(node["child"]) if node["child"] else None
            return tested and self._term(node, self._inherited([tested]) or Term(TermKind.SMOOTH))
        inner = deepcopy(node["subquery"]["node"])
        traced = replace(self.tracer, is_relaxed=False).trace(inner)
        if not traced.has_figures:
            return None
        for name in traced.hidden:
            source = syntax.subquery(inner, self.tracer.new_name())
            self.hidden[name] = syntax.scalar(syntax.select([syntax.column(name)], source))
        return traced.columns[0].formula


def _name_of(reference: Node) -> str:
    return fold_name(reference["column_names"][0])
