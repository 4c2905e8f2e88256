"""Look for the column that says whose row it is."""

from dataclasses import dataclass

from warehouse.drafting.naming import names_key, names_person
from warehouse.drafting.profiling import count_values
from warehouse.storage.database import Warehouse

FEWEST_PEOPLE = 13
FEWEST_KEYS = 200


@dataclass(frozen=True)
class Unit:
    column: str | None = None
    max_rows: int = 1
    guessed: bool = True
    has_gaps: bool = False
    others: tuple[str, ...] = ()
    """Further columns that may be a person."""


def given_unit(warehouse: Warehouse, table: str, column: str) -> Unit:
    rows, filled, distinct = count_values(warehouse, table, column)
    return Unit(column, 2 if distinct < filled else 1, guessed=False, has_gaps=filled < rows)


def guess_unit(warehouse: Warehouse, table: str, columns: list[str]) -> Unit:
    """A column that is named for a person; of several, one that repeats, and then the finest."""
    likely, possible = {}, []
    for column in filter(names_key, columns):
        rows, filled, distinct = count_values(warehouse, table, column)
        repeats = distinct < filled
        named = names_person(column) or (column.lower() == "id" and repeats)
        if named and (distinct >= FEWEST_PEOPLE or column.lower().endswith("id")) and filled:
            likely[column] = (filled == rows, repeats, distinct)
        elif repeats and distinct > FEWEST_KEYS:
            possible.append(column)
    if not likely:
        return Unit(others=tuple(possible))
    best = max(likely, key=likely.__getitem__)
    complete, repeats, _ = likely.pop(best)
    return Unit(best, 2 if repeats else 1, has_gaps=not complete, others=(*likely, *possible))
