"""Decide which of a source's column names a discovery may offer for publication.

A name is public if the steward states it, or Postgres declares it. Any other may have come from the
rows: a header may be someone's row, and one record's key, or one-hot coding, can add a column.
These checks read true cells, and stop a run for free. Their messages reach Prefect, so only their
details name a column.
"""

import re
from collections.abc import Sequence

from diffgen.errors import DataError, UsageError
from diffgen.methods.discovery.records import RARELY_FILLED, LeftOut
from warehouse.drafting.discovery_plan import DiscoveryPlan
from warehouse.loading import LoadReport
from warehouse.sources.catalog import find_table, load_records
from warehouse.sources.columns import SourceColumn
from warehouse.sources.profiler import FillCounts, SqlProfiler
from warehouse.sources.request import Source
from warehouse.storage.database import Warehouse
from warehouse.storage.names import fold_name

ADVICE_TO_LIST = (
    "List the columns to discover in a partial spec for --from, as in `columns: [age, ward]`."
)
_ASK = "Load the file again with --replace, and with --skip {} if that line is its header, or else "
_ASK += "with --columns a,b,c."


def named_by_load(tables: Sequence[list[LoadReport]]) -> set[str]:
    """The folded names that `load` made up, as a file gave the column none."""
    columns = (column for files in tables for file in files for column in file.columns)
    return {fold_name(column.name) for column in columns if column.named_by_load}


def in_public_order(
    warehouse: Warehouse, source: Source, columns: Sequence[SourceColumn]
) -> Sequence[SourceColumn]:
    """The columns in an order that tells nothing of the rows.

    A header or a declaration gives one. Any other order may be that of one record's keys, so the
    names are sorted.
    """
    if source.in_postgres:
        return columns
    loads = (
        [] if source.read else load_records(warehouse, find_table(warehouse, source.name).comment)
    )
    if loads and loads[0]["format"] not in ("parquet", "jsonl"):
        return columns
    return sorted(columns, key=lambda column: fold_name(column.name))


def refuse_unconfirmed_names(plan: DiscoveryPlan, tables: Sequence[list[LoadReport]]) -> None:
    """Refuse names that may be data, going by what `load` recorded.

    A table's files all have the same names, so one sure header confirms them for all.
    """
    source = plan.partial.outline.source
    unstated = {fold_name(hint.name) for hint in plan.to_discover if hint.may_be_private}
    for files in tables if plan.names_may_be_private else ():
        if any(file.format == "jsonl" for file in files):
            raise UsageError(f"{source} came from JSON, whose keys may be data. {ADVICE_TO_LIST}")
        is_used = any(fold_name(column.name) in unstated for column in files[0].columns)
        if is_used and all(file.header_may_be_a_row for file in files):
            line = files[0].header_line or 1
            raise UsageError(
                f"The column names of {source} may be someone's row: nothing told line {line} of "
                f"its file from one, and a discovery publishes names. {_ASK.format(line - 1)}"
            )


def refuse_row_as_header(plan: DiscoveryPlan, profiler: SqlProfiler, *, is_loaded: bool) -> None:
    """Refuse names that the cells suggest are someone's row.

    DuckDB and pandas take any first line of words for a header.
    """
    outline, names = (
        plan.partial.outline,
        [hint.name for hint in plan.to_discover if hint.may_be_private],
    )
    why = ""
    if sum(profiler.holds(name, name) for name in names) > 1:
        why = "are also among its values"
    elif not (is_loaded or outline.read or all(map(_is_plain, names))):
        forms = (
            profiler.units_by_form(name, "[-+]?[0-9][-+0-9.:e ]*|true|false") for name in names
        )
        why = "" if any(numbers > words for numbers, words in forms) else "head nothing but words"
    if why:
        raise DataError(
            f"The column names of {outline.source} {why}, so they may be someone's row. If its "
            "file has no header, bring it in with `diffgen load --columns`. "
            f"Or else: {ADVICE_TO_LIST}"
        )


def _is_plain(name: str) -> bool:
    """Whether it is written as someone would write a name in SQL."""
    return bool(re.fullmatch("[a-z_][a-z0-9_]*", name))


def unfilled_columns(
    plan: DiscoveryPlan, profiler: SqlProfiler, *, has_delta: bool
) -> dict[str, LeftOut]:
    """The columns to leave out unmeasured, as almost no unit fills them.

    Of two neighbouring tables that differ in these, one is refused. With a δ, the discovery's first
    step deals with a column that is blank for most units, and only one that is filled with zeros is
    judged here. With no δ, no mechanism can choose among private names.
    """
    fill_counts = {
        hint.name: profiler.fill_counts(hint.name)
        for hint in plan.to_discover
        if hint.may_be_private
    }
    names = set(map(fold_name, plan.actions))
    borderline = [
        name
        for name, units in fill_counts.items()
        if _is_borderline(units, has_delta=has_delta) or _took_a_name(name, units, names)
    ]
    if borderline:
        raise DataError(
            f"So few units have a value in a column of {plan.partial.outline.source} that one of "
            f"them may have added it. Leave it out in a view. Or else: {ADVICE_TO_LIST}",
            details=f"  That is so of {', '.join(map(repr, borderline))}.",
        )
    least = 1 if has_delta else 2
    return {name: RARELY_FILLED for name, units in fill_counts.items() if units.values < least}


def _is_borderline(units: FillCounts, *, has_delta: bool) -> bool:
    """Whether the column would be left out without one of its units, to the others' cost."""
    return units.values == 1 and units.zeros > 0 if has_delta else units.values == 2


def _took_a_name(name: str, units: FillCounts, names: set[str]) -> bool:
    """Whether this column may have displaced another, as one record's `Age` renames `age`.

    If it comes first, everyone else's `age` becomes `age_1` or `age_2`.
    """
    return units.values <= 1 and any(f"{fold_name(name)}_{n}" in names for n in (1, 2))
