"""Counts that stand for all of people's rows, though each person can add only so much.

People are first counted by their number of rows. A published table then takes the bound B at which
its noise, which grows with B, and the rows beyond B are together least (Amin, Kulesza, Muñoz Medina
and Vassilvitskii, ICML 2019). With y the noisy counts under that bound:

    count  = y · all rows / rows that are read
    margin = that of the scaled noise + the most rows that are likely to be unread

So the margin holds even if every unread row lies in one cell. Only the people whom noise hides
altogether are outside it, and the advice says where they begin.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from diffgen.measurements.noise import NORMAL_POINT, TAIL_ALLOWANCE
from diffgen.measurements.records import Measurement, Role
from diffgen.methods.planning import PlannedStep
from diffgen.model.rows_per_person import OCTAVES, RowsPerPerson
from diffgen.privacy.budget import Cost
from diffgen.privacy.counting import Counter
from diffgen.privacy.measuring import measure
from diffgen.privacy.meter import Meter
from diffgen.schema.axes import Axes, Axis
from diffgen.schema.marginal import RowWeights
from diffgen.schema.tables import Table

# One cell's margin, in deviations of its noise.
MARGIN_DEVIATIONS = NORMAL_POINT + TAIL_ALLOWANCE


@dataclass(frozen=True)
class SizeShares:
    """The shares of a budget that count people by their rows. More sees further into the tail."""

    first: Fraction = Fraction(3, 100)
    # The second count takes what makes its noise one part in so many of the people, in this range.
    people_per_noise: int = 2000
    second_range: tuple[Fraction, Fraction] = (Fraction(4, 100), Fraction(12, 100))
    # An octave is divided into bins that each hold this many deviations of that noise.
    bin_deviations: float = 4

    def second(self, budget: Cost, people: float) -> Cost:
        wanted = self.people_per_noise * budget.noise(1).laplace_scale / max(people, 1)
        least, most = self.second_range
        return budget * min(max(Fraction(round(100 * min(wanted, 1)), 100), least), most)


RELEASE_SHARES = SizeShares()
# A query's one table has narrow noise, so it is the unread rows that would widen its margin.
QUERY_SHARES = SizeShares(Fraction(8, 100), second_range=(Fraction(12, 100), Fraction(22, 100)))


def plan_sizes(table: Table, budget: Cost, people: int) -> list[PlannedStep]:
    if table.domain.siblings is None:
        return []
    first, second = budget * RELEASE_SHARES.first, RELEASE_SHARES.second(budget, people)
    return list(map(PlannedStep, _purposes(table), (first, second)))


def measure_sizes(
    table: Table, counter: Counter, meter: Meter, budget: Cost, shares: SizeShares = RELEASE_SHARES
) -> list[Measurement]:
    """Count people by their number of rows, for shares of `budget`. A table of rows needs none.

    A cap of one reads one row of each person, and that row's context has the number.
    """
    if (context := table.domain.view.context) is None:
        return []
    purposes = _purposes(table)
    return _by_octaves(table.view.capped(1), counter, meter, context.size, purposes, budget, shares)


def plan_children(table: Table, budget: Cost, rows: int) -> list[PlannedStep]:
    view, steps = table.domain.view, list[PlannedStep]()
    for place in view.child_count_places:
        each = budget / len(view.child_count_places)
        costs = each * RELEASE_SHARES.first, RELEASE_SHARES.second(each, rows)
        steps += map(PlannedStep, _purposes(table, view.columns[place].name), costs)
    return steps


def measure_children(
    table: Table, counter: Counter, meter: Meter, budget: Cost
) -> list[Measurement]:
    """Count the rows that the table's cap reads by their children, as people are by their rows."""
    view, measured = table.view, list[Measurement]()
    for place in (places := view.domain.child_count_places):
        purposes, each = _purposes(table, view.columns[place].name), budget / len(places)
        measured += _by_octaves(view, counter, meter, place, purposes, each, RELEASE_SHARES)
    return measured


def _purposes(table: Table, counted: str | None = None) -> tuple[str, str]:
    if counted:
        first = f"rows by their {counted}"
    else:
        first = f"{'units' if table.foreign_key else 'people'} by their number of rows"
    return first, f"{first}, in finer bins"


def _by_octaves(
    view: Table,
    counter: Counter,
    meter: Meter,
    place: int,
    purposes: tuple[str, str],
    budget: Cost,
    shares: SizeShares,
) -> list[Measurement]:
    """Count by the octaves of a number of rows, and then in as many bins as each can fill.

    A number of children may be none, which is a group of its own.
    """
    childless = int(place in view.domain.child_count_places)

    def count(keys: Sequence[object], cost: Cost, purpose: str) -> Measurement:
        axes = (Axis.of(place, [*[None] * childless, *keys]),)
        role: Role = "children" if childless else "sizes"
        return measure(view, counter, meter, role, [axes], [cost], purpose=purpose)[0]

    first = count(OCTAVES.tolist(), budget * shares.first, purposes[0])
    cost = shares.second(budget, float(first.counts.sum()) / view.max_rows)
    sure = first.counts[childless:] - first.noise.margin()
    bins = np.maximum(sure // max(shares.bin_deviations * cost.noise(view.max_rows).sd, 1e-9), 1)
    leaves = np.bincount(OCTAVES)
    within = (np.arange(len(OCTAVES)) - (np.cumsum(leaves) - leaves)[OCTAVES]) / leaves[OCTAVES]
    keys = zip(OCTAVES.tolist(), np.floor(within * bins[OCTAVES]).tolist(), strict=True)
    return [first, count(list(keys), cost, purposes[1])]


def whole_bound(sizes: RowsPerPerson | None, cost: Cost, noise_weight: float = 1) -> int:
    """The bound for a table at this cost. Its noise counts for `noise_weight` cells' margins."""
    if sizes is None:
        return 1
    return sizes.best_cap(noise_weight * MARGIN_DEVIATIONS * cost.noise(1).continuous_sd)


def measure_whole(
    table: Table,
    counter: Counter,
    meter: Meter,
    role: Role,
    axes: Axes,
    cost: Cost,
    sizes: RowsPerPerson | None,
    *,
    where: Axes = (),
    purpose: str | None = None,
    noise_weight: float = 1,
) -> Measurement:
    """One marginal that stands for every row. `sizes` is None for a table of independent rows."""
    if sizes is None:
        return measure(table, counter, meter, role, [axes], [cost], where, purpose)[0]
    bound = whole_bound(sizes, cost, noise_weight)
    (read,) = measure(table.capped(bound), counter, meter, role, [axes], [cost], where, purpose)
    factor, noise = sizes.factor(bound), read.noise
    if unread := sizes.unread(bound):
        noise = noise.with_sd(factor * noise.sd + unread / MARGIN_DEVIATIONS)
    counts = np.rint(read.counts * factor).astype(np.int64)
    return Measurement(role, replace(read.marginal, weights=RowWeights()), counts, noise)
