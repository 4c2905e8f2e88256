"""Which further tables are offered to a private choice. All of it follows from noisy tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from math import comb

import numpy as np

from diffgen.arrays import Ints
from diffgen.methods.adaptive.interim_model import Guess
from diffgen.methods.adaptive.refinement import closer
from diffgen.schema.axes import Axes, CrossTabulator, cells
from diffgen.schema.binning import weekday_axis

# The finest tables keep this many times the noise in a cell, on average. Coarser ones are offered
# too, each a third of the last, unless there are more columns than MANY.
ROWS_PER_NOISE, MANY = 1.7, 80
# Two lists are also offered in full, at up to this many times the finest size. Where one fixes the
# other, most cells are empty and the rest stand clear of the noise.
WHOLE = 3
# Past this many threes of columns, so many are drawn at random for each round.
TRIPLES, TRIPLE_CELLS = 800, 4096
# Merging a number's neighbours loses less than merging categories does, by about this factor.
PACE = 2.5
# With a label, a table with it weighs by its columns' links, and any other PLAIN. That is less
# where the rows are under AMPLE times the noise, as the few tables must then serve the label.
PLAIN, AMPLE, RELEVANCE = 0.5, 300, 0.65
# Limits of a widened table, which keeps this many times the noise in a cell.
WIDE_COLUMNS, WIDE_CELLS, WIDE_ROWS_PER_NOISE = 5, 600, 3.5


@dataclass(frozen=True, eq=False)
class Candidate:
    """`weight`, from 0 to 1, is how much the table matters.

    The model expects `expected` in a sample. Of their distance from the truth, a count of the
    table would leave `allowance` unmended.
    """

    table: Axes
    weight: float
    expected: Ints
    allowance: int


def candidates(guess: Guess, most_cells: int, rate: float) -> Iterable[Candidate]:
    """For a sample at this rate."""
    imagined, noise = CrossTabulator(guess.imagined), rate * guess.noise
    each = rate * guess.model.total / len(guess.imagined)
    for table, weight in _offered(guess, most_cells).items():
        expected = imagined.counts(table) * each
        # The model smooths most noise away, above all in cells that it holds to be empty.
        blur = 0.35 * noise * np.minimum(1, 0.3 + expected / noise).sum()
        scatter = 0.4 * np.sqrt(expected * each).sum()
        yield Candidate(
            table, weight, np.rint(expected).astype(np.int64), round(np.hypot(blur, scatter))
        )


def _offered(guess: Guess, most_cells: int) -> dict[Axes, float]:
    columns, rng = list(guess.ladders), np.random.default_rng()
    largest = min(guess.room / ROWS_PER_NOISE, most_cells)
    sizes = [largest / 3] if len(columns) > MANY else [largest, largest / 3, largest / 9]
    tables: list[Axes] = []
    for i in sorted(guess.free):
        column = guess.spec.columns[i]
        tables += [(closer(i, column, guess.counts[i], int(largest / k)),) for k in (1, 3)]
        if weekdays := weekday_axis(i, column):
            tables += [(weekdays, *_fitted(guess, [k], largest / 20)) for k in columns if k != i]
    tables += [_fitted(guess, pair, size) for pair in combinations(columns, 2) for size in sizes]
    if len(columns) <= MANY:
        lists = [rungs[-1] for i, rungs in guess.ladders.items() if guess.spec.columns[i].taxonomy]
        tables += [
            t for t in combinations(lists, 2) if cells(t) <= min(WHOLE * largest, most_cells)
        ]
    triples: Iterable[Sequence[int]] = combinations(columns, 3)
    if comb(len(columns), 3) > TRIPLES:
        triples = (sorted(rng.choice(columns, 3, replace=False).tolist()) for _ in range(TRIPLES))
    for triple in triples:
        if (size := min(largest, TRIPLE_CELLS) / (1, 3)[rng.integers(2)]) >= 8:
            tables.append(_fitted(guess, triple, size))

    plain = PLAIN * min(1, guess.room / AMPLE) if guess.strength else 1
    found = dict.fromkeys(tables, plain)
    for a, b in combinations(guess.strength, 2):
        table = (guess.coarse[a], guess.coarse[b], guess.label)
        if cells(table) <= most_cells:
            weight = 2 * (guess.strength[a] * guess.strength[b]) ** RELEVANCE
            found[table] = min(max(weight, 0.7 * plain), 1)
    return found


def _fitted(guess: Guess, columns: Sequence[int], size: float) -> Axes:
    """Specialize whichever column is coarsest, for as long as the table stays within size."""
    ladders = [guess.ladders[i] for i in columns]
    steps = sorted(
        (
            coarse.size * (PACE if guess.spec.columns[coarse.column].scale else 1),
            k,
            finer.size,
            finer,
        )
        for k, rungs in enumerate(ladders)
        for coarse, finer in pairwise(rungs)
    )
    table = [rungs[0] for rungs in ladders]
    now = cells(table)
    for _, k, groups, finer in steps:
        if now // table[k].size * groups <= size:
            now, table[k] = now // table[k].size * groups, finer
    return tuple(table)


class Round:
    """The tables still on offer while several are chosen from one guess.

    Columns that the picks so far have joined are withdrawn, as the model will relate them. So is
    a table that shares a link with one chosen `earlier` from the same guess.
    """

    def __init__(self, guess: Guess, tables: Sequence[Axes], earlier: Sequence[Axes] = ()) -> None:
        label = guess.spec.label_place
        known = {link for table in earlier for link in _links(table, label)}
        self.tables = tables
        self.live = np.flatnonzero([known.isdisjoint(_links(table, label)) for table in tables])
        # The label joins nothing. The last three places stand for no column, and are never joined.
        self._family = np.arange(len(guess.spec.columns) + 3)
        self._members = np.tile(self._family[-3:], (len(tables), 1))
        for line, table in zip(self._members, tables, strict=True):
            own = _columns(table, label)
            line[: len(own)] = own

    def take(self, pick: int) -> Axes:
        """The table at this place among the live ones."""
        taken, family = int(self.live[pick]), self._family
        own = [i for i in self._members[taken] if i < len(family) - 3]
        family[np.isin(family, family[own])] = family[own[0]]
        members = self._members[self.live]
        a, b, c = family[members].T
        counted = (b >= len(family) - 3) & np.isin(members[:, 0], own)
        self.live = self.live[(a != b) & (a != c) & (b != c) & ~counted]
        return self.tables[taken]


def _columns(table: Axes, label: int | None) -> list[int]:
    return [axis.column for axis in table if axis.column != label or len(table) == 1]


def _links(table: Axes, label: int | None) -> Iterable[tuple[int, ...]]:
    """Each two of its columns beside the label, or its only one."""
    own = sorted(_columns(table, label))
    return combinations(own, min(len(own), 2))


def widened(guess: Guess, chosen: Sequence[Axes], most_cells: int) -> list[Axes]:
    """Add the label where there is room, and then telling columns in two halves each.

    A further table thins every table's share, but a further column only thins this one's cells. So
    a few wide tables show more of the label's links than many narrow ones.
    """
    if not guess.strength:
        return list(chosen)
    label, strength = guess.label, guess.strength
    halves = {i: axis for i in strength if (axis := guess.telling(i, 2)).size > 1}
    met = np.zeros((len(guess.spec.columns),) * 2)
    for table in (*(t.axes for t in guess.tables), *chosen):
        members = [axis.column for axis in table]
        met[np.ix_(members, members)] += 1
    tables, room = [], min(guess.room / WIDE_ROWS_PER_NOISE, WIDE_CELLS, most_cells)
    for table in chosen:
        if all(a.column != label.column for a in table) and cells(table) * label.size <= room:
            table = (*table, label)
        members = [axis.column for axis in table[:-1]]
        while (
            table[-1] == label
            and 1 < len(members) < WIDE_COLUMNS
            and 2 * cells(table) <= room
            and (free := [i for i in halves if i not in members])
        ):
            pull = np.sqrt([strength.get(i, 0) for i in members])
            best = max(free, key=lambda i: strength[i] ** 0.5 * (pull @ 0.15 ** met[i, members]))
            met[best, members] += 1
            met[members, best] += 1
            members.append(best)
            table = (*table[:-1], halves[best], label)
        tables.append(table)
    return tables
