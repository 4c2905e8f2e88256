"""A sum that a spec or a query asks for."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from diffgen.domain import Domain, limits
from diffgen.domain.axes import Table, cells
from diffgen.domain.columns import TICK_SLACK, Column
from diffgen.domain.matching import NUMBER
from diffgen.domain.spelling import nearest
from diffgen.errors import SpecError
from diffgen.spec.names import check_summed_names


@dataclass(frozen=True)
class Sum:
    """A number to add up by groups. `reach` is the size of its clip in ticks, if the spec says."""

    column: int
    by: Table
    reach: int | None = None

    def title(self, domain: Domain) -> str:
        by = f" by {domain.title(self.by)}" if self.by else ""
        return domain.columns[self.column].name + by


def sum_of(domain: Domain, of: str, by: Sequence[str], clip: str | None = None) -> Sum:
    if of not in domain.names:
        raise SpecError(f"{of!r} is not in `columns`.{nearest(of, domain.names)}")
    place = domain.names.index(of)
    if domain.columns[place].kind not in ("integer", "real"):
        raise SpecError(f"only an `integer` or a `real` can be added up, and {of} is neither.")
    if of in by:
        raise SpecError(f"{of} cannot be added up by itself. Count by it instead.")
    check_summed_names(domain.names, by)
    table = domain.counting_table(by) if by else ()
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


def passing_ticks(column: Column, place: int, where: Table) -> tuple[int, int]:
    """The least and the greatest value that the column's own filter lets through."""
    leaves = list(range(len(column.values)))
    for axis in (axis for axis in where if axis.column == place):
        leaves = [leaf for leaf in leaves if axis.groups[leaf]] or leaves
    return int(column.tick_edges[leaves[0]]), int(column.tick_edges[leaves[-1] + 1]) - 1
