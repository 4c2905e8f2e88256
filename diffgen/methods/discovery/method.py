"""The steps of a discovery. docs/privacy.md has the proof, under the same numbers.

A unit has one value in each column, so it is in one cell of every table that is counted here.
Step 0 comes first, as one unit can add a column to a file, and no later cost may depend on that.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from diffgen.arrays import Ints
from diffgen.measurements.noise import Noise
from diffgen.methods.discovery import bounds, naming
from diffgen.methods.discovery.kinds import ROWS_EACH, Makeup, rows_to_keep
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

ROWS_SHARE, KINDS_SHARE, DEPTH_SHARE = Fraction(1, 50), Fraction(1, 8), Fraction(1, 10)
# Step 0's share of the budget, and of the thresholds' δ. More finds emptier columns, and leaves
# less for their domains.
COLUMNS_SHARE = Fraction(1, 10)
# The L2 norm of a unit's weights in step 0, and the most columns that they are spread over.
UNIT_WEIGHT = limits.COLUMNS
# A list of values, and a second count of a faint number, in multiples of what a first count gets.
LIST_WEIGHT, FAINT_WEIGHT = 6, 5
CLOSER_LOOKS = 3
# The share of a column that must be named: by whole values, or else by stems.
WHOLE_ENOUGH, STEMS_ENOUGH = 0.9, 0.6


def discover(
    wishes: Sequence[ColumnHints],
    profiler: Profiler,
    meter: Meter,
    *,
    with_max_rows: bool,
    choose_columns: bool = False,
    room: int = limits.COLUMNS,
) -> Discovered:
    """Of the columns whose names may be private, at most `room` are looked into."""
    run, asked = _Discovery(profiler, meter), wishes
    unstated = [wish for wish in asked if wish.may_be_private]
    chosen = run.columns(unstated) if choose_columns else unstated
    run.found |= dict.fromkeys(chosen[room:], NO_ROOM)
    wishes = [wish for wish in asked if wish not in run.found]
    max_rows = run.max_rows() if with_max_rows else None
    kinds = run.kinds(wishes)
    lists = [wish for wish, kind in kinds.items() if kind == "category"]
    lists += run.bounds({w: kind for w, kind in kinds.items() if kind != "category"}, len(lists))
    run.lists(lists)
    return Discovered({wish.name: run.found[wish] for wish in asked}, max_rows, run.step_columns)


class _Discovery:
    def __init__(self, profiler: Profiler, meter: Meter) -> None:
        self.profiler, self.meter = profiler, meter.with_bound(1)
        self.delta = meter.delta / 2
        meter.concentrate(keeping=self.delta)
        self.early = 1
        self.makeups: dict[ColumnHints, Makeup] = {}
        self.found: dict[ColumnHints, Finding] = {}
        self.step_columns: dict[int, str] = {}

    def _about(self, wish: ColumnHints) -> str:
        """The column's name, for the purpose of the step that is about to be taken."""
        self.step_columns[len(self.meter.steps)] = wish.name
        return wish.name

    def columns(self, wishes: Sequence[ColumnHints]) -> list[ColumnHints]:
        """Step 0: the weighted Gaussian set union of Gopi et al. (ICML 2020), over columns' names.

        A unit that fills k columns adds at most UNIT_WEIGHT / √k to each.
        """
        true = self.profiler.fills([wish.name for wish in wishes], UNIT_WEIGHT)
        cost, delta = self.meter.left * COLUMNS_SHARE, self.delta * COLUMNS_SHARE
        purpose = "weights of the columns that units fill"
        common = self.meter.select_keys(true, cost, delta, purpose, sensitivity=UNIT_WEIGHT)
        self.delta -= delta
        self.found |= {wish: RARELY_FILLED for wish in wishes if wish.name not in common}
        return [wish for wish in wishes if wish.name in common]

    def max_rows(self) -> int:
        """Step 1."""
        true, cost = self.profiler.people_by_rows(ROWS_EACH), self.meter.left * ROWS_SHARE
        return rows_to_keep(*self.meter.count(true, cost, "people by their number of rows"))

    def kinds(self, wishes: Sequence[ColumnHints]) -> dict[ColumnHints, Kind]:
        """Step 2."""
        kinds: dict[ColumnHints, Kind] = {}
        # Laplace noise grows faster with the number of steps, and no list is to be paid for.
        cost = self.meter.left * (KINDS_SHARE if self.delta else 3 * KINDS_SHARE)
        unsure = [wish for wish in wishes if not wish.is_settled]
        if self.delta and wishes:
            self.early = self.meter.threshold(self.meter.left / len(wishes), self.delta)
        for wish in wishes:
            kind: Kind | LeftOut | None = wish.kind
            if wish in unsure:
                true = self.profiler.kinds(wish.name, self.early)
                purpose = f"kinds of cell in {self._about(wish)}"
                self.makeups[wish] = Makeup.of(*self.meter.count(true, cost / len(unsure), purpose))
                kind = self.makeups[wish].kind(wish)
            if isinstance(kind, LeftOut):
                self.found[wish] = kind
            elif kind:
                kinds[wish] = kind
        return kinds

    def bounds(self, kinds: dict[ColumnHints, Kind], lists: int) -> list[ColumnHints]:
        """Steps 3 and 4. Returns the numbers that are codes, or may be."""
        if not kinds:
            return []
        weight = LIST_WEIGHT * max(Fraction(lists), Fraction(1, 2)) if self.delta else 0
        part = self.meter.left * (1 / (len(kinds) * Fraction(5, 4) + weight))
        codes, ranges = [], {}
        for wish, noisy in self._all_sizes(kinds, part, 4 if lists else 2).items():
            if not (wish.kind or kinds[wish] == "date") and bounds.has_codes(*noisy):
                codes.append(wish)
            elif found := bounds.first_bounds(kinds[wish], *noisy):
                ranges[wish] = found
            else:
                is_wrong = wish.is_stated and bounds.has_words(*noisy)
                self.found[wish] = WRONG_TYPE if is_wrong else TOO_FEW
        for wish, found in self._narrowed(ranges, part).items():
            makeup = self.makeups.get(wish)
            self.found[wish] = replace(found, decimals=makeup.decimals if makeup else None)
            if makeup and found.kind == "integer":
                if makeup.numbers_rows(wish, found):
                    self.found[wish] = IDENTIFIER
                elif self.delta and makeup.may_be_codes(wish, found, self.early):
                    codes.append(wish)
        return codes

    def _all_sizes(
        self, kinds: dict[ColumnHints, Kind], part: Cost, shares: int
    ) -> dict[ColumnHints, tuple[Ints, Noise]]:
        """Step 3. The second counts take at most one of so many `shares` of what is left."""
        counted = {wish: self._sizes(wish, kind, part, "") for wish, kind in kinds.items()}
        faint = [wish for wish, kind in kinds.items() if bounds.is_faint(*counted[wish], kind)]
        cost = min(part * FAINT_WEIGHT, self.meter.left / (shares * max(len(faint), 1)))
        if cost > part:
            counted |= {wish: self._sizes(wish, kinds[wish], cost, ", again") for wish in faint}
        return counted

    def _narrowed(self, ranges: dict[ColumnHints, Bounds], part: Cost) -> dict[ColumnHints, Bounds]:
        """Step 4."""
        wide = list(ranges)
        for _ in range(CLOSER_LOOKS):
            wide = [wish for wish in wide if bounds.finer_edges(ranges[wish])]
            cost = min(part, self.meter.left / (3 * max(len(wide), 1)))
            looked = {wish: self._closer(wish, ranges[wish], cost) for wish in wide}
            wide = [wish for wish in wide if looked[wish] != ranges[wish]]
            ranges = ranges | looked
        return ranges

    def _sizes(self, wish: ColumnHints, kind: Kind, cost: Cost, again: str) -> tuple[Ints, Noise]:
        bins = bounds.first_bins(kind)
        true = self.profiler.bins(wish.name, kind == "date", bins.cuts, bins.words)
        return self.meter.count(true, cost, f"sizes of {self._about(wish)}{again}")

    def _closer(self, wish: ColumnHints, found: Bounds, cost: Cost) -> Bounds:
        edges = bounds.finer_edges(found)
        assert edges
        bins = bounds.finer_bins(found, edges)
        true = self.profiler.bins(wish.name, found.kind == "date", bins.cuts, bins.words)
        noisy = self.meter.count(true, cost, f"sizes of {self._about(wish)}, in finer bins")
        return bounds.narrowed(found, edges, *noisy)

    def lists(self, wishes: Sequence[ColumnHints]) -> None:
        """Steps 5 and 6."""
        if not (self.delta and wishes):
            self.found |= dict.fromkeys(wishes, NEEDS_LIST)
            return
        weights = {wish: self.makeups[wish].list_weight(self.early) for wish in wishes}
        part, delta = self.meter.left / sum(weights.values()), self.delta / len(wishes)
        for wish in wishes:
            share = part * weights[wish]
            makeup, cost, depth = self.makeups[wish], share, WHOLE_VALUE
            if wish not in self.found and makeup.has_stems(wish):
                cost = share * (1 - DEPTH_SHARE)
                threshold = self.meter.threshold(cost, delta)
                depth = self._depth(wish, makeup.filled, threshold, share - cost)
            true = self.profiler.values(wish.name, depth)
            common = self.meter.select_keys(
                true, cost, delta, f"common values of {self._about(wish)}"
            )
            named = naming.categories(
                {} if wish.may_be_private and naming.is_filler(common) else common,
                makeup.filled,
                stems=depth != WHOLE_VALUE or bool(wish.stems),
                is_stated=wish.is_stated,
            )
            # A column that has bounds keeps them, unless the list leaves next to nothing out.
            found = self.found.get(wish)
            unnamed = 1 - named.share_named if isinstance(named, Categories) else 1
            if not isinstance(found, Bounds) or unnamed * makeup.filled < found.units / 20:
                self.found[wish] = named

    def _depth(self, wish: ColumnHints, filled: int, threshold: int, cost: Cost) -> int:
        """The deepest cut at which enough units have a common value. Only it scores above 0.

        A value that the threshold would pass may still be too rare for a release to count.
        """
        common = max(threshold * 4 // 3, math.isqrt(filled) // 2)
        needs = [WHOLE_ENOUGH if depth == WHOLE_VALUE else STEMS_ENOUGH for depth in DEPTHS]
        covered = np.array([self.profiler.covered(wish.name, depth, common) for depth in DEPTHS])
        spare = covered - (np.array(needs) * filled).astype(np.int64)
        scores = np.array([min([own, *-spare[:k]]) for k, own in enumerate(spare)])
        purpose = f"depth of the stems of {self._about(wish)}"
        (pick,) = self.meter.choose([scores], cost, purpose, sensitivity=2, monotonic=False)
        return DEPTHS[pick]
