"""Find each column's domain privately: its kind, and then its bounds or its common values.

Kinds and bounds come from noisy histograms over public bins. Values are not public, so they come
from private partition selection: one is named only if its noisy count passes a threshold that a
single unit's value reaches with a chance below δ (Korolova and others, WWW 2009).

A unit has one value in each column, so it is in one cell of every histogram here. Step 0 comes
first, as one unit can add a column to a file, and no later cost may depend on that. docs/privacy.md
has the proof, under the same numbers.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from diffgen.arrays import Ints
from diffgen.measurements.noise import Noise
from diffgen.methods.discovery import bounds, naming
from diffgen.methods.discovery.config import DISCOVERY_BUDGET, LISTS
from diffgen.methods.discovery.kinds import CellKindCounts
from diffgen.methods.discovery.records import (
    IDENTIFIER,
    NEEDS_LIST,
    NO_ROOM,
    RARELY_FILLED,
    TOO_FEW,
    WRONG_TYPE,
    Bounds,
    Categories,
    ColumnHints,
    Discovered,
    Finding,
    LeftOut,
)
from diffgen.privacy.budget import Cost
from diffgen.privacy.counting import Profiler
from diffgen.privacy.meter import Meter
from diffgen.schema import limits
from diffgen.schema.cell_kinds import DEPTHS, WHOLE_VALUE
from diffgen.schema.columns import Kind

# The L2 norm of a unit's weights in step 0, and the most columns that they are spread over.
UNIT_WEIGHT = limits.COLUMNS


def discover(
    columns: Sequence[ColumnHints],
    profiler: Profiler,
    meter: Meter,
    *,
    choose_columns: bool = False,
    most_columns: int = limits.COLUMNS,
) -> Discovered:
    """Of the columns whose names may be private, at most `most_columns` are examined."""
    run, asked = _Discovery(profiler, meter), columns
    unstated = [column for column in asked if column.may_be_private]
    chosen = run.choose_columns(unstated) if choose_columns else unstated
    run.found |= dict.fromkeys(chosen[most_columns:], NO_ROOM)
    columns = [column for column in asked if column not in run.found]
    kinds = run.kinds(columns)
    lists = [column for column, kind in kinds.items() if kind == "category"]
    lists += run.bounds(
        {own: kind for own, kind in kinds.items() if kind != "category"}, len(lists)
    )
    run.lists(lists)
    return Discovered({column.name: run.found[column] for column in asked}, run.step_columns)


class _Discovery:
    """The state of one discovery, with a method for each step.

    `early` is about the count at which a value is named. `delta` is the thresholds' half of δ.
    """

    def __init__(self, profiler: Profiler, meter: Meter) -> None:
        self.profiler, self.meter = profiler, meter.with_bound(1)
        self.delta = meter.delta / 2
        meter.concentrate(keeping=self.delta)
        self.early = 1
        self.cell_kinds: dict[ColumnHints, CellKindCounts] = {}
        self.found: dict[ColumnHints, Finding] = {}
        self.step_columns: dict[int, str] = {}

    def _about(self, column: ColumnHints) -> str:
        """The column's name, for the purpose of the step that is about to be taken."""
        self.step_columns[len(self.meter.steps)] = column.name
        return column.name

    def choose_columns(self, columns: Sequence[ColumnHints]) -> list[ColumnHints]:
        """Step 0: the weighted Gaussian set union of Gopi et al. (ICML 2020), over columns' names.

        A unit that fills k columns adds at most UNIT_WEIGHT / √k to each.
        """
        true = self.profiler.fills([column.name for column in columns], UNIT_WEIGHT)
        cost, delta = (
            self.meter.left * DISCOVERY_BUDGET.columns_share,
            self.delta * DISCOVERY_BUDGET.columns_share,
        )
        purpose = "weights of the columns that units fill"
        common = self.meter.select_keys(true, cost, delta, purpose, sensitivity=UNIT_WEIGHT)
        self.delta -= delta
        self.found |= {column: RARELY_FILLED for column in columns if column.name not in common}
        return [column for column in columns if column.name in common]

    def kinds(self, columns: Sequence[ColumnHints]) -> dict[ColumnHints, Kind]:
        """Step 1: what each column holds. Those that are left out go straight to `found`."""
        kinds: dict[ColumnHints, Kind] = {}
        cost = self.meter.left * (
            DISCOVERY_BUDGET.kinds_share if self.delta else DISCOVERY_BUDGET.pure_kinds_share
        )
        unsure = [column for column in columns if not column.is_settled]
        if self.delta and columns:
            self.early = self.meter.threshold(self.meter.left / len(columns), self.delta)
        for column in columns:
            kind: Kind | LeftOut | None = column.kind
            if column in unsure:
                true = self.profiler.kinds(column.name, self.early)
                purpose = f"kinds of cell in {self._about(column)}"
                self.cell_kinds[column] = CellKindCounts.of(
                    *self.meter.count(true, cost / len(unsure), purpose)
                )
                kind = self.cell_kinds[column].kind(column)
            if isinstance(kind, LeftOut):
                self.found[column] = kind
            elif kind:
                kinds[column] = kind
        return kinds

    def bounds(self, kinds: dict[ColumnHints, Kind], lists: int) -> list[ColumnHints]:
        """Steps 2 and 3: bounds. It returns the numbers that are codes, or may be."""
        if not kinds:
            return []
        weight = (
            DISCOVERY_BUDGET.list_weight * max(Fraction(lists), DISCOVERY_BUDGET.least_lists)
            if self.delta
            else 0
        )
        part = self.meter.left * (1 / (len(kinds) * DISCOVERY_BUDGET.number_weight + weight))
        codes, ranges = [], {}
        parts = DISCOVERY_BUDGET.faint_parts_before_lists if lists else DISCOVERY_BUDGET.faint_parts
        for column, noisy in self._all_sizes(kinds, part, parts).items():
            if not (column.kind or kinds[column] == "date") and bounds.has_codes(*noisy):
                codes.append(column)
            elif found := bounds.first_bounds(kinds[column], *noisy):
                ranges[column] = found
            else:
                is_wrong = column.is_stated and bounds.has_words(*noisy)
                self.found[column] = WRONG_TYPE if is_wrong else TOO_FEW
        for column, found in self._narrowed(ranges, part).items():
            cells = self.cell_kinds.get(column)
            self.found[column] = replace(found, decimals=cells.decimals if cells else None)
            if cells and found.kind == "integer":
                if cells.numbers_rows(column, found):
                    self.found[column] = IDENTIFIER
                elif self.delta and cells.may_be_codes(column, found, self.early):
                    codes.append(column)
        return codes

    def _all_sizes(
        self, kinds: dict[ColumnHints, Kind], part: Cost, shares: int
    ) -> dict[ColumnHints, tuple[Ints, Noise]]:
        """Step 2: sizes. Second counts take at most one of so many `shares` of what is left."""
        counted = {column: self._sizes(column, kind, part, "") for column, kind in kinds.items()}
        faint = [
            column for column, kind in kinds.items() if bounds.is_faint(*counted[column], kind)
        ]
        cost = min(
            part * DISCOVERY_BUDGET.faint_weight, self.meter.left / (shares * max(len(faint), 1))
        )
        if cost > part:
            counted |= {
                column: self._sizes(column, kinds[column], cost, ", again") for column in faint
            }
        return counted

    def _narrowed(self, ranges: dict[ColumnHints, Bounds], part: Cost) -> dict[ColumnHints, Bounds]:
        """Step 3: count again, in finer bins, where the bounds may be far too wide."""
        wide = list(ranges)
        for _ in range(DISCOVERY_BUDGET.refinements):
            wide = [column for column in wide if bounds.finer_edges(ranges[column])]
            cost = min(
                part, self.meter.left / (DISCOVERY_BUDGET.refinement_parts * max(len(wide), 1))
            )
            refined = {column: self._refined(column, ranges[column], cost) for column in wide}
            wide = [column for column in wide if refined[column] != ranges[column]]
            ranges = ranges | refined
        return ranges

    def _sizes(self, column: ColumnHints, kind: Kind, cost: Cost, again: str) -> tuple[Ints, Noise]:
        bins = bounds.first_bins(kind)
        true = self.profiler.bins(column.name, kind == "date", bins.cuts, bins.words)
        return self.meter.count(true, cost, f"sizes of {self._about(column)}{again}")

    def _refined(self, column: ColumnHints, found: Bounds, cost: Cost) -> Bounds:
        edges = bounds.finer_edges(found)
        assert edges
        bins = bounds.finer_bins(found, edges)
        true = self.profiler.bins(column.name, found.kind == "date", bins.cuts, bins.words)
        noisy = self.meter.count(true, cost, f"sizes of {self._about(column)}, in finer bins")
        return bounds.narrowed(found, edges, *noisy)

    def lists(self, columns: Sequence[ColumnHints]) -> None:
        """Steps 4 and 5: the length of any stems, and the common values."""
        if not (self.delta and columns):
            self.found |= dict.fromkeys(columns, NEEDS_LIST)
            return
        weights = {column: self.cell_kinds[column].list_weight(self.early) for column in columns}
        part, delta = self.meter.left / sum(weights.values()), self.delta / len(columns)
        for column in columns:
            share = part * weights[column]
            cells, cost, depth = self.cell_kinds[column], share, WHOLE_VALUE
            if column not in self.found and cells.has_stems(column):
                cost = share * (1 - DISCOVERY_BUDGET.depth_share)
                threshold = self.meter.threshold(cost, delta)
                depth = self._depth(column, cells.filled, threshold, share - cost)
            true = self.profiler.values(column.name, depth)
            common = self.meter.select_keys(
                true, cost, delta, f"common values of {self._about(column)}"
            )
            named = naming.categories(
                {} if column.may_be_private and naming.is_filler(common) else common,
                cells.filled,
                stems=depth != WHOLE_VALUE or bool(column.stems),
                is_stated=column.is_stated,
            )
            # A column that has bounds keeps them, unless the list leaves next to nothing out.
            found = self.found.get(column)
            unnamed = 1 - named.share_named if isinstance(named, Categories) else 1
            if (
                not isinstance(found, Bounds)
                or unnamed * cells.filled < found.units / LISTS.numbers_per_unnamed
            ):
                self.found[column] = named

    def _depth(self, column: ColumnHints, filled: int, threshold: int, cost: Cost) -> int:
        """The deepest cut at which enough units have a common value. Only it scores above 0.

        A value that the threshold would pass may still be too rare for a release to count. So a
        common one is a third above the threshold, and has half the root of the filled units.
        """
        common = max(threshold * 4 // 3, math.isqrt(filled) // 2)
        needs = [
            LISTS.whole_values_share if depth == WHOLE_VALUE else LISTS.stems_share
            for depth in DEPTHS
        ]
        covered = np.array([self.profiler.covered(column.name, depth, common) for depth in DEPTHS])
        spare = covered - (np.array(needs) * filled).astype(np.int64)
        scores = np.array([min([own, *-spare[:k]]) for k, own in enumerate(spare)])
        purpose = f"depth of the stems of {self._about(column)}"
        (pick,) = self.meter.choose([scores], cost, purpose, sensitivity=2, monotonic=False)
        return DEPTHS[pick]
