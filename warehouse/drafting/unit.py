"""Guess a draft's privacy unit, by looking for the column that says whose row it is."""

from dataclasses import dataclass

from warehouse.drafting.name_hints import names_key, names_person
from warehouse.drafting.profiling import count_values
from warehouse.pickles import old_names
from warehouse.storage.database import Warehouse

# A column named for a person needs this many distinct values to be taken for one, unless its name
# ends in `id`. With fewer it is more likely a category.
MIN_PEOPLE = 13
# Any other repeating key with more distinct values than this is suggested as the person.
MIN_KEYS = 200


@dataclass(frozen=True)
class UnitDraft:
    """The privacy unit of a draft: the `column` that identifies a person, or None for a row.

    It was `guessed` unless the steward named it, and `has_gaps` if some rows name no person.
    """

    column: str | None = None
    guessed: bool = True
    has_gaps: bool = False
    others: tuple[str, ...] = ()
    """Further columns that may be a person."""


def given_unit(warehouse: Warehouse, table: str, column: str) -> UnitDraft:
    """The unit for a column that the steward named."""
    rows, filled, _ = count_values(warehouse, table, column)
    return UnitDraft(column, guessed=False, has_gaps=filled < rows)


def guess_unit(warehouse: Warehouse, table: str, columns: list[str]) -> UnitDraft:
    """Choose a column that is named for a person: of several, one that repeats, then the finest."""
    likely, possible = {}, []
    for column in filter(names_key, columns):
        rows, filled, distinct = count_values(warehouse, table, column)
        repeats = distinct < filled
        named = names_person(column) or (column.lower() == "id" and repeats)
        if named and (distinct >= MIN_PEOPLE or column.lower().endswith("id")) and filled:
            likely[column] = (filled == rows, repeats, distinct)
        elif repeats and distinct > MIN_KEYS:
            possible.append(column)
    if not likely:
        return UnitDraft(others=tuple(possible))
    best = max(likely, key=likely.__getitem__)
    complete, _, _ = likely.pop(best)
    return UnitDraft(best, has_gaps=not complete, others=(*likely, *possible))


__getattr__ = old_names(__name__)
