"""Count several tables in one pass, and add noise to each."""

from collections.abc import Sequence

from diffgen.domain import Domain
from diffgen.domain.axes import Table
from diffgen.domain.cost import Cost
from diffgen.privacy.counting import Counter
from diffgen.privacy.mechanisms import Meter
from diffgen.results.records import Measurement, Role


def measure(
    domain: Domain,
    counter: Counter,
    meter: Meter,
    role: Role,
    tables: Sequence[Table],
    costs: Sequence[Cost],
) -> list[Measurement]:
    """A row is in every table, so each is a step with a cost of its own."""
    if not tables:
        return []
    noisy = []
    for table, true, cost in zip(tables, counter.counts(tables), costs, strict=True):
        names = domain.title(table)
        purpose = {"cut": "counts of the cut", "keep": f"kept counts of {names}"}
        drawn = meter.count(true, cost, purpose.get(role, f"counts of {names}"))
        noisy.append(Measurement(role, table, *drawn))
    return noisy
