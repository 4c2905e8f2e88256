"""Refuse a change in how days are read, which could move a row into a second period.

Periods share one budget only because no row is in two of them. A row's day depends on its *clock*:
it is `written` if the day is taken as the cell shows it, and `zoned` if the cell is an instant,
which is converted to the period's time zone. It also depends on the date order and century that
`load` used. Each charge records these, and a later run must agree with them.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from diffgen.errors import DataError
from diffgen.methods.readiness import TOLERATED_SHARE, TOLERATED_UNITS
from warehouse.ledger.charges import DateInterpretation
from warehouse.loading.history import loaded_columns
from warehouse.sources import cell_sql
from warehouse.sources.parquet_files import list_local
from warehouse.sources.parquet_scan import file_columns
from warehouse.sources.snapshot import Snapshot
from warehouse.storage import sql
from warehouse.storage.database import Warehouse
from warehouse.storage.formats.charges_1 import FROM_OUTER_FOLDER, OFFSETS_IGNORED
from warehouse.storage.names import fold_name

Row = dict[str, Any]

# No two clocks are 48 hours apart, so a change of clock moves a row by two days at most.
MAX_CLOCK_SHIFT = timedelta(2)
_CLOCKS = {False: "written", True: "zoned"}
_NEW_SOURCE = "release it as a new source, with `diffgen budget set NEW --shares {}`"


@dataclass(frozen=True)
class _Clocks:
    """The clocks that dated a charge's rows: those of many rows, and those of only a few."""

    common: list[str]
    rare: list[str]

    def stored(self) -> str:
        """As `private.readings.clock` holds them, such as `written, some zoned`."""
        return ", some ".join([" and ".join(self.common), *self.rare])

    @classmethod
    def from_stored(cls, text: str) -> "_Clocks":
        common, *rare = text.split(", some ")
        return cls(common.split(" and "), rare)


def check_period_days(warehouse: Warehouse, source: str, snapshot: Snapshot) -> DateInterpretation:
    """Return how this run reads its days, or refuse it if earlier charges read them otherwise.

    `source` is the name that the budget is kept under.
    """
    request, period = snapshot.request, snapshot.request.period
    # A charge for a person covers all time, so no row can leave it.
    if snapshot.span is None or period is None or request.unit.person:
        return DateInterpretation()
    clocks = {_CLOCKS[zoned]: rows for zoned, rows in sorted(snapshot.rows_by_clock().items())}
    now = _interpretation(warehouse, snapshot, clocks)
    earlier = warehouse.rows(
        "FROM audit.ledger LEFT JOIN private.readings USING (charge_id) "
        "WHERE source = ? AND period_start IS NOT NULL",
        source,
    )
    start = f"The days in {period.column!r} are not read as they were for earlier charges"
    way_out = _NEW_SOURCE.format(source)
    for charge in earlier:
        if change := _change_of_calendar(charge, now):
            raise DataError(
                f"{start}, so a row could be released in two periods. Give the dates as before, "
                f"or in the form 2025-03-14; or {way_out}.",
                details=change,
            )
    near = [
        c for c in earlier if not period.since or c["period_end"] + MAX_CLOCK_SHIFT > period.since
    ]
    moved = [charge for charge in near if _is_another_clock(charge["clock"], clocks)]
    details = [f"  Days were {c['clock']}, and are now {now.clock}." for c in moved[:1]]
    if not moved and (moved := _crossed_by_a_rare_clock(snapshot, near, clocks)):
        details.append("  Rows near the end of a released period have gained or lost an offset.")
    if upgraded := _moved_by_upgrade(warehouse, snapshot, near):
        details.append("  Earlier charges may have dated a time by the day written, or by UTC.")
    if moved or upgraded:
        since = max(charge["period_end"] for charge in (*moved, *upgraded)) + MAX_CLOCK_SHIFT
        raise DataError(
            f"{start}, so a row near midnight could be released in two periods. Give the column as "
            f"it was; or leave such rows out, by adding `since: {since}` to `period`.",
            details="\n".join(details),
        )
    return now


def _interpretation(
    warehouse: Warehouse, snapshot: Snapshot, clocks: dict[str, int]
) -> DateInterpretation:
    """How the period column is read now. `clocks` has the number of rows on each clock."""
    common = _common(clocks)
    rare = [
        clock for clock, rows in clocks.items() if clock not in common and rows > TOLERATED_UNITS
    ]
    clock = _Clocks(common, rare).stored()
    name = fold_name(snapshot.period_column.name)
    loaded = [
        c
        for _, c in loaded_columns(warehouse, snapshot.request.source)
        if fold_name(c.name) == name
    ]
    order = " and ".join(sorted({column.style for column in loaded if column.style}))
    first_year = min((column.first_year for column in loaded if column.first_year), default=None)
    return DateInterpretation(clock or None, order or None, first_year)


