"""Spend a spec's ε on a counter. Every release and query starts here, with a fresh meter."""

from collections.abc import Sequence

from diffgen._domain.budgeting import KEEP_SHARE
from diffgen._domain.query import Query
from diffgen._domain.spec import Spec
from diffgen._metered.adaptive import run_adaptive
from diffgen._metered.counting import Counter
from diffgen._metered.measuring import measure
from diffgen._metered.mechanisms import Meter
from diffgen._metered.paper import run_paper
from diffgen._noisy.records import NoisyTable, Step


def draw_tables(spec: Spec, counter: Counter) -> tuple[Sequence[NoisyTable], Sequence[Step]]:
    meter = Meter(spec.epsilon, spec._max_rows)
    tables = measure(spec, counter, meter, "keep", spec._kept, spec.epsilon * KEEP_SHARE)
    if spec.method == "paper":
        tables.append(run_paper(spec, counter, meter))
    else:
        tables += run_adaptive(spec, counter, meter, tuple(tables))
    return tables, meter.steps


def draw_answer(spec: Spec, counter: Counter, query: Query) -> tuple[NoisyTable, Sequence[Step]]:
    """One table over the rows that pass every filter."""
    meter = Meter(spec.epsilon, spec._max_rows)
    (true,) = counter.counts([query.by], query.where)
    noisy = meter.laplace(true, meter.left, query.describe(spec))
    return NoisyTable("keep", query.by, *noisy), meter.steps
