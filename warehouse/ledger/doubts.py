"""Refuse to release a loaded column if other rows decided what its cells count as.

`load` looks at a whole column before it rewrites `$1,200` as 1200, or stores `1.10` as a number.
One more row can make it keep them as typed. Mostly a cell takes the same code either way. Where it
would not, one of the two tables must be refused, and it is the one that differs from the spec.
"""

import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from diffgen.errors import DataError
from diffgen.schema import columns as domain
from diffgen.schema.encoding import apply_rule, read_cells, ticks_of
from diffgen.schema.matching import UNPADDED_NUMBER, ZONED
from diffgen.spec import Spec
from warehouse.ledger.discovered_bounds import refuse_cut_sums, refuse_outgrown_dates
from warehouse.ledger.inferred_types import refuse_inferred_types
from warehouse.loading.dates import ORDERS, parse_date
from warehouse.loading.numbers import MARKS, parse_number
from warehouse.loading.reading import Column, Reading
from warehouse.sources.catalog import SourceTable, base_tables, find_table, load_records
from warehouse.storage import sql
from warehouse.storage.database import Warehouse
from warehouse.storage.names import fold_name

# Text that reads the same whether `load` rewrites it or not. `styles` sees to 1.234.
PLAIN = (
    r"-?[0-9]+([.][0-9]+)?|[0-9]{4}-[0-9]{2}-[0-9]{2}([ t][0-9]{2}:[0-9]{2}(:[0-9.]+)?)?|" + ZONED
)
CELLS_AT_ONCE = 10_000


def loaded_columns(warehouse: Warehouse, spec: Spec) -> Iterator[tuple[SourceTable, Column]]:
    """The columns that `load` made, in the source or in the tables that it is a view of."""
    if spec.read:
        return
    for table in base_tables(warehouse, find_table(warehouse, spec.source)):
        if loads := load_records(warehouse, table.comment):
            names = {row["column_name"] for row in warehouse.rows(f"DESCRIBE {table.sql}")}
            columns = Reading.from_json(loads[-1]["reading"]).columns
            yield from ((table, column) for column in columns if column.name in names)


def kept_as_text(warehouse: Warehouse, spec: Spec) -> set[str]:
    """The columns of a loaded table that were `--text` in every file, so no cell chose a type."""
    if spec.read:
        return set()
    loads = load_records(warehouse, find_table(warehouse, spec.source).comment)
    named = (
        {
            c.name
            for c in Reading.from_json(load["reading"]).columns
            if c.kind == "code" and c.as_asked and not (c.codebook and c.codebook.in_words)
        }
        for load in loads
    )
    return set.intersection(*named) if loads else set()


def refuse_doubts(warehouse: Warehouse, spec: Spec) -> None:
    by_load = {fold_name(column.name): column for _, column in loaded_columns(warehouse, spec)}
    _refuse_twins(spec, by_load)
    refuse_inferred_types(warehouse, spec, by_load)
    refuse_outgrown_dates(warehouse, spec)
    refuse_cut_sums(warehouse, spec)
    columns = {fold_name(column.name): column for column in spec.columns}
    exact = {fold_name(spec.columns[i].name) for i in spec.domain.exact_places}
    dating = [fold_name(spec.period.column)] if spec.period else []
    for table, loaded in _settled_columns(warehouse, spec, [*columns, *dating]):
        column, is_exact = columns.get(fold_name(loaded.name)), fold_name(loaded.name) in exact
        if column and (found := _changed_value(loaded, column, is_exact)):
            raise _refusal(loaded, found, "Load the table again with {}.")
        changes = partial(_would_change, column=column, exact=is_exact)
        _refuse_unchanged_cell(warehouse, table, loaded, changes)


def _refuse_twins(spec: Spec, by_load: Mapping[str, Column]) -> None:
    """In a Parquet file, one record's `Age` can come first, and be read for everyone's `age`."""
    for name in spec.source_columns:
        twin = by_load.get(f"{fold_name(name)}_1")
        if twin and twin.named_by_load and twin.kind == "stored":
            raise DataError(
                f"Two columns of the Parquet file are called {name!r}, but for case, and one row "
                "may have decided which comes first. Write the file with one of them."
            )


def refuse_doubts_before_domains(warehouse: Warehouse, spec: Spec, names: Sequence[str]) -> None:
    """A discovery tells any two values apart, so no cell may be left that `load` could rewrite."""
    for table, loaded in _settled_columns(warehouse, spec, list(map(fold_name, names))):
        _refuse_unchanged_cell(warehouse, table, loaded, _could_be_rewritten)


def _settled_columns(
    warehouse: Warehouse, spec: Spec, names: Sequence[str]
) -> Iterator[tuple[SourceTable, Column]]:
    """Those of these names that `load` read by a guess, once it and the person's are sound."""
    person = spec.unit.person and fold_name(spec.unit.person)
    for table, loaded in loaded_columns(warehouse, spec):
        name = fold_name(loaded.name)
        if loaded.as_asked or name not in (*names, person):
            continue
        if name == person:
            if found := _changed_ids(warehouse, table, loaded):
                raise _refusal(loaded, found, "Load the table again with {}.")
        elif loaded.doubt and loaded.codebook:
            found = "An earlier diffgen stored its codes, as the file had one label alone."
            raise _refusal(loaded, found, "Load the table again with --replace.")
        elif loaded.doubt:
            remedy = f"Load the table again with {loaded.doubt}, or with {{}} to keep it as typed."
            raise _refusal(loaded, "Other cells of its files are written in another style.", remedy)
        else:
            yield table, loaded


