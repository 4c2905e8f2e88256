"""Find the formula of each column of one SELECT, and the hidden columns for its terms."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace

from warehouse.asking import syntax, terms
from warehouse.asking.syntax import Node, build
from warehouse.asking.terms import FigureTerm, Origins, TermKind, TermRegister, terms_in
from warehouse.asking.traced import FromClause, Trace, TracedColumn, has_error, reads_noisy
from warehouse.storage.names import fold_name

# The functions that give their first argument as it is in one of the rows that they read.
_PICKS = (
    *("min", "max", "first", "last", "any_value", "arbitrary", "arg_min", "arg_max", "min_by"),
    *("max_by", "lag", "lead", "first_value", "last_value", "nth_value"),
)
_NOISY = (
    "A figure that reads a noisy table has no replicates to judge it by. Use that table's own "
    "`_margin`, or `released.margin`."
)
_PERSONAL = "A figure of one made-up person or row stands for nothing real, so it has no margin."


class SelectFormulas:
    """The formulas of a `query`, which reads `read` and is grouped by `groups`.

    `hidden` gathers the columns to add to it. `depends_on` gathers what else than its sources'
    groups a row's figures depend on.
    """

    def __init__(
        self,
        query: Node,
        read: FromClause,
        groups: Sequence[Node],
        register: TermRegister,
        trace: Trace,
    ) -> None:
        self.query, self.read, self.groups = query, read, groups
        self.register, self.trace = register, trace
        self.is_grouped = syntax.is_grouped(query)
        self.is_by_id = any(read.column(group).is_id for group in groups)
        self.is_of_groups = not self.is_by_id if self.is_grouped else read.is_of_groups
        self.hidden: dict[str, Node] = {}
        self.depends_on: list[Node] = []
        self._aliases: dict[str, Node | None] = {}
        conditions = self._origins([query["from_table"], query["where_clause"]])
        self._filtered_by = conditions.union(*(source.picked_by for _, source in read.sources))

    @property
    def picked_by(self) -> Origins:
        choices = [self.groups, self.query["having"], self.query["qualify"]]
        return self._filtered_by | self._origins(choices)

    def _origins(self, tree: object) -> Origins:
        return self.read.origins_in(tree, self.query["select_list"])

    def column(self, item: Node) -> TracedColumn:
        """The next item of the select list."""
        name = item["alias"] or item.get("column_names", [""])[-1] or syntax.expression_sql(item)
        formula = self._aliases[fold_name(item["alias"])] = self._formula(item)
        return replace(
            self.read.column(item), name=name, formula=formula, origins=self._origins(item)
        )

    def hide(self, expression: Node) -> str:
        name = self.register.new_name()
        self.hidden[name] = expression
        return name

    def group_key(self) -> list[Node]:
        """What is the same for the same group, in the released rows and in any replicate."""
        parts = []
        for group in self.groups:
            key = self._joined_key(group)
            parts.append(build("min($1)", syntax.column(key)) if key else group)
        if len(self.query["group_sets"]) > 1:
            parts += [build("grouping($1)", group) for group in self.groups]
        return parts

    def _joined_key(self, group: Node) -> str | None:
        """The key of the figure that a group is, if that is only joined on, as a grand total is."""
        found = self.read.find(group)
        is_joined = found and found[1].formula and found[0].is_of_groups and self.read.sources[1:]
        return found[0].key if found and is_joined else None

    def _formula(self, node: Node) -> Node | None:
        """An expression in terms of hidden columns, or None if it holds no figure."""
        if syntax.is_aggregate(node):
            return self._aggregate(node)
        if node["class"] == "WINDOW":
            return self._window(node)
        if node["class"] == "SUBQUERY":
            return self._subquery(node)
        if node["class"] == "COLUMN_REF":
            return self._reference(node)
        formulas: dict[int, Node | None] = {}

        def look(operand: Node) -> Node:
            formulas[id(operand)] = self._formula(operand)
            return operand

        syntax.with_operands(node, look)
        if not any(formulas.values()):
            return None
        formula = syntax.with_operands(node, lambda each: formulas[id(each)] or self._exact(each))
        return formula | {"alias": ""}

    def _reference(self, node: Node) -> Node | None:
        found = self.read.find(node)
        if found and not self.is_grouped:
            return found[1].formula
        if found and any(self.read.find(group) == found for group in self.groups):
            if (formula := found[1].formula) and self._joined_key(node):
                return self._carried(formula, lambda value: build("first($1)", value))
            return None
        return self._aliases.get(fold_name(node["column_names"][0]))

    def _exact(self, node: Node) -> Node:
        """A part of a formula that is no figure."""
        classes = {each.get("class") for each in syntax.walk(node)}
        if not classes & {"COLUMN_REF", "SUBQUERY", "WINDOW"} or node["class"] == "LAMBDA":
            return deepcopy(node)
        is_noisy = self.read.column(node).is_noisy
        is_grouping = any(each.get("type") == "GROUPING_FUNCTION" for each in syntax.walk(node))
        is_plain = not (
            classes & {"SUBQUERY", "WINDOW"} or is_grouping or syntax.aggregates_in(node)
        )
        if is_plain and node["class"] != "COLUMN_REF":
            # By itself it may be worked out for rows that a CASE kept it from.
            node = build("TRY($1)", node)
        self.depends_on.append(node)
        return self._term(node, terms.uncovered(_NOISY) if is_noisy else FigureTerm(TermKind.EXACT))

    def _aggregate(self, call: Node) -> Node | None:
        if not has_error(self.read.tables, self._input_of(call)):
            return None
        # An aggregate's argument is an expression of the rows that it reads.
        each_row = SelectFormulas(syntax.select(), self.read, [], self.register, self.trace)
        used = self.read.found_in(call["arguments"][:1])
        is_of_groups = all(source.is_of_groups for source, _ in used)
        argument = None
        if is_of_groups and any(column.formula for _, column in used):
            argument = each_row.column(syntax.arguments_of(call)[0]).formula
        figures = [column.formula for column in self.read.columns_in(call["arguments"])]
        if term := self._uncovered(call, figures, is_personal=self.is_by_id):
            return self._term(call, term)
        known = each_row.hidden
        if argument and (picked := self._picked(call, argument, known)):
            return picked
        if argument and self.read.is_of_groups:
            return self._term(call, self._of_groups(call, argument, known))
        return self._term(call, self._of_rows(call))

    def _window(self, call: Node) -> Node | None:
        orders = [order["expression"] for order in call["orders"]]
        arguments = [self._formula(each) for each in syntax.arguments_of(call)]
        placing = [(each, self._formula(each)) for each in (*orders, *call["partitions"])]
        figures = [*arguments, *(formula for _, formula in placing)]
        is_aggregate = call["function_name"] in syntax.aggregate_names()
        if not any(figures) and not (
            is_aggregate and has_error(self.read.tables, self._input_of(call))
        ):
            return None
        self.depends_on += [each for each, formula in placing if not formula]
        is_personal = any(self.read.column(each).is_id for each, _ in placing)
        is_personal |= not (self.is_of_groups or is_aggregate)
        argument = arguments[0] if arguments and self.is_of_groups else None
        if term := self._uncovered(call, figures, is_personal=is_personal):
            return self._term(call, term)
        if argument:
            picked = self._picked(call, argument, self.hidden)
            return picked or self._term(call, self._of_groups(call, argument, self.hidden))
        if is_aggregate:
            return self._term(call, self._of_rows(call))
        if terms.is_rank(call) and orders and (ranked := placing[0][1]):
            return self._term(call, terms.rank(call, ranked, self.hide))
        return self._term(call, FigureTerm(TermKind.SMOOTH))

    def _subquery(self, node: Node) -> Node | None:
        if node["subquery_type"] != "SCALAR":
            tested = self._formula(node["child"]) if node["child"] else None
            return tested and self._term(
                node, self._uncovered(node, [tested]) or FigureTerm(TermKind.SMOOTH)
            )
        traced = self.trace(inner := deepcopy(node["subquery"]["node"]))
        if not traced.has_figures:
            return None
        for name in traced.hidden:
            source = syntax.subquery(inner, self.register.new_name())
            self.hidden[name] = syntax.scalar(syntax.select([syntax.column(name)], source))
        return traced.columns[0].formula

    def _term(self, expression: Node, term: FigureTerm) -> Node:
        name, sets = self.hide(expression), self.query["group_sets"]
        keys = [[self.groups[at] for at in each] for each in sets] if sets[1:] else [self.groups]
        relates = [self._filtered_by | self._origins([expression, each]) for each in keys]
        self.register[name] = replace(term, relates=() if term.kind is TermKind.EXACT else relates)
        return syntax.column(name)

    def _input_of(self, call: Node) -> list[Node]:
        return [call, self.query["from_table"], self.query["where_clause"]]

    def _uncovered(
        self, call: Node, figures: Sequence[Node | None], *, is_personal: bool = False
    ) -> FigureTerm | None:
        """The term for a function of some figures, if its error cannot be known."""
        if reads_noisy(self.read.tables, self._input_of(call)):
            return terms.uncovered(_NOISY)
        for term in (term for formula in figures for term in self.register.of(formula)):
            if term.kind is TermKind.UNCOVERED:
                return terms.uncovered(term.caveat)
        return FigureTerm(TermKind.PERSONAL, caveat=_PERSONAL) if is_personal else None

    def _of_rows(self, call: Node) -> FigureTerm:
        is_of_ids = any(column.is_id for column in self.read.columns_in(call["arguments"]))
        term = terms.term_of_rows(call, self.query, self.hide, is_of_ids=is_of_ids)
        origins = self._origins(term.argument)
        return replace(term, origin=min(origins)) if len(origins) == 1 else term

    def _of_groups(self, call: Node, argument: Node, known: dict[str, Node]) -> FigureTerm:
        def added_up(name: str) -> str:
            return self.hide(syntax.called(call, "sum", [known.get(name) or syntax.column(name)]))

        inner = self.register.of(argument)
        return terms.term_of_groups(
            call, inner, added_up, is_bare=argument["class"] == "COLUMN_REF"
        )

    def _picked(self, call: Node, argument: Node, known: dict[str, Node]) -> Node | None:
        """The formula for one group's figure, as `lag` or `max` picks it, which keeps its terms."""
        name, (value, *others) = call["function_name"], syntax.arguments_of(call)
        is_ranked = any(term.ranked for term in self.register.of(argument))
        # A last argument gives `lag` a default, or has the others give a list.
        if name not in _PICKS or is_ranked or len(others) > (name not in ("min", "max")):
            return None

        def pick(column: Node) -> Node:
            column = known.get(column["column_names"][0], column)
            if name in ("min", "max"):
                return syntax.called(call, f"arg_{name}", [column, value])
            picked = syntax.named(call, "")
            picked["arguments"][0]["expression"] = syntax.named(column, "")
            return picked

        return self._carried(argument, pick)

    def _carried(self, formula: Node, pick: Callable[[Node], Node]) -> Node:
        """The same formula, over hidden columns that `pick` takes from those of its terms."""

        def carry(name: str | None) -> str | None:
            return name and self.hide(pick(syntax.column(name)))

        names = {name: str(carry(name)) for name in terms_in(formula)}
        for old, new in names.items():
            if term := self.register.get(old):
                further = {key: carry(getattr(term, key)) for key in ("size", "around", "branch")}
                self.register[new] = replace(term, **further)  # type: ignore[arg-type]

        def rename(node: Node) -> Node | None:
            old = node.get("column_names", [""])[0]
            return syntax.column(names[old]) if old in names else None

        return dict(syntax.rewritten(formula, rename))
