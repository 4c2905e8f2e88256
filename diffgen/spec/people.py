"""Check and read the keys that make rows into people: keys, `constant`, `order_by` and `weight`."""

from collections.abc import Sequence

from diffgen.errors import SpecError
from diffgen.schema.columns import Column
from diffgen.schema.rules.conditions import Condition, columns_of
from diffgen.schema.siblings import Siblings
from diffgen.schema.tables import MadeUpIds
from diffgen.spec.document import ColumnKeys, Document
from diffgen.spelling import nearest


def ids_of(document: Document) -> MadeUpIds:
    """The root of a tree has one row for each unit, so its key is that of a row."""
    names = [name for name, entry in document.columns.items() if entry.type == "key"]
    people = (name for name in names if _is_person(document, name) and not document.tables)
    person = next(people, None)
    return MadeUpIds(person, tuple(name for name in names if name != person))


# The types that a made-up key may have in an exported database.
KEY_TYPES = ("BIGINT", "VARCHAR", "UUID")


def siblings_of(document: Document, columns: Sequence[Column]) -> Siblings | None:
    if document.unit is None or document.tables:
        return None
    constant = (i for i, column in enumerate(columns) if document.columns[column.name].constant)
    return Siblings(document.unit.column, tuple(constant), document.order_by)


def check_column(document: Document, name: str, entry: ColumnKeys, *, is_outline: bool) -> None:
    if entry.type == "key":
        if others := entry.model_fields_set - {"type", "sql_type"}:
            raise SpecError(f"a key is made up, and takes no `{min(others)}`. Remove that.")
        if (entry.sql_type or "BIGINT").upper() not in KEY_TYPES:
            raise SpecError(f"a key has 15 digits, so its type is one of {', '.join(KEY_TYPES)}.")
        if _is_person(document, name):
            _refuse_paper(document, "a person's key")
    elif entry.constant:
        _require_people(document, "`constant`", is_outline=is_outline)


def check_order(document: Document, *, is_outline: bool) -> None:
    """It also spells a released `order_by` as `columns` does."""
    if (name := document.order_by) is None:
        return
    _require_people(document, "`order_by`", is_outline=is_outline)
    if not name or _is_person(document, name):
        raise SpecError("name a column that tells which of a person's rows came first.")
    for other, entry in document.columns.items():
        if other.lower() == name.lower():
            document.order_by = other
            if entry.constant:
                raise SpecError(f"{other} is `constant`, so it cannot order a person's rows.")


def check_weight(document: Document, columns: Sequence[Column]) -> None:
    if (name := document.weight) is None:
        return
    _refuse_paper(document, "`weight`")
    names = [column.name for column in columns]
    if name not in names:
        raise SpecError(
            f"{name!r} is not in `columns`.{nearest(name, names)} Declare it there, as in "
            f"`{name}: {{type: real, min: 0, max: 5000}}`."
        )
    column = columns[names.index(name)]
    if not column.scale or not column.is_amount or column.scale.low < 0:
        raise SpecError(f"{name} must be an `integer` or a `real`, with a `min` of 0 or more.")


def check_rule(condition: Condition, columns: Sequence[Column], siblings: Siblings | None) -> None:
    places, width = columns_of(condition), len(columns)
    if min(places) >= 2 * width:
        raise SpecError(
            "this names no column of its own table. To bind that table's rows, move it there. To "
            "say that some parents have no rows here, add `OR x IS NULL`, for a column x of this "
            "table that is never missing."
        )
    for place in (i - width for i in places if width <= i < 2 * width):
        if max(places) >= 2 * width:
            raise SpecError("a rule may name the previous row or an ancestor, but not both.")
        if not (siblings and siblings.order_by):
            raise SpecError("`previous` needs `order_by`, which says what the previous row is.")
        if place in siblings.constant:
            name = columns[place].name
            raise SpecError(f"{name} is `constant`, so write `{name}` for `previous({name})`.")


def _is_person(document: Document, name: str) -> bool:
    return document.unit is not None and document.unit.column.lower() == name.lower()


def _require_people(document: Document, key: str, *, is_outline: bool) -> None:
    """A discovery adds the person's key to an outline."""
    if document.unit is None:
        raise SpecError(f"{key} needs a person as the unit, as in `unit: {{column: patient_id}}`.")
    _refuse_paper(document, key)
    if ids_of(document).person is None and not is_outline:
        raise SpecError(
            f"{key} needs made-up ids, or nobody could tell whose rows are whose. Add "
            f"`{document.unit.column}: {{type: key}}` to `columns`."
        )


def _refuse_paper(document: Document, key: str) -> None:
    if document.method == "paper":
        raise SpecError(
            f"`method: paper` publishes one generalized table, which cannot carry {key}. Use the "
            "default method, or remove this."
        )
