"""Which further tables are worth offering, judged on rows that the model imagines."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from diffgen.domain.axes import Axis, Floats, Ints, Table, cells, count_codes
from diffgen.domain.binning import binned
from diffgen.domain.columns import Column
from diffgen.methods.adaptive.plan import Sizes
from diffgen.results.model.conditional import sum_by
from diffgen.results.model.joint import Model

PAIRED_COLUMNS = 24
CLOSER_LOOK_WEIGHT = 0.3
SMALLEST_GROUP = 0.01
MOST_COLUMNS, MOST_CELLS = 5, 600
# A widened table keeps, on average, this many times the noise's scale in a cell.
ROWS_PER_NOISE = 3.5
# How strongly a pair is favoured for its columns' links with the class.
RELEVANCE = 0.65
# A closer look has this many times the survey's bins.
CLOSER = 1.3


@dataclass(frozen=True)
class Candidate:
    """`weight`, from 0 to 1, is how much the table bears on the class."""

    table: Table
    weight: float


class Candidates:
    """`imagined` rows come from the model. `room` is the rows over the next tables' noise."""

    def __init__(self, model: Model, imagined: Ints, room: float = 1000) -> None:
        spec, total = model.spec, model.total
        self.atoms = {c.atoms.column: c.atoms for c in model.conditionals}
        self.spec, self.label, self.room = spec, spec.label_axis, room
        self.counts: dict[int, Floats] = {
            i: count_codes(imagined, (Axis.leaves(i, spec.columns[i]), self.label)).astype(float)
            * (total / len(imagined))
            for i in spec.features
        }
        groups = round(min(max(0.9 * (self.room / self.label.size) ** 0.28, 2), 8))
        self.coarse = {i: self._coarse(i, groups) for i in self.counts}
        links = {i: _link(count_codes(imagined, (a, self.label))) for i, a in self.coarse.items()}
        self.strength = {i: link / max(links.values()) for i, link in links.items()}
        splittable = (i for i, axis in self.coarse.items() if axis.size > 1)
        self.paired = sorted(splittable, key=lambda i: -links[i])[:PAIRED_COLUMNS]

    def offered(self, bins: int) -> list[Candidate]:
        """Each pair of columns by class, and a closer look at each column by class."""
        pairs = [
            Candidate(
                (self.coarse[a], self.coarse[b], self.label),
                (self.strength[a] * self.strength[b]) ** RELEVANCE,
            )
            for a, b in combinations(self.paired, 2)
        ]
        looks = [(self._closer(i, bins), self.label) for i in self.counts]
        return pairs + [Candidate(table, CLOSER_LOOK_WEIGHT) for table in looks]

    def closer_looks(self, sizes: Sizes) -> list[Table]:
        """The numbers most linked with the class, of those that their bins so far have blurred."""
        columns = self.spec.columns
        blurred = [
            i for i in self.paired if columns[i].scale and self.atoms[i].size < columns[i].size
        ]
        return [(self._closer(i, sizes.bins), self.label) for i in blurred[: sizes.looks]]

    def widened(self, chosen: Sequence[Table], measured: Sequence[Table]) -> list[Table]:
        """Add columns in two halves each, where they have not yet met the table's own.

        Under pure ε a further table thins every table's share, but a further column only thins
        this one's cells. So a few wide tables show more pairs of columns than many narrow ones.
        """
        halves = {i: axis for i in self.paired if (axis := self._coarse(i, 2)).size > 1}
        met = np.zeros((len(self.spec.columns),) * 2)
        for table in (*measured, *chosen):
            members = [axis.column for axis in table]
            met[np.ix_(members, members)] += 1
        tables = []
        for table in chosen:
            members = [axis.column for axis in table[:-1]]
            while (
                1 < len(members) < MOST_COLUMNS
                and 2 * cells(table) <= min(self.room / ROWS_PER_NOISE, MOST_CELLS)
                and (free := [i for i in halves if i not in members])
            ):
                pull = np.sqrt([self.strength[i] for i in members])
                best = max(
                    free, key=lambda i: self.strength[i] ** 0.5 * (pull @ 0.15 ** met[i, members])
                )
                met[best, members] += 1
                met[members, best] += 1
                members.append(best)
                table = (*table[:-1], halves[best], self.label)
            tables.append(table)
        return tables

    def _coarse(self, position: int, groups: int) -> Axis:
        """Only what some table has told apart is split, as the model merely guesses the rest."""
        atoms, column = self.atoms[position], self.spec.columns[position]
        counts = sum_by(self.counts[position].T, atoms.lookup).T
        return Axis.of(position, _coarse_groups(column, counts, groups)[atoms.lookup].tolist())

    def _closer(self, position: int, bins: int) -> Axis:
        """Bins of equal estimated weight, which are narrow where the rows are."""
        column, mass = self.spec.columns[position], self.counts[position].sum(axis=1)
        bins = round(CLOSER * bins)
        if column.scale:
            return binned(position, column, mass[: len(column.values)] + 1e-9, bins)
        rare = mass < mass.sum() / bins / 4
        return Axis.of(position, np.where(rare, -1, np.arange(len(mass))).tolist())


