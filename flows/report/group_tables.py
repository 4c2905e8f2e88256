"""Choose the report's tables by group, and lay them out for the page's script to show.

Each column has a table of its own, and a mean of each number. Each two columns have a cross-tab.
A wide or a long release gets as many of those as the page has room and time for.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations
from math import prod
from typing import Any

import numpy as np

from diffgen.arrays import Flags, Ints
from diffgen.schema.axes import Axis
from diffgen.synthesis.links import Link, fewer_groups
from flows.report import estimates
from flows.report.display_names import missing_name, shortened
from flows.report.estimates import Amount, GroupFigures, TalliedRelease
from flows.report.groupings import Grouping, grouping, plain_name, readable_axis, typed_value
from flows.report.rounding import ShownFigure, cell_text, shown_figure
from flows.report.tallies import add_up
from warehouse.releases.versions import StoredRelease

# A category's groups in a table of its own, and along one side of a cross-tab. More would show
# rarer values, and use up PAGE_FIGURES sooner.
VALUES_ALONE, VALUES_CROSSED = 60, 25
# A number gets a range for every so many `empty_margin`s of rows, between these two numbers of
# ranges. More ranges would show a finer shape, of which more is drowned.
EMPTY_MARGINS_A_RANGE, RANGES = 40, (3, 8)
# The figures of all cross-tabs and means, which set the page's size, and their stored rows added
# up, which set the time to make it. Past either, the page has only the SQL of further tables.
PAGE_FIGURES, ROW_VISITS = 120_000, 300_000_000
# The page opens on a cross-tab only if most of its counts are clear: this share of them have a
# margin under this part of themselves. Looser values would open on tables that say less.
CLEAR_SHARE, CLEAR_MARGIN = 0.8, 0.25
# It prefers a table that fits a phone: with this many lines, and at most this many columns.
PHONE_LINES, PHONE_COLUMNS = range(3, 11), 3


@dataclass(frozen=True)
class PlannedTable:
    """The counts and shares of the columns at some `places`, or else the mean of another."""

    places: tuple[int, ...]
    by: tuple[Grouping, ...]
    mean_of: int | None = None

    @property
    def key(self) -> str:
        """What `page.js` looks it up by."""
        mean = "" if self.mean_of is None else f":{self.mean_of}"
        return ",".join(map(str, self.places)) + mean

    @property
    def figure_count(self) -> int:
        """A count has a share along each axis."""
        cells = prod(len(each.names) for each in self.by)
        return cells * (1 + len(self.by) if self.mean_of is None else 1)


def rows_table(stored: StoredRelease, prefix: str = "") -> str:
    """The name of a version's rows, or of the table with this `prefix`, as one would type it."""
    return "released." + plain_name(stored.entry(f"{prefix}_rows")["table_name"])


