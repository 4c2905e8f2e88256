"""One consistent model of all the noisy tables, from which rows are drawn.

Columns are drawn in turn, each given the earlier ones that share a table with it. Columns that no
table joins are related only through those that one does: no correlation is invented. A value
that would break a rule, or leave a later column no way to keep one, is never drawn.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np
from threadpoolctl import ThreadpoolController

from diffgen.arrays import Floats
from diffgen.measurements.records import Measurement, Measurements
from diffgen.model.conditional import Conditional
from diffgen.model.evidence import evidence_of
from diffgen.model.loglinear.conditional_fit import fit_alone, fit_conditional
from diffgen.model.loglinear.dependencies import handed_over
from diffgen.model.loglinear.features import even_bins
from diffgen.model.loglinear.one_way import fit_shares
from diffgen.model.loglinear.pooling import pooled
from diffgen.model.rows import Rows
from diffgen.schema.axes import Axes, Axis
from diffgen.schema.columns import Column
from diffgen.schema.domain import Domain
from diffgen.schema.rules.guard import guards
from diffgen.schema.rules.ordering import Ordering

# The least and the most rows that a fit is made on, and its steps. Less noise needs more of both.
ROWS, STEPS = (8_000, 16_000), (60, 140)
# A wide table is fitted as if its rows were at most this many times the noise, over its columns.
WIDE_ROOM = 120_000
# A column's conditional holds about this many effects at most.
EFFECTS = 4_000_000
# A draw is balanced over this many earlier columns beside its parents, in up to so many groups.
BALANCED_COLUMNS, BALANCED_GROUPS = 24, 32
# Among more rows than this, chance hardly shows within a short range of a number.
FINELY_BALANCED = 100_000
# The matrices are small, and threads would only wait for each other.
_threads = cache(ThreadpoolController)


@dataclass(frozen=True, eq=False)
class Model:
    domain: Domain
    total: float
    conditionals: tuple[Conditional, ...]

    @classmethod
    def fit(
        cls,
        domain: Domain,
        tables: Sequence[Measurement],
        first: int | None,
        *,
        rough: bool = False,
    ) -> "Model":
        """The column `first`, if any, is drawn first. A rough fit only guides the next choices."""
        rng, total = np.random.default_rng(0), max(1.0, Measurements(tables).estimate_total())
        room = total / float(np.median([t.noise.scale for t in tables if len(t.axes) > 1] or total))
        room = min(room, WIDE_ROOM / len(domain.columns))
        rows, steps = int(np.clip(14 * room, *ROWS)), int(np.clip(2.8 * room**0.5, *STEPS))
        if rough:
            rows, steps = rows // 3, steps // 2
        drawn = Rows.blank(enough_rows(total, rows), len(domain.columns))
        counts = fit_counts(domain, tables)
        links, fixed_by = handed_over([t for t in tables if len(t.axes) > 1], counts, first)
        conditionals, order = list[Conditional](), _order(domain, links, counts, first, fixed_by)
        guarded = guards(domain.rulebook, order, _missing_shares(domain, counts))
        with _threads().limit(limits=1):
            for done, i in enumerate(order):
                own = [table for table in links if any(axis.column == i for axis in table.axes)]
                most = EFFECTS // (len(own) + 1) // min(domain.columns[i].size, 512)
                if linked := [e for e in evidence_of(own, i, order[:done], most) if e.parents]:
                    kept = _kept_variance(domain, tables, i)
                    fitted = fit_conditional(
                        domain, counts, linked, drawn, guarded.get(i), steps, kept
                    )
                else:
                    fitted = fit_alone(i, counts[i], drawn, guarded.get(i))
                fitted.draw(drawn, (), rng, in_runs=bool(domain.columns[i].scale))
                conditionals.append(fitted)
        return cls(domain, total, tuple(conditionals))

    @property
    def counts(self) -> dict[int, Floats]:
        """Each column's rows in each of its leaves, in the order of drawing."""
        return {c.blocks.column: c.counts for c in self.conditionals}

    def sample(self, rows: int, rng: np.random.Generator, *, rough: bool = False) -> Rows:
        """Unless `rough`, unlinked columns too are kept from seeming related by chance."""
        found, drawn = Rows.blank(rows, len(self.domain.columns)), list[Axes]()
        with _threads().limit(limits=1):
            for conditional in self.conditionals if rows else ():
                i = conditional.blocks.column
                given = {axis.column for table in conditional.given for axis in table}
                others = [] if rough else [t for t in drawn if t[0].column not in given]
                column = self.domain.columns[i]
                in_runs = bool(column.scale) and (rough or rows > FINELY_BALANCED)
                conditional.draw(found, others[:BALANCED_COLUMNS], rng, in_runs=in_runs)
                if column.size <= BALANCED_GROUPS:
                    drawn.append((Axis.leaves(i, column),))
                elif column.scale:
                    drawn.append((even_bins(i, column, conditional.counts),))
        return found


