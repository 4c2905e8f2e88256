"""Which of a source's column names a discovery may offer for publication.

A name is public if the steward states it, or Postgres declares it. Any other may have come from
the rows: a header may be someone's row, and one record's key, or one-hot coding, can add a column.
These checks read true cells, and stop a run for free. Their messages reach Prefect, so only their
details name a column.
"""

import re
from collections.abc import Iterator, Sequence

from diffgen.errors import DataError, UsageError
from diffgen.methods.discovery.records import RARELY_FILLED, LeftOut
from diffgen.spec import Spec
from warehouse.drafting.brief import Brief
from warehouse.loading import Reading
from warehouse.sources.catalog import base_tables, find_table, load_records
from warehouse.sources.cell_sql import SourceColumn
from warehouse.sources.profiler import Census, SqlProfiler
from warehouse.storage.database import Warehouse
from warehouse.storage.names import fold_name

LIST = "List the columns to discover in a partial spec for --from, as in `columns: [age, ward]`."
_ASK = "Load the file again with --replace, and with --skip {} if that line is its header, or else "
_ASK += "with --columns a,b,c."


def loaded_files(warehouse: Warehouse, spec: Spec) -> Iterator[list[Reading]]:
    """How `load` read the files of the source, or of each table that it is a view of."""
    for table in [] if spec.read else base_tables(warehouse, find_table(warehouse, spec.source)):
        if loads := load_records(warehouse, table.comment):
            yield [Reading.from_json(load["reading"]) for load in loads]


def named_by_load(tables: Sequence[list[Reading]]) -> set[str]:
    columns = (column for files in tables for file in files for column in file.columns)
    return {fold_name(column.name) for column in columns if column.named_by_load}


def in_public_order(
    warehouse: Warehouse, spec: Spec, columns: Sequence[SourceColumn]
) -> Sequence[SourceColumn]:
    """A header or a declaration gives an order. Elsewhere it may be that of one record's keys."""
    if spec.in_postgres:
        return columns
    loads = [] if spec.read else load_records(warehouse, find_table(warehouse, spec.source).comment)
    if loads and loads[0]["format"] not in ("parquet", "jsonl"):
        return columns
    return sorted(columns, key=lambda column: fold_name(column.name))


def refuse_names_in_doubt(brief: Brief, tables: Sequence[list[Reading]]) -> None:
    """From what `load` recorded. A table's files have the same names, so one can vouch for all."""
    source = brief.partial.outline.source
    unstated = {fold_name(wish.name) for wish in brief.wishes if wish.may_be_private}
    for files in tables if brief.names_may_be_private else ():
        if any(file.format == "jsonl" for file in files):
            raise UsageError(f"{source} came from JSON, whose keys may be data. {LIST}")
        is_used = any(fold_name(column.name) in unstated for column in files[0].columns)
        if is_used and all(file.header_may_be_a_row for file in files):
            line = files[0].header_line or 1
            raise UsageError(
                f"The column names of {source} may be someone's row: nothing told line {line} of "
                f"its file from one, and a discovery publishes names. {_ASK.format(line - 1)}"
            )


def refuse_row_as_header(brief: Brief, profiler: SqlProfiler, *, is_loaded: bool) -> None:
    """From the cells. DuckDB and pandas take any first line of words for a header."""
    outline, names = brief.partial.outline, [w.name for w in brief.wishes if w.may_be_private]
    why = ""
    if sum(profiler.holds(name, name) for name in names) > 1:
        why = "are also among its values"
    elif not (is_loaded or outline.read or all(map(_is_plain, names))):
        forms = (
            profiler.units_by_form(name, "[-+]?[0-9][-+0-9.:e ]*|true|false") for name in names
        )
        why = "" if any(figures > words for figures, words in forms) else "head nothing but words"
    if why:
        raise DataError(
            f"The column names of {outline.source} {why}, so they may be someone's row. If its "
            f"file has no header, bring it in with `diffgen load --columns`. Or else: {LIST}"
        )


def _is_plain(name: str) -> bool:
    """Whether it is written as someone would write a name in SQL."""
    return bool(re.fullmatch("[a-z_][a-z0-9_]*", name))


def unfilled_columns(brief: Brief, profiler: SqlProfiler, *, has_delta: bool) -> dict[str, LeftOut]:
    """The columns to leave out unmeasured. Of two neighbours that differ in these, one is refused.

    With a δ, step 0 deals with a column that is blank for most units, and only one that is
    filled with zeros is judged here. With none, no mechanism can choose among private names.
    """
    census = {w.name: profiler.census(w.name) for w in brief.wishes if w.may_be_private}
    names = set(map(fold_name, brief.tasks))
    doubted = [
        name
        for name, units in census.items()
        if _is_borderline(units, has_delta=has_delta) or _took_a_name(name, units, names)
    ]
    if doubted:
        raise DataError(
            f"So few units have a value in a column of {brief.partial.outline.source} that one of "
            f"them may have added it. Leave it out in a view. Or else: {LIST}",
            details=f"  That is so of {', '.join(map(repr, doubted))}.",
        )
    least = 1 if has_delta else 2
    return {name: RARELY_FILLED for name, units in census.items() if units.values < least}


def _is_borderline(units: Census, *, has_delta: bool) -> bool:
    """Whether the column would be left out without one of its units, to the others' cost."""
    return units.values == 1 and units.zeros > 0 if has_delta else units.values == 2


def _took_a_name(name: str, units: Census, names: set[str]) -> bool:
    """One record's `Age`, if it comes first, turns everyone's `age` into `age_1` or `age_2`."""
    return units.values <= 1 and any(f"{fold_name(name)}_{n}" in names for n in (1, 2))
