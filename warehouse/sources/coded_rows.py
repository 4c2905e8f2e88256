"""The rows of a snapshot as they are counted: which temporary table, columns and filter."""

from dataclasses import dataclass, replace

from diffgen.schema.axes import Axes, Axis
from warehouse.sources import cell_sql

# The temporary tables. CODED has every row's codes, and JUDGED adds which rules on the previous row
# it breaks. VIEW has each kept row with its context and its turn, and PEOPLE a row for each person.
CODED, JUDGED, VIEW, PEOPLE = "diffgen_coded", "diffgen_judged", "diffgen_view", "diffgen_persons"
# In a tree, LINKED adds what each row has of its parent, and KEYS has what each key hands down.
LINKED, KEYS = "diffgen_linked", "diffgen_keys"


@dataclass(frozen=True)
class CodedRows:
    """A query over a snapshot's temporary table, kept in parts so that an engine can add to it.

    `codes` are the SELECT items that give column i's leaf as `c{i}`, and `ticks` those that give a
    summed column's value as `t{i}`. Only rows that meet `condition` count. The table `people` has a
    row for each person or unit that they may have.
    """

    table: str
    codes: tuple[str, ...]
    ticks: tuple[str, ...] = ()
    condition: str = "true"
    people: str = PEOPLE

    @property
    def query(self) -> str:
        """The query for all the codes."""
        return self.select(*self.codes)

    def select(self, *expressions: str) -> str:
        return f"SELECT {', '.join(expressions)} FROM {self.table} WHERE {self.condition}"

    def where(self, condition: str) -> "CodedRows":
        """The same rows, narrowed by a further condition."""
        return replace(self, condition=f"{self.condition} AND {condition}")

    def capped(self, cap: int | None) -> "CodedRows":
        """The first `cap` turns of each person. Rows that are their own units have no cap."""
        return self if cap is None else self.where(f"turn <= {cap}")


def group_of(axis: Axis) -> str:
    """SQL for a row's group on one axis."""
    return cell_sql.group(axis, f"c{axis.column}")


def passes(where: Axes) -> str:
    """The SQL condition that a row is in group 1 of every axis of `where`."""
    return " AND ".join(f"{group_of(axis)} = 1" for axis in where) or "true"