class GroupTables:
    """The tables of one stored release. `codes` are the leaves of some of its rows."""

    def __init__(
        self, stored: StoredRelease, links: Sequence[Link], codes: Ints, *, is_noise: bool
    ) -> None:
        self._stored, self._codes, self._is_noise = stored, codes, is_noise
        self._columns, self._links = stored.spec.columns, {link.pair: link for link in links}
        self._factor: float | None = stored.row.get("margin_factor")
        self._empty: float = stored.empty_margin or 0.0
        rows = stored.connection.sql(f"FROM {stored.stored_rows}")
        self._types = dict(zip(rows.columns, map(str, rows.types), strict=True))
        self._grouping = cache(self._new_grouping)
        self._alone, self._crossed = (self._by_column(n) for n in (VALUES_ALONE, VALUES_CROSSED))
        self._amounts = {i: self._amount(i) for i, c in enumerate(self._columns) if c.is_amount}
        names, weight = stored.spec.column_names, stored.spec.table.weight
        self._weight = self._amounts.pop(names.index(weight)) if weight else None
        self._label = names.index(stored.spec.label) if stored.spec.label else None

    @property
    def amounts(self) -> list[tuple[int, str]]:
        """The place and the name of each column that has a mean."""
        return [(i, self._columns[i].name) for i in self._amounts if len(self._columns) > 1]

    @property
    def row_count(self) -> ShownFigure:
        """The number of rows, with no weights, of a release that has replicates."""
        return shown_figure(self._stored.total, self._tallied.total_margin(self._alone[0]))

    @cached_property
    def first(self) -> tuple[int, ...]:
        """The columns that the page opens on: a clear, small table, by the label if it can be."""

        def appeal(choice: tuple[tuple[int, ...], Flags]) -> tuple[float, ...]:
            places, is_clear = choice
            clear, (lines, *across) = float(is_clear.mean()), is_clear.shape
            return (
                min(clear, CLEAR_SHARE),
                min(is_clear.shape) > 1 and max(across, default=0) <= PHONE_COLUMNS,
                len(places),
                lines in PHONE_LINES,
                places[-1] == self._label,
                self._columns[places[0]].scale is None,
                clear,
            )

        return max(self._clear_counts(), key=appeal)[0]

    @property
    def content(self) -> dict[str, Any]:
        """All that `page.js` needs to show any table, and to write its SQL."""
        stored, numbers = self._stored, dict[tuple[int, Grouping], int]()

        def number(place: int, groups: Grouping) -> int:
            return numbers.setdefault((place, groups), len(numbers))

        tables = {
            plan.key: {"by": list(map(number, plan.places, plan.by))} | self._cells(plan)
            for plan in self._plans
        }
        columns = [
            {
                "name": column.name,
                "sql": self._value(place),
                "alone": number(place, self._alone[place]),
                "crossed": number(place, self._crossed[place]),
            }
            for place, column in enumerate(self._columns)
        ]
        # Formats 1 and 2 left a huge table's sample at its own size.
        weight = "_weight" if stored.row_count != stored.total else None
        if stored.spec.table.weight:
            weight = self._value(stored.spec.column_names.index(stored.spec.table.weight))
        return {
            "rows": rows_table(stored),
            "weight": weight,
            "unit": "Population" if self._weight else "Rows",
            "drownedPoints": estimates.DROWNED_POINTS,
            "columns": columns,
            "amounts": [place for place, _ in self.amounts],
            "first": self.first,
            "groupings": [self._described(*key) for key in numbers],
            "tables": tables,
            "verdicts": {f"{a},{b}": link.verdict for (a, b), link in self._links.items()},
            "doubts": {
                f"{a},{b}": doubt
                for (a, b), doubt in stored.layout.doubtful_pairs(stored.spec.domain).items()
            },
        }

    def _value(self, place: int) -> str:
        column = self._columns[place]
        return typed_value(column, self._types[column.name])

    def _amount(self, place: int) -> Amount:
        value, is_whole = self._value(place), self._columns[place].markers is None
        is_present = "1" if is_whole else f"CAST({value} IS NOT NULL AS INTEGER)"
        return Amount(f"CAST({value} AS DOUBLE)", is_present)

    def _new_grouping(self, axis: Axis) -> Grouping:
        column = self._columns[axis.column]
        possible = self._stored.spec.domain.rulebook.possible((Axis.leaves(axis.column, column),))
        return grouping(column, axis, self._types[column.name], possible)

    def _mass(self, place: int) -> Ints:
        return np.bincount(self._codes[:, place], minlength=self._columns[place].size)

    def _by_column(self, values: int) -> list[Grouping]:
        ranges = RANGES[1]
        if self._empty:
            ranges = int(np.clip(self._stored.total / self._empty / EMPTY_MARGINS_A_RANGE, *RANGES))
        return [
            self._grouping(readable_axis(place, column, self._mass(place), values, ranges))
            for place, column in enumerate(self._columns)
        ]

    def _judged(self, axis: Axis) -> Grouping:
        """The groups in which a verdict holds, merged further if they are many."""
        mass = np.bincount(axis.lookup, self._mass(axis.column)).astype(float)
        keys = fewer_groups(self._columns[axis.column], axis, mass, VALUES_CROSSED)
        return self._grouping(Axis.of(axis.column, keys[axis.lookup].tolist()))

    @cached_property
    def _plans(self) -> list[PlannedTable]:
        plans = [PlannedTable((place,), (by,)) for place, by in enumerate(self._alone)]
        query = f"SELECT count(*) FROM {self._stored.stored_rows}"
        ((rows,),) = self._stored.connection.execute(query).fetchall()
        parts = len(self._stored.spec.schema.tables)
        figures_left, tables_left = PAGE_FIGURES // parts, ROW_VISITS // parts // max(rows, 1)
        for plan in self._further_tables():
            figures_left, tables_left = figures_left - plan.figure_count, tables_left - 1
            if min(figures_left, tables_left) < 0:
                break
            plans.append(plan)
        return plans

    def _further_tables(self) -> Iterator[PlannedTable]:
        """Those with the label first, then the pairs with a verdict, then the earlier columns'."""
        judged = cache(self._judged)
        for a, b in sorted(
            combinations(range(len(self._columns)), 2),
            key=lambda pair: (self._label not in pair, pair not in self._links, pair[::-1]),
        ):
            # With no margins, a verdict is all that speaks for a table.
            link = self._links.get((a, b)) if self._factor is None else None
            by = tuple(map(judged, link.axes)) if link else (self._crossed[a], self._crossed[b])
            yield PlannedTable((a, b), by)
            for place, other in ((a, b), (b, a)):
                if other in self._amounts:
                    yield PlannedTable((place,), (self._alone[place],), other)

    @cached_property
    def _tallied(self) -> TalliedRelease:
        tallies = [
            tally
            for plan in self._plans
            for tally in (
                estimates.count_tallies(plan.by, self._weight)
                if plan.mean_of is None
                else estimates.mean_tallies(plan.by[0], self._amounts[plan.mean_of], self._weight)
            )
        ]
        amounts = [*self._amounts.values(), *filter(None, [self._weight])]
        return TalliedRelease(
            add_up(self._stored, dict.fromkeys(tallies)),
            estimates.spreads_of(self._stored, amounts),
            self._weight,
            self._factor,
            self._empty,
            is_of_child=self._stored.position > 0,
        )

    @cached_property
    def _figures(self) -> dict[str, dict[str, GroupFigures]]:
        """For each table, its figures by their kind. `shareDown` adds up along its first axis."""
        tallied, found = self._tallied, {}
        with np.errstate(all="ignore"):
            for plan in self._plans:
                first, last = plan.by[0], plan.by[-1]
                if plan.mean_of is not None:
                    found[plan.key] = {"mean": tallied.means(first, self._amounts[plan.mean_of])}
                    continue
                found[plan.key] = kinds = {"count": tallied.counts(plan.by)}
                if len(plan.by) == 1:
                    kinds["share"] = tallied.shares_of_all(first)
                else:
                    kinds["share"] = tallied.shares_within((first, last), 1)
                    kinds["shareDown"] = tallied.shares_within((first, last), 0)
        return found

    def _clear_counts(self) -> Iterator[tuple[tuple[int, ...], Flags]]:
        """For each table of counts, either way round, which are clear: by margin, or by verdict."""
        for plan in self._plans:
            if counts := self._figures[plan.key].get("count"):
                if counts.margins is None:
                    link = self._links.get((plan.places[0], plan.places[-1]))
                    is_kept = len(plan.places) == 1 or bool(link and link.verdict == "kept")
                    is_clear = np.full(counts.values.shape, is_kept)
                else:
                    is_clear = counts.margins < CLEAR_MARGIN * counts.values
                yield plan.places, is_clear
                yield plan.places[::-1], is_clear.T

    def _cells(self, plan: PlannedTable) -> dict[str, Any]:
        """Each kind's cells as one text, line by line, and each axis's groups with no rows."""
        cells: dict[str, Any] = {}
        for kind, (values, margins, is_drowned) in self._figures[plan.key].items():
            own = [None] * values.size if margins is None else margins.ravel().tolist()
            flags = (is_drowned | self._is_noise).ravel().tolist()
            is_whole = kind == "count"
            cells[kind] = " ".join(
                cell_text(*cell, is_whole=is_whole)
                for cell in zip(values.ravel().tolist(), own, flags, strict=True)
            )
        rows = self._tallied.sums[estimates.count_tallies(plan.by, None)[0]][0]
        by_axis = [rows] if rows.ndim == 1 else [rows.sum(axis=1), rows.sum(axis=0)]
        return cells | {"empty": [np.flatnonzero(each == 0).tolist() for each in by_axis]}

    def _described(self, place: int, groups: Grouping) -> dict[str, Any]:
        names = [missing_name(self._columns[place]) if n is None else n for n in groups.names]
        return {
            "names": names,
            "labels": shortened(names),
            "noValue": groups.names.index(None) if None in groups.names else None,
            "select": groups.select,
            "order": groups.order,
            "conditions": groups.conditions,
        }