def _link(counts: Ints) -> float:
    """The root of the mean square contingency between groups and classes."""
    shares = counts / counts.sum()
    apart = np.outer(shares.sum(axis=1), shares.sum(axis=0))
    return float(np.sqrt(((shares - apart) ** 2 / (apart + 1e-9)).sum())) + 0.01


def _coarse_groups(column: Column, counts: Floats, groups: int) -> Ints:
    """A few sizeable groups that differ in their classes. `counts` is (atom, class).

    Atoms are put in a line, numbers in their own order and categories by their class mix, and the
    line is split greedily where that explains the most.
    """
    mass = counts.sum(axis=1) + 1e-9
    mix = counts.sum(axis=0) / mass.sum() + 1e-9
    rates = (counts + 5 * mix) / (mass[:, None] + 5) / np.sqrt(mix)
    order = np.arange(len(mass))
    if column.scale is None:
        centred = rates - mass @ rates / mass.sum()
        direction = np.linalg.svd(centred * np.sqrt(mass)[:, None], full_matrices=False)[2][0]
        order = np.argsort(centred @ direction, kind="stable")
    # Explaining the rank too keeps groups even where the classes are alike.
    rank = (np.cumsum(mass[order]) - mass[order] / 2) / mass.sum()
    points = np.column_stack([rates[order], 0.5 * rank])
    if column.scale and column.markers is not None:
        points[-1, -1] += 0.5
    weight = np.append(0, np.cumsum(mass[order]))
    moment = np.vstack([np.zeros(points.shape[1]), np.cumsum(points * mass[order, None], axis=0)])

    def explained(start: Ints, stop: Ints) -> Floats:
        squares = ((moment[stop] - moment[start]) ** 2).sum(axis=-1)
        return np.asarray(squares / (weight[stop] - weight[start] + 1e-9))

    cuts = np.array([0, len(mass)])
    for _ in range(min(groups, len(mass)) - 1):
        at = np.setdiff1d(np.arange(1, len(mass)), cuts)
        after = np.searchsorted(cuts, at)
        start, stop = cuts[after - 1], cuts[after]
        gains = explained(start, at) + explained(at, stop) - explained(start, stop)
        smaller = np.minimum(weight[at] - weight[start], weight[stop] - weight[at])
        gains[smaller < SMALLEST_GROUP * weight[-1]] = -np.inf
        if gains.max() == -np.inf:
            break
        cuts = np.sort(np.append(cuts, at[gains.argmax()]))
    keys = np.empty(len(mass), dtype=np.int64)
    keys[order] = np.searchsorted(cuts, np.arange(len(mass)), side="right")
    return keys