def _refusal(loaded: Column, found: str, remedy: str) -> DataError:
    return DataError(
        f"How `load` read the cells of {loaded.name!r} depends on the other rows, so one row could "
        f"change what they all count as. {remedy.format(f'--text {shlex.quote(loaded.name)}')}",
        details=f"  {found}",
    )


def _first_type(loaded: Column) -> str:
    """What a type took from the earlier files' cells stays lost, though the column is now text."""
    return loaded.was or loaded.type


def _changed_ids(warehouse: Warehouse, table: SourceTable, loaded: Column) -> str | None:
    """A person's id is text, and must be the text that the file had."""
    changed = loaded.rewritten or _first_type(loaded).startswith("TIMESTAMP")
    if _first_type(loaded) == "DOUBLE" and not changed:
        cell = f"TRY_CAST({sql.name(loaded.name)} AS DOUBLE)"
        inexact = f"{cell} <> floor({cell}) OR abs({cell}) >= {2**53}"
        changed = bool(warehouse.rows(f"SELECT 1 FROM {table.sql} WHERE {inexact} LIMIT 1"))
    return "The ids were not stored as they were written." if changed else None


def _changed_value(loaded: Column, column: domain.Column, exact: bool) -> str | None:
    """A value or marker of the spec, which `load` would have stored as something else."""
    if _first_type(loaded) == "DOUBLE" and not column.matcher.exact_as_floats:
        return "The spec has whole numbers that are too long for a DOUBLE to tell apart."
    written, stored = [], []
    for value in (*(() if column.scale else column.values), *(column.markers or ())):
        for form in _stored_forms(value, loaded):
            written.append(value)
            stored.append(form)
    differ = np.flatnonzero(_codes(written, column, exact) != _codes(stored, column, exact))
    return next((f"{written[i]!r} would have been stored as {stored[i]}." for i in differ), None)


def _stored_forms(value: str, loaded: Column) -> Iterator[object]:
    if loaded.kind == "date":
        if moment := parse_date(value, loaded.style or "dmy", loaded.first_year):
            yield from [moment.plain] if loaded.rewritten else []
            yield from [pd.Timestamp(moment.plain)] if _first_type(loaded) != "VARCHAR" else []
        return
    number = parse_number(value, loaded.style or "point")
    # A column with a leading zero is kept as typed.
    if loaded.kind == "number" and number and not re.match("0.", number.whole):
        yield from [number.plain] if loaded.rewritten else []
        yield from [float(number.plain)] if _first_type(loaded) == "DOUBLE" else []


def _refuse_unchanged_cell(
    warehouse: Warehouse, table: SourceTable, loaded: Column, changes: Callable[[str], bool]
) -> None:
    """A cell that was kept as typed, and that would count as something else once rewritten."""
    if loaded.type != "VARCHAR":
        return
    cells = warehouse.connection.execute(
        rf"""SELECT v FROM (SELECT DISTINCT {sql.name(loaded.name)}::VARCHAR AS v FROM {table.sql})
        WHERE regexp_matches(v, '\pN') AND NOT regexp_full_match(lower(v), '{PLAIN}')"""
    )
    while batch := cells.fetchmany(CELLS_AT_ONCE):
        for (cell,) in batch:
            if changes(cell):
                why = loaded.remark or "it is mostly other text"
                raise _refusal(
                    loaded,
                    f"{cell[:80]!r} was not read as a number or date ({why}).",
                    "Mend the cells, or load the table again with {} to keep them as typed.",
                )


def _could_be_rewritten(cell: str) -> bool:
    own = float(cell) if re.fullmatch(UNPADDED_NUMBER, cell.lower()) else None
    numbers = [float(number.plain) for mark in MARKS if (number := parse_number(cell, mark))]
    return any(number != own for number in numbers) or any(parse_date(cell, o) for o in ORDERS)


def _would_change(cell: str, column: domain.Column | None, exact: bool) -> bool:
    """With no `column`, the cells give the period. An `exact` one is read to the tick."""
    if column and column.matcher.find(cell) is not None:
        return False
    takes_dates = column is None or column.kind == "date" or column.matcher.days or column.stems
    if takes_dates and any(parse_date(cell, order) for order in ORDERS):
        return True
    numbers = [number.plain for mark in MARKS if (number := parse_number(cell, mark))]
    return bool(column and numbers and len(set(_codes([cell, *numbers], column, exact))) > 1)


def _codes(cells: list[Any], column: domain.Column, exact: bool) -> Any:
    """Leaves, or if `exact` ticks from the first. Any row that is dropped or fails has -1."""
    found, numbers = read_cells(pd.Series(cells, dtype=object), column)
    leaves = apply_rule(found, column)
    if not exact:
        return np.maximum(leaves, -1)
    ticks = ticks_of(np.maximum(leaves, 0), numbers, column) - column.tick_edges[0]
    return np.where(leaves < 0, -1, ticks)
