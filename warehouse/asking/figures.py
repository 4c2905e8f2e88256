"""The margins of an answer's figures: the formula's, widened to what their terms' floors imply.

Each figure also has an *unrounded* form, which is its formula with no rounding, and with 0 for the
count or sum of no rows. Replicates move that where they are too near to move the figure itself.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import duckdb
import numpy as np
import pandas as pd

from diffgen.arrays import Floats
from diffgen.margins import is_unmoved
from warehouse.asking import floors, syntax
from warehouse.asking.replicating import KEY, LABEL, Replication
from warehouse.asking.syntax import PREFIX, Node, build
from warehouse.asking.tables import PublishedTables
from warehouse.asking.terms import RANK_STEPS, FigureTerm, TermKind, levels_around, terms_in
from warehouse.asking.traced import TracedQuery
from warehouse.storage import sql

# The temporary table that holds the answer, with its hidden columns.
ANSWER = f"{PREFIX}answer"

_ROUNDINGS = ("round", "round_even", "roundbankers", "floor", "ceil", "ceiling", "trunc")
_NUMBER_TYPES = ("INT", "DECIMAL", "NUMERIC", "FLOAT", "DOUBLE", "REAL")
_FLOORS = f"{PREFIX}floors"
_UNDEFINED = (
    "A figure has an infinite margin where its group may really be empty or nearly so, or where a "
    "replicate leaves it undefined."
)
_UNMOVED = "A figure that no replicate moves has an infinite margin, as they cannot judge it."


def is_number(type_name: str) -> bool:
    base = type_name.upper().partition("(")[0]
    is_plain = base.isalnum() and not type_name.endswith("]") and base != "INTERVAL"
    return is_plain and any(word in base for word in (*_NUMBER_TYPES, "BIGNUM"))


def stored_names(traced: TracedQuery) -> list[str]:
    """The names of the columns of `ANSWER`."""
    return [*(f"{PREFIX}column_{at}" for at in range(len(traced.columns))), *traced.hidden]


class FigureMargins:
    """Works out the margins of the figures at some `places` among the columns of `ANSWER`."""

    def __init__(
        self,
        tables: PublishedTables,
        traced: TracedQuery,
        terms: Mapping[str, FigureTerm],
        places: Sequence[int],
    ) -> None:
        self.tables, self.connection, self.traced = tables, tables.connection, traced
        self.names, self.notes = stored_names(traced), dict[str, None]()
        types = self.connection.sql(f"FROM {ANSWER}").types
        self.numeric = {n for n, t in zip(self.names, types, strict=True) if is_number(str(t))}
        # Each figure's own column and its formula. One that is only ranked by has no column.
        self.figures = [(self.names[at], traced.columns[at].formula or {}) for at in places]
        self.terms: dict[str, FigureTerm] = {}
        self.ranked: dict[str, int] = {}
        for _, formula in self.figures:
            for name in (n for n in terms_in(formula) if n in terms and n not in self.terms):
                self.terms[name] = terms[name]
                if ranked := terms[name].ranked:
                    self.ranked[name] = len(self.figures)
                    self.figures.append(("", ranked))
        self.quantiles = [
            name
            for name, term in self.terms.items()
            if term.kind is TermKind.QUANTILE and name in self.numeric
        ]
        # By each term that reads a group of rows, the hidden column that has the group's size.
        self.sizes = {
            name: size
            for name, term in self.terms.items()
            if (size := name if term.kind is TermKind.COUNT else term.size)
            and size in self.numeric
            and name not in self.ranked
        }

    def margins(self, query: Node, relaxed_query: Callable[[], Node]) -> tuple[Floats, Replication]:
        """The margins as (row, figure), and the replicates' runs that they come from."""
        answer = self.connection.sql(self._readout(f"FROM {ANSWER}")).df()
        count, numbers = len(self.figures), self._numbers(answer)
        is_size = np.arange(numbers.shape[1]) >= 2 * count
        runs = Replication(
            self.tables, query, relaxed_query, self._readout, self._numbers, answer, is_size
        )
        values, unrounded, _ = np.hsplit(numbers, [count, 2 * count])
        of_values, margins, of_sizes = np.hsplit(runs.margins(), [count, 2 * count])
        # With no replicates at all, every term is uncovered.
        empty = max((each.empty_margin for each in runs.sets), default=np.inf)
        with np.errstate(all="ignore"):
            doubted = {}
            if runs.reads_child:
                shares = floors.doubted_share(runs.sizes, of_sizes)
                doubted = dict(zip(self.sizes, shares.T, strict=True))
            least = self._floors(empty, min(runs.row_weights, default=1), doubted)
            # A figure that is ranked by comes after the rank.
            for at in reversed(range(count)):
                for name in set(terms_in(self.figures[at][1])) & self.ranked.keys():
                    least[name] = self._rank_floor(name, margins[:, self.ranked[name]])
                margins[:, at] = self._widened(at, unrounded[:, at], margins[:, at], least)
            margins = np.maximum(of_values, margins + np.nan_to_num(abs(values - unrounded)))
        return margins, runs

    @cached_property
    def _unrounded(self) -> list[Node]:
        """Each figure's unrounded form, or NULL for one that cannot be worked out by itself."""

        def change(node: Node) -> Node | None:
            if node.get("class") == "COLUMN_REF":
                term = self.terms.get(node["column_names"][0])
                is_total = (
                    term and term.is_zero_if_empty and node["column_names"][0] in self.numeric
                )
                return build("coalesce($1, 0)", node) if is_total else None
            if node.get("class") == "FUNCTION" and node["function_name"] in _ROUNDINGS:
                inner = syntax.arguments_of(node)[:1]
            elif node.get("class") == "CAST" and is_number(node["type_expr"]["type_name"]):
                inner = [node["child"]]
            else:
                return None
            return build("CAST($1 AS DOUBLE)", *syntax.rewritten(inner, change)) if inner else None

        forms = [syntax.rewritten(formula, change) for _, formula in self.figures]
        return [
            form
            if formula["class"] == "COLUMN_REF" or self._binds(form)
            else build("CAST(NULL AS DOUBLE)")
            for form, (_, formula) in zip(forms, self.figures, strict=True)
        ]

    def _binds(self, form: Node) -> bool:
        try:
            self.connection.sql(f"SELECT {_as_double(form)} FROM {ANSWER}").columns  # noqa: B018
        except duckdb.BinderException:
            return False
        return True

    @cached_property
    def _read_columns(self) -> str:
        keys = [n for n, c in zip(self.names, self.traced.columns, strict=False) if not c.formula]
        texts = [f"coalesce(CAST({key} AS VARCHAR), 'NULL')" for key in keys]
        label = f"concat_ws(' / ', {', '.join(texts)})" if keys else "''"
        unrounded = [_as_double(form) for form in self._unrounded]
        values = [
            f"coalesce(CAST({name or 'NULL'} AS DOUBLE), {form})"
            for (name, _), form in zip(self.figures, unrounded, strict=True)
        ]
        sizes = [f"coalesce(CAST({size} AS DOUBLE), 0)" for size in self.sizes.values()]
        numbers = [f"{each} AS n{at}" for at, each in enumerate(values + unrounded + sizes)]
        return ", ".join([f"{self.traced.key} AS {KEY}", f"{label} AS {LABEL}", *numbers])

    def _readout(self, query: str) -> str:
        return f"SELECT {self._read_columns} FROM ({query}) AS answer({', '.join(self.names)})"

    def _numbers(self, read: pd.DataFrame) -> Floats:
        """The figures, then their unrounded forms, and then the `sizes`."""
        return read.filter(regex=r"^n\d+$").to_numpy(float, na_value=np.nan)

    @cached_property
    def _hidden(self) -> pd.DataFrame:
        """The answer's hidden columns that floors depend on."""
        terms = self.terms.values()
        numbers = [*self.terms, *(term.size for term in terms)]
        columns = [f"CAST({n} AS DOUBLE) AS {n}" for n in numbers if n in self.numeric]
        columns += {term.around for term in terms if term.around}
        columns += {f"{t.branch} IS NULL AS {t.branch}" for t in terms if t.branch}
        query = f"SELECT {', '.join(['1', *columns])} FROM {ANSWER}"
        return pd.DataFrame(self.connection.sql(query).df())

    def _values(self, name: str | None) -> Floats:
        return self._hidden[name].to_numpy(float, na_value=np.nan)

    def _around(self, name: str) -> Floats:
        term = self.terms[name]
        width = len(RANK_STEPS if term.kind is TermKind.RANK else levels_around(term.level))
        around = np.full((len(self._hidden), width), np.nan)
        for at, values in enumerate(self._hidden[term.around]):
            if np.ndim(values):
                around[at] = np.ma.filled(values, np.nan)
        return around

    def _floors(
        self, empty_margin: float, weight: float, doubted_shares: Mapping[str, Floats]
    ) -> dict[str, Floats]:
        """The floor of each term but the ranks."""
        empty = empty_margin / weight
        numeric = {name: term for name, term in self.terms.items() if name in self.numeric}
        spreads, rows = floors.spreads_of(self.tables, numeric), len(self._hidden)
        found = {}
        for name, term in self.terms.items():
            sizes = np.nan_to_num(self._values(term.size)) if term.size else np.full(rows, np.inf)
            doubted = doubted_shares.get(name, np.zeros(rows))
            if term.kind in (TermKind.UNCOVERED, TermKind.PERSONAL):
                found[name] = np.full(rows, np.inf)
            elif term.kind is TermKind.COUNT:
                counts = self._values(name) if name in numeric else np.zeros(rows)
                found[name] = floors.count_floor(counts, empty_margin, doubted)
            elif name in self.quantiles:
                values, around = self._values(name), self._around(name)
                cells = self.tables.cell_edges(*term.origin) if term.origin else ()
                found[name] = np.maximum.reduce(
                    [
                        floors.quantile_floor(values, sizes, around, term.level, empty, doubted),
                        floors.step_floor(values, spreads[name]),
                        floors.heap_floor(values, cells),
                    ]
                )
            elif name in spreads:
                floor = floors.sum_floor if term.kind is TermKind.SUM else floors.mean_floor
                found[name] = floor(self._values(name), sizes, spreads[name], empty, doubted)
            elif term.size:
                found[name] = floors.smooth_floor(sizes, empty, doubted)
        return found

    def _rank_floor(self, name: str, ranked_margins: Floats) -> Floats:
        gaps, sizes = self._around(name), self._values(self.terms[name].size)
        return floors.rank_floor(gaps, sizes, ranked_margins)

    def _widened(
        self, at: int, values: Floats, margins: Floats, least: Mapping[str, Floats]
    ) -> Floats:
        """One figure's margins: at least as far as any one of its terms can move it."""
        is_judged, is_covered = np.ones(len(values), bool), np.ones(len(values), bool)
        has_terms = np.zeros(len(values), bool)
        for name in terms_in(self.figures[at][1]):
            if (term := self.terms.get(name)) is None or term.kind is TermKind.EXACT:
                continue
            is_there = np.ones(len(values), bool)
            if term.branch:
                is_there = ~self._hidden[term.branch].to_numpy(bool)
            if name in least:
                floor = np.where(is_there, least[name], 0.0)
                margins = np.maximum(margins, self._effect(at, name, values, floor))
            if term.caveat:
                self.notes[term.caveat] = None
            if term.kind in (TermKind.UNCOVERED, TermKind.PERSONAL):
                is_covered &= ~is_there
            # The floor of a quantile or a rank says by itself whether it could be another.
            if name not in self.quantiles and name not in self.ranked:
                is_judged &= ~is_there
            has_terms |= is_there
        if (np.isinf(margins) & is_covered).any():
            self.notes[_UNDEFINED] = None
        if (unmoved := is_unmoved(values, margins) & ~(is_judged & has_terms)).any():
            self.notes[_UNMOVED] = None
        return np.where(unmoved, np.inf, margins)

    def _effect(self, at: int, name: str, values: Floats, floor: Floats) -> Floats:
        """How far a figure moves if one term moves by its floor, up or down."""
        if self.figures[at][1]["class"] == "COLUMN_REF":
            return floor
        is_finite = np.isfinite(floor)
        if name not in self.numeric or not (floor[is_finite] > 0).any():
            return np.where(is_finite, 0.0, np.inf)
        term, own = self.terms[name], self._values(name)
        own = np.nan_to_num(own) if term.is_zero_if_empty else own
        lowest = 0 if term.kind is TermKind.COUNT else -np.inf
        moved = pd.DataFrame({"up": own + floor, "down": np.maximum(own - floor, lowest)})

        def with_term(side: str) -> str:
            def change(node: Node) -> Node | None:
                is_term = node.get("column_names") == [name]
                return syntax.column(_FLOORS, side) if is_term else None

            return _as_double(syntax.rewritten(self._unrounded[at], change))

        self.connection.register(_FLOORS, moved)
        try:
            found = self.connection.execute(
                f"SELECT {with_term('up')} AS up, {with_term('down')} AS down "
                f"FROM {ANSWER} POSITIONAL JOIN {sql.name(_FLOORS)}"
            ).df()
        except duckdb.BinderException:
            # The formula has a function that takes only whole numbers.
            return np.where(floor > 0, np.inf, 0.0)
        effect = np.abs(found.to_numpy(float, na_value=np.nan) - values[:, None]).max(axis=1)
        return np.where(floor == 0, 0.0, np.where(is_finite & ~np.isnan(effect), effect, np.inf))


def _as_double(form: Node) -> str:
    return f"TRY(CAST({syntax.expression_sql(form)} AS DOUBLE))"