def fit_counts(domain: Domain, tables: Sequence[Measurement]) -> list[Floats]:
    """Each column's rows in each of its leaves."""
    places = range(len(domain.columns))
    return pooled(domain.rulebook, [column_counts(domain, tables, i) for i in places])


def column_counts(domain: Domain, tables: Sequence[Measurement], place: int) -> Floats:
    total, live = (
        max(1.0, Measurements(tables).estimate_total()),
        domain.rulebook.live_leaves(place),
    )
    with _threads().limit(limits=1):
        return fit_shares(domain.columns[place], evidence_of(tables, place), total, live)


def _kept_variance(domain: Domain, tables: Sequence[Measurement], place: int) -> float:
    """Of each leaf's count, in the best `keep` table that counts this column by its leaves."""
    evidence = evidence_of([table for table in tables if table.role == "keep"], place)
    size = domain.columns[place].size
    return min((e.variance for e in evidence if e.axis.size == size), default=np.inf)


def enough_rows(total: float, most: int) -> int:
    """A small table is stood for by a few times its own size."""
    return min(most, 500 + round(4 * total))


def _missing_shares(domain: Domain, counts: Sequence[Floats]) -> dict[int, float]:
    return {
        i: float(own[len(domain.columns[i].values) :].sum() / own.sum())
        for i, own in enumerate(counts)
    }


def _typical_size(column: Column, counts: Floats) -> float:
    """A number's median magnitude."""
    sizes = np.abs(column.tick_edges[: len(column.values)])
    return float(np.quantile(sizes, 0.5, weights=counts[: len(sizes)], method="inverted_cdf"))


def _order(
    domain: Domain,
    tables: Sequence[Measurement],
    leaf_counts: Sequence[Floats],
    first: int | None,
    fixed_by: Mapping[int, int],
) -> list[int]:
    """Next is always the column most tied to those before it, so parents tend to be related.

    A date waits for the gap that gives it, a sum for its parts, and a fixed column for the one that
    fixes it.
    """
    ties = np.zeros((len(domain.columns),) * 2)
    for table in tables:
        for (j, a), (k, b) in combinations(enumerate(table.axes), 2):
            counts = table.counts.sum(axis=tuple(set(range(len(table.axes))) - {j, k}))
            apart = np.outer(counts.sum(axis=1), counts.sum(axis=0) / max(1, counts.sum()))
            noise = 0.6 * table.noise.sd * (table.counts.size * counts.size) ** 0.5
            tie = max(np.abs(counts - apart).sum() - noise, 1.0) ** 2
            ties[a.column, b.column] = ties[b.column, a.column] = max(tie, ties[a.column, b.column])
    waits = {gap.follower: gap.place for gap in domain.gaps}
    waits |= {gap.place: gap.leader for gap in domain.gaps}
    numbers = (i for i in domain.rulebook.ruled if domain.columns[i].scale)
    sizes = {i: _typical_size(domain.columns[i], leaf_counts[i]) for i in numbers}
    ordering = Ordering(domain.rulebook, sizes)
    order = [] if first is None else [first]
    left = [i for i in range(len(ties)) if i not in order]
    while left:
        ready = [i for i in left if waits.get(i) not in left]
        ready = ordering.ready(ready, order)
        ready = [i for i in ready if fixed_by.get(i) not in left] or ready
        ready = ordering.anchored(ready, order)
        order.append(max(ready, key=lambda i: (ties[i, order].sum(), ties[i].sum())))
        left.remove(order[-1])
    return order
