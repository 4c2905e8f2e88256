"""Which further marginals are offered to a private choice. All of it follows from noisy counts.

Candidates are single columns in finer bins, pairs and triples. Each uses the finest grouping at
which an average cell stays above the noise, and a few coarser ones. As in AIM (McKenna and others,
VLDB 2022), a candidate's score is lowered by the error that measuring it would leave.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb, prod

import numpy as np

from diffgen.arrays import Ints
from diffgen.methods.adaptive.grouping import finest_within
from diffgen.methods.adaptive.interim_model import InterimModel
from diffgen.methods.adaptive.one_way import refined_axis
from diffgen.schema.axes import Axes, Axis, cells
from diffgen.schema.binning import weekday_axis
from diffgen.schema.tables import Table
from diffgen.schema.tabulation import CrossTabulator

# No candidate has more columns than this, beside the label.
WIDEST = 3
# So many candidates are judged together. More would take more memory.
BATCH = 200


@dataclass(frozen=True, eq=False)
class Candidate:
    """A marginal that may be chosen. `weight`, from 0 to 1, is how much it matters.

    The model expects the counts `expected` in the sample. Of their L1 distance from the truth,
    measuring the marginal would leave `allowance`.
    """

    axes: Axes
    weight: float
    expected: Ints
    allowance: int


def candidates(interim: InterimModel, most_cells: int, rate: float) -> Iterable[Candidate]:
    """The candidates, to be scored on a sample of this `rate`."""
    return _judged(interim, _weighted(interim, most_cells), rate)


def _judged(
    interim: InterimModel, weights: Mapping[Axes, float], rate: float
) -> Iterable[Candidate]:
    """Those of these marginals that the model could be fitted to, with what it expects of them."""
    config, noise = interim.config.candidates, rate * interim.noise
    synthetic = CrossTabulator(interim.synthetic)
    row_weight = rate * interim.model.total / len(interim.synthetic)
    domain = interim.table.domain
    given, drawn, children = {*domain.given_places}, {*domain.drawn_places}, {*domain.child_places}
    ends, starts = {gap.follower for gap in domain.gaps}, {gap.start for gap in domain.gaps} & given
    steps = {step.place for step in domain.steps}
    ends.update(map(domain.place_moved_by, domain.steps))
    offered = list[tuple[Axes, float]]()
    for axes, weight in weights.items():
        # The model can meet a marginal only by how it draws the last of its columns.
        places = {axis.column for axis in axes}
        if places.isdisjoint(children if places & given else drawn):
            continue
        # A step's end is drawn only in a first row, and its start says little more than the end.
        if not (places & starts or (places & (given | steps) and places & ends)):
            offered.append((axes, weight))
    for start in range(0, len(offered), BATCH):
        batch = offered[start : start + BATCH]
        tables = [synthetic.counts(axes) for axes, _ in batch]
        edges = np.cumsum([0, *(table.size for table in tables)])
        expected = np.concatenate(tables, axis=None) * row_weight
        scatter = np.add.reduceat(np.sqrt(expected * row_weight), edges[:-1])
        left = np.hypot(
            config.residual_noise * noise * np.diff(edges), config.residual_scatter * scatter
        )
        parts = np.split(np.rint(expected).astype(np.int64), edges[1:-1])
        for (axes, weight), table, part, allowance in zip(batch, tables, parts, left, strict=True):
            yield Candidate(axes, weight, part.reshape(table.shape), round(allowance))


def ancestor_candidates(interim: InterimModel, most_cells: int, rate: float) -> Iterable[Candidate]:
    """Coarse pairs of a child's column and an ancestor's, which no marginal has together yet.

    In fine groups every pair would score high for what the model misses of its columns alone, and a
    strong link would not stand out. A column weighs less for each such link that it has already.
    """
    config, inherited = interim.config.candidates, {*interim.table.domain.inherited_places}
    size, places = min(interim.snr / config.rows_per_noise, most_cells), interim.hierarchies.keys()
    measured = {link for found in interim.model.measurements for link in _links(found.axes, None)}
    weights = dict[Axes, float]()
    for i in places - inherited:
        pairs = [tuple(sorted((i, k))) for k in places & inherited]
        unmeasured = [pair for pair in pairs if pair not in measured]
        for pair in unmeasured:
            axes = tuple(_coarse(interim, k) for k in pair)
            axes = axes if cells(axes) <= size else _finest(interim, pair, size)
            weights[axes] = config.linked_weight ** (len(pairs) - len(unmeasured))
    return _judged(interim, weights, rate)


def _coarse(interim: InterimModel, place: int) -> Axis:
    config, levels = interim.config.candidates, interim.hierarchies[place]
    most = config.coarse_bins if interim.table.columns[place].scale else config.coarse_groups
    return finest_within(levels, most) or levels[0]


def _weighted(interim: InterimModel, most_cells: int) -> dict[Axes, float]:
    """The general candidates, and then each two predictors by the label, with their weights."""
    config, relevance = interim.config.candidates, interim.relevance
    found = dict.fromkeys(
        _general(interim, most_cells), config.unlabelled_weight if relevance else 1
    )
    for a, b in combinations(relevance, 2):
        axes = (interim.predictors[a], interim.predictors[b], interim.label)
        if cells(axes) <= most_cells:
            found[axes] = config.labelled_weight(relevance[a] * relevance[b])
    return found


def _general(interim: InterimModel, most_cells: int) -> Iterable[Axes]:
    """Single columns, weekdays, pairs and triples."""
    config, columns = interim.config.candidates, interim.table.columns
    places, rng = list(interim.hierarchies), np.random.default_rng()
    largest = min(interim.snr / config.rows_per_noise, most_cells, config.most_cells(len(columns)))
    fine, middle, coarse = (largest / config.coarsening**level for level in range(3))
    for i in sorted(interim.linkable):
        counts, bins = interim.leaf_counts[i], interim.config.bins
        yield from (
            (refined_axis(i, columns[i], counts, int(size), bins),) for size in (fine, middle)
        )
        if weekdays := weekday_axis(i, columns[i]):
            size = largest / config.weekday_divisor
            yield from ((weekdays, *_finest(interim, [k], size)) for k in places if k != i)
    is_wide = len(places) > config.many_columns
    sizes = [middle] if is_wide else [fine, middle, coarse]
    for pair in combinations(places, 2):
        yield from (_finest(interim, pair, size) for size in sizes)
    if not is_wide:
        lists = [levels[-1] for i, levels in interim.hierarchies.items() if columns[i].taxonomy]
        most = min(config.full_pair_factor * interim.snr / config.rows_per_noise, most_cells)
        yield from (axes for axes in combinations(lists, 2) if cells(axes) <= most)
    triples: Iterable[Sequence[int]] = combinations(places, 3)
    if comb(len(places), 3) > config.most_triples:
        draws = rng.random((config.most_triples, len(places))).argsort()[:, :3]
        triples = np.sort(np.take(places, draws)).tolist()
    for triple, is_fine in zip(triples, rng.integers(2, size=config.most_triples), strict=False):
        if (size := fine if is_fine else middle) >= 2**WIDEST:
            yield _finest(interim, triple, size)


def _finest(interim: InterimModel, places: Sequence[int], most_cells: float) -> Axes:
    """Specialize whichever column is coarsest, for as long as the marginal stays within size."""
    axes = {i: interim.hierarchies[i][0] for i in places}
    size = prod([axis.size for axis in axes.values()])
    steps = [step for i in places for step in interim.specializations[i]]
    for _, i, groups, finer in sorted(steps):
        if (larger := size // axes[i].size * groups) <= most_cells:
            size, axes[i] = larger, finer
    return tuple(axes.values())


class Round:
    """The marginals that are still on offer, while several are chosen by one fit of the model.

    `live` has their places. Those over columns that the picks so far have joined are withdrawn, as
    the model will relate them. So is one that shares a link with a marginal chosen `earlier`.
    """

    def __init__(self, table: Table, offered: Sequence[Axes], earlier: Sequence[Axes] = ()) -> None:
        label, self._columns = table.label_place, len(table.columns)
        known = {link for axes in earlier for link in _links(axes, label)}
        self.offered = offered
        self.live = np.flatnonzero([known.isdisjoint(_links(axes, label)) for axes in offered])
        # Each column's connected component. The label joins nothing. The last places stand for no
        # column, fill up the narrower marginals, and are never joined.
        self._component = np.arange(self._columns + WIDEST)
        self._members = np.tile(self._component[-WIDEST:], (len(offered), 1))
        for line, axes in zip(self._members, offered, strict=True):
            own = _columns(axes, label)
            line[: len(own)] = own

    def take(self, pick: int) -> Axes:
        """The marginal at this place among the live ones."""
        taken, component = int(self.live[pick]), self._component
        own = [i for i in self._members[taken] if i < self._columns]
        component[np.isin(component, component[own])] = component[own[0]]
        members = self._members[self.live]
        a, b, c = component[members].T
        counted = (b >= self._columns) & np.isin(members[:, 0], own)
        self.live = self.live[(a != b) & (a != c) & (b != c) & ~counted]
        return self.offered[taken]


def _columns(axes: Axes, label: int | None) -> list[int]:
    return [axis.column for axis in axes if axis.column != label or len(axes) == 1]


def _links(axes: Axes, label: int | None) -> Iterable[tuple[int, ...]]:
    """Each two of its columns beside the label, or its only one."""
    own = sorted(_columns(axes, label))
    return combinations(own, min(len(own), 2))


def with_label(interim: InterimModel, axes: Axes, most_cells: int) -> Axes:
    """A chosen link with the label added, if its cells then still stand clear of the noise."""
    label, most = interim.label, interim.snr / interim.config.candidates.labelled_rows_per_noise
    if label.size == 1 or len(axes) == 1 or any(axis.column == label.column for axis in axes):
        return axes
    return (*axes, label) if cells(axes) * label.size <= min(most, most_cells) else axes
