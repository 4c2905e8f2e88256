"""A sum of one column by groups, described without its figures."""

from dataclasses import dataclass

from diffgen.schema.axes import Axes
from diffgen.schema.columns import Column
from diffgen.schema.domain import Domain


@dataclass(frozen=True)
class Sum:
    """A number to add up by groups. `reach` is the size of its clip in ticks, if the spec says."""

    column: int
    by: Axes
    reach: int | None = None

    def title(self, domain: Domain) -> str:
        by = f" by {domain.title(self.by)}" if self.by else ""
        return domain.columns[self.column].name + by


def passing_ticks(column: Column, place: int, where: Axes) -> tuple[int, int]:
    """The least and the greatest value that the column's own filter lets through."""
    leaves = list(range(len(column.values)))
    for axis in (axis for axis in where if axis.column == place):
        leaves = [leaf for leaf in leaves if axis.groups[leaf]] or leaves
    return int(column.tick_edges[leaves[0]]), int(column.tick_edges[leaves[-1] + 1]) - 1