def _common(clocks: dict[str, int]) -> list[str]:
    """The clocks of many rows: the commonest, and any other with more than a few.

    A rare clock is left out, as one stray row must not stop a period.
    """
    few = TOLERATED_UNITS + TOLERATED_SHARE * sum(clocks.values())
    return [clock for clock, rows in clocks.items() if rows > few or rows == max(clocks.values())]


def _is_another_clock(before: str | None, clocks: dict[str, int]) -> bool:
    """Whether a new clock has become common, or one that was is gone from every row.

    While the offsets that format 1 ignored are still there, they show whether a row moves.
    """
    if before == OFFSETS_IGNORED:
        return list(clocks) == ["written"]
    if before is None or not clocks:
        return False
    were_common = _Clocks.from_stored(before).common
    return not set(_common(clocks)) <= set(were_common) <= set(clocks)


def _crossed_by_a_rare_clock(
    snapshot: Snapshot, charges: list[Row], present: Collection[str]
) -> list[Row]:
    """The earlier charges whose periods may have lost rows to this one through a rare clock.

    That is so if more than a few of this period's rows lie near theirs, on a clock that they
    lacked.
    """
    span, crossed = snapshot.span, []
    assert span
    zoned = cell_sql.has_offset(snapshot.period_column.cell)
    for charge in charges if len(present) > 1 else ():
        first, end = (
            charge["period_start"] - MAX_CLOCK_SHIFT,
            charge["period_end"] + MAX_CLOCK_SHIFT,
        )
        is_same = (charge["period_start"], charge["period_end"]) == (span.start, span.end)
        if charge["clock"] in present and first < span.end and span.start < end and not is_same:
            rows = snapshot.source_rows(
                f"{'NOT ' * (charge['clock'] == 'zoned')}({zoned}) AND {snapshot.in_period} "
                f"AND {snapshot.day} >= DATE '{first}' AND {snapshot.day} < DATE '{end}'"
            )
            crossed += [charge] * (rows > TOLERATED_UNITS)
    return crossed


def _change_of_calendar(charge: Row, now: DateInterpretation) -> str | None:
    """Describe a change since a charge that can move a row by any distance, or return None."""
    if charge["clock"] == FROM_OUTER_FOLDER:
        return "  A folder above the source gave the days, and now the files do."
    for key, words in (("date_order", "date order"), ("first_year", "first year")):
        before, after = charge[key], getattr(now, key)
        if before and after and before != after:
            return f"  The {words} was {before}, and is now {after}."
    return None


def _moved_by_upgrade(warehouse: Warehouse, snapshot: Snapshot, charges: list[Row]) -> list[Row]:
    """The charges of format 1, if that format would have given any row another day.

    It ignored the offsets of text, rounded nanoseconds, and in DuckDB dated INT96 times by UTC.
    """
    old = [charge for charge in charges if charge["format_version"] is None]
    column = snapshot.period_column
    if column.family == "instant":
        # The offsets that were ignored are gone from a typed column, so any row may have moved.
        if were_text := [charge for charge in old if charge["clock"] == OFFSETS_IGNORED]:
            return were_text
        old = old if old and _has_int96(warehouse, snapshot) else []
    elif column.family == "text":
        old = [charge for charge in old if charge["clock"] in (None, OFFSETS_IGNORED)]
    elif column.type_name != "TIMESTAMP_NS":
        return []
    if not old:
        return []
    before = cell_sql.written_date(sql.name(column.name), column.family)
    end = max(charge["period_end"] for charge in old) + MAX_CLOCK_SHIFT
    moved = snapshot.source_rows(f"{before} <> {snapshot.day} AND {before} < DATE '{end}'")
    return old if moved else []


def _has_int96(warehouse: Warehouse, snapshot: Snapshot) -> bool:
    """Whether any file of a folder holds the period column as INT96.

    Format 1 did not record the engine, so any folder that DuckDB can reach may have been read by
    it.
    """
    read = snapshot.request.source.read
    if not (read and read.parquet and Path(read.parquet).exists()):
        return False
    paths = [file.path for file in list_local(Path(read.parquet))[0]]
    return any(
        fold_name(column.name) == fold_name(snapshot.period_column.name)
        and column.type_name == "INT96"
        for columns in file_columns(warehouse.connection, paths).values()
        for column in columns
    )
