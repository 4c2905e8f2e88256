"""A sum that a spec or a query asks for."""

from collections.abc import Sequence
from dataclasses import dataclass

from diffgen.domain import Domain, limits
from diffgen.domain.axes import Table, cells
from diffgen.domain.spelling import nearest
from diffgen.errors import SpecError
from diffgen.spec.names import SUM_COLUMNS


@dataclass(frozen=True)
class Sum:
    column: int
    by: Table

    def title(self, domain: Domain) -> str:
        by = f" by {domain.title(self.by)}" if self.by else ""
        return domain.columns[self.column].name + by


def sum_of(domain: Domain, of: str, by: Sequence[str]) -> Sum:
    if of not in domain.names:
        raise SpecError(f"{of!r} is not in `columns`.{nearest(of, domain.names)}")
    place = domain.names.index(of)
    if domain.columns[place].kind not in ("integer", "real"):
        raise SpecError(f"only an `integer` or a `real` can be added up, and {of} is neither.")
    if of in by:
        raise SpecError(f"{of} cannot be added up by itself. Count by it instead.")
    if clash := [name for name in by if name.lower() in SUM_COLUMNS]:
        raise SpecError(f"{clash[0]!r} would collide with a published column. Rename it in a view.")
    table = domain.counting_table(by) if by else ()
    if cells(table) > limits.TOTAL_CELLS:
        raise SpecError(
            f"{' by '.join(by)} has {cells(table):,} cells, past the limit of "
            f"{limits.TOTAL_CELLS:,} for a sum. Group by fewer columns, or by wider `bands`."
        )
    return Sum(place, table)
