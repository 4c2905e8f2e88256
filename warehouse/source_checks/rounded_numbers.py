"""Refuse floating-point columns that cannot tell long ids or categories apart.

One blank makes pandas write whole numbers as floats, and one fraction makes DuckDB read them so.
That row would then decide who the others belong to, or what they count as.
"""

from diffgen.errors import DataError
from warehouse.sources.columns import find_columns
from warehouse.sources.engine import Engine, redacted_errors
from warehouse.sources.request import ReadRequest

# Each floating-point family holds every whole number below this.
_WHOLE_UP_TO = {"double": 2**53, "single": 2**24}


def refuse_rounded_numbers(engine: Engine, request: ReadRequest) -> None:
    """Refuse a floating-point column that holds a person's id or a long category.

    The source must have the spec's columns. Postgres infers no types, and so always passes.
    """
    if request.source.in_postgres:
        return
    found = find_columns(engine.columns(), request.source_columns)
    if (person := request.unit.person) and (ids := found[person]).family in _WHOLE_UP_TO:
        # A NaN names nobody.
        is_long = f"abs({ids.cell}) >= {_WHOLE_UP_TO[ids.family]} AND NOT isnan({ids.cell})"
        with redacted_errors(engine, request.source.name):
            long_ids = engine.rows(f"SELECT 1 FROM {engine.source} WHERE {is_long} LIMIT 1")
        if long_ids:
            raise DataError(
                f"{person!r} holds floating-point numbers that are too long to tell people apart. "
                "Write it as integers or as text."
            )
    for column in request.domain.columns:
        is_float = found[column.name].family in _WHOLE_UP_TO
        if is_float and not column.scale and not column.matcher.exact_as_floats:
            raise DataError(
                f"{column.name!r} holds floating-point numbers, which cannot tell its longest "
                "categories from their neighbours. Write it as integers or as text."
            )
