"""Check a sum that a spec or a query asks for, and build it."""

import math
import re
from collections.abc import Sequence

from diffgen.errors import SpecError
from diffgen.schema import limits
from diffgen.schema.axes import cells
from diffgen.schema.columns import TICK_SLACK, Column
from diffgen.schema.domain import Domain
from diffgen.schema.matching import NUMBER
from diffgen.schema.sums import Sum
from diffgen.spec.names import check_summed_names
from diffgen.spelling import nearest


def sum_of(domain: Domain, of: str, by: Sequence[str], clip: str | None = None) -> Sum:
    if of not in domain.names:
        raise SpecError(f"{of!r} is not in `columns`.{nearest(of, domain.names)}")
    place = domain.names.index(of)
    if not domain.columns[place].is_amount:
        raise SpecError(f"only an `integer` or a `real` can be added up, and {of} is neither.")
    if of in by:
        raise SpecError(f"{of} cannot be added up by itself. Count by it instead.")
    check_summed_names(domain.names, by)
    table = domain.counting_axes(by) if by else ()
    if cells(table) > limits.TOTAL_CELLS:
        raise SpecError(
            f"{' by '.join(by)} has {cells(table):,} cells, past the limit of "
            f"{limits.TOTAL_CELLS:,} for a sum. Group by fewer columns, or by wider `bands`."
        )
    return Sum(place, table, None if clip is None else _reach(domain.columns[place], clip))


def _reach(column: Column, clip: str) -> int:
    scale = column.scale
    assert scale
    size = float(clip) if re.fullmatch(NUMBER, clip) else 0
    if not max(scale.low, -scale.high, 0) < size <= max(-scale.low, scale.high):
        raise SpecError(f"`clip` must be a positive number within the bounds of {column.name}.")
    return max(1, math.ceil(size * scale.ticks_per_unit - TICK_SLACK))
