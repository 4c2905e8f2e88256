"""SQL that finds which of a column's declared categories a cell holds.

A cell is tried in several spellings, from the strictest on. Each try is a *lookup*: an expression
that gives a leaf or NULL. The first that gives a leaf wins.
"""

from collections.abc import Mapping
from itertools import groupby

from diffgen.schema.columns import Column
from diffgen.schema.matching import (
    PLAIN_FRACTIONS,
    UNPADDED_NUMBER,
)
from warehouse.sources.cell_sql.dates import as_date
from warehouse.sources.cell_sql.lookups import ListLookup, find_literal
from warehouse.sources.cell_sql.numbers import as_double, double, text_number
from warehouse.sources.cell_sql.text import as_text, in_form
from warehouse.sources.columns import NUMERIC, Family
from warehouse.storage import sql


def text_lookups(column: Column, cell: str, family: Family, lookup: ListLookup) -> list[str]:
    """A lookup of the cell's text for each form in which the column's values are matched."""
    return [
        lookup.find(as_text(cell, family, form), leaves) for form, leaves in column.matcher.texts
    ]


def category_lookups(column: Column, cell: str, family: Family, lookup: ListLookup) -> list[str]:
    """Every lookup for a column of categories, in the order in which they are tried."""
    matcher = column.matcher
    if family in NUMERIC and (family != "whole" or matcher.exact_as_floats):
        lookups = _by_number(as_double(cell, family), matcher.numbers)
    else:
        lookups = text_lookups(column, cell, family, lookup)
    if family == "text":
        lookups = lookup.find_as_declared(as_text(cell, family), column) + lookups
        # Text matches whatever it would match as a typed number or date.
        if matcher.exact_as_floats:
            number = text_number(as_text(cell, family, "folded"), UNPADDED_NUMBER)
            lookups += _by_number(number, matcher.numbers)
        if matcher.days:
            lookups.append(lookup.find(f"CAST({as_date(cell, family)} AS VARCHAR)", matcher.days))
    if column.stems:
        lookups.append(sql.let("diffgen_p", plain_spelling(cell, family), _by_stem(column, lookup)))
    return lookups


def plain_spelling(cell: str, family: Family) -> str:
    """One text for a cell, whether it is stored as text, as a number or as a date.

    It is empty for a number that is too long or too small to be printed alike everywhere.
    """
    x, (least, most) = "diffgen_x", map(double, PLAIN_FRACTIONS)
    digits = (
        f"CASE WHEN abs({x}) < {double(float(sql.MAX_EXACT_DOUBLE))} AND {x} = floor({x}) "
        f"THEN CAST(TRY_CAST({x} AS BIGINT) AS VARCHAR) "
        f"WHEN abs({x}) >= {least} AND abs({x}) < {most} THEN CAST({x} AS VARCHAR) "
        f"WHEN {x} IS NOT NULL THEN '' END"
    )
    number = sql.let(x, text_number(as_text(cell, family, "folded"), UNPADDED_NUMBER), digits)
    day = f"CAST({as_date(cell, family)} AS VARCHAR)"
    return f"coalesce({number}, {day}, {as_text(cell, family, 'trimmed')})"


def _by_stem(column: Column, lookup: ListLookup) -> str:
    """The leaf of the declared value that the SQL variable `diffgen_p` starts with."""
    lookups = []
    for form, tables in groupby(column.stem_matches, lambda match: match[0]):
        found = (lookup.find(f"substring(diffgen_s, 1, {n})", table) for _, n, table in tables)
        spelled = in_form("diffgen_p", form)
        lookups.append(sql.let("diffgen_s", spelled, f"coalesce({', '.join(found)})"))
    return f"coalesce({', '.join(lookups)})"


def _by_number(number: str, table: Mapping[float, int]) -> list[str]:
    """A lookup by numeric value, if any category is a number. Adding 0 turns -0 into 0."""
    leaves = {double(key): leaf for key, leaf in table.items()}
    return [find_literal(f"{number} + {double(0.0)}", leaves)] if leaves else []
