"""Count several tables in one pass, and add noise to each."""

from collections.abc import Sequence
from fractions import Fraction

from diffgen._domain.budgeting import divide
from diffgen._domain.cut import Table
from diffgen._domain.spec import Spec
from diffgen._metered.counting import Counter
from diffgen._metered.mechanisms import Meter
from diffgen._noisy.records import NoisyTable, Role


def measure(
    spec: Spec,
    counter: Counter,
    meter: Meter,
    role: Role,
    tables: Sequence[Table],
    epsilon: Fraction,
) -> list[NoisyTable]:
    """A row is in every table, so they divide `epsilon` between them, a step each."""
    if not tables:
        return []
    noisy = []
    for table, true, part in zip(
        tables, counter.counts(tables), divide(epsilon, tables), strict=True
    ):
        names = " by ".join(spec._columns[axis.column].name for axis in table)
        purpose = {"cut": "counts of the cut", "keep": f"kept counts of {names}"}
        drawn = meter.laplace(true, part, purpose.get(role, f"counts of {names}"))
        noisy.append(NoisyTable(role, table, *drawn))
    return noisy
