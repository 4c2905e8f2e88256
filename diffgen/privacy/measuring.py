"""Measure marginals: count them in one pass over a table, and add noise to each."""

from collections.abc import Sequence

from diffgen.measurements.records import Measurement, Role
from diffgen.privacy.budget import Cost
from diffgen.privacy.counting import Counter
from diffgen.privacy.meter import Meter
from diffgen.schema.axes import Axes
from diffgen.schema.tables import Table


def measure(
    table: Table,
    counter: Counter,
    meter: Meter,
    role: Role,
    marginals: Sequence[Axes],
    costs: Sequence[Cost],
    where: Axes = (),
    purpose: str | None = None,
) -> list[Measurement]:
    """A row is in every marginal, so each is a step with a cost of its own."""
    if not marginals:
        return []
    (counter, meter), measured = bounded(table, counter, meter), []
    for axes, true, cost in zip(marginals, counter.counts(marginals, where), costs, strict=True):
        names = table.domain.title(axes)
        purposes = {"cut": "counts of the cut", "keep": f"kept counts of {names}"}
        drawn = meter.count(true, cost, purpose or purposes.get(role, f"counts of {names}"))
        measured.append(Measurement(role, table.marginal(axes, where), *drawn))
    return measured


def bounded(table: Table, counter: Counter, meter: Meter) -> tuple[Counter, Meter]:
    """A counter and a meter under one and the same bound, which is the table's."""
    return counter.capped(table.max_rows), meter.with_bound(table.max_rows)
