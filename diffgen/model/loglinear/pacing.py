"""Leave time for the rows that are still to come.

A person's number of rows is drawn first, and a step knows of it only through coarse, noisy
marginals. So long steps would leave the last rows to pile up on the last day. A value is therefore
less likely if, at a pace that few steps are quicker than, the later rows would not fit after it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from diffgen.arrays import Floats
from diffgen.model.config import PEOPLE
from diffgen.schema.domain import Domain
from diffgen.schema.rules.conditions import Compare, Term
from diffgen.schema.rules.guard import Guard
from diffgen.schema.rules.lookahead import Constraint


def paced(view: Domain, guards: Mapping[int, Guard], counts: Sequence[Floats]) -> dict[int, Guard]:
    """The guards of each step and its end, with soft bounds. They are for drawing alone.

    A fit would make up for them, to meet the stray steps that noise shows.
    """
    found, context = dict[int, Guard](), view.context
    for step in view.steps:
        assert context
        assert context.after is not None
        gap = view.gap_moved_by(step)
        sums = (step.start, step.place), (gap.leader, gap.place) if gap else (step.end,)
        found |= {places[-1]: guards[places[-1]] for places in sums}
        ticks = step.column.tick_edges[: len(step.column.values)]
        last, weights = view.columns[step.end].null_tick - 1, counts[step.place][: len(ticks)]
        for quantile, odds in PEOPLE.paces:
            pace = int(np.quantile(ticks, quantile, weights=weights, method="inverted_cdf"))
            for places in sums if pace > 0 else ():
                signs = {gap.place: -gap.sign} if gap else {}
                terms = (*(Term(i, signs.get(i, -1)) for i in places), Term(context.after, -pace))
                bound, guard = (
                    Constraint(Compare(terms, ">=", Fraction(-last)), odds),
                    found[places[-1]],
                )
                found[places[-1]] = replace(guard, constraints=[*guard.constraints, bound])
    return found
