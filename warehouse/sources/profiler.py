"""The `Profiler` interface in DuckDB, which a discovery uses to count values with no domain.

Each column becomes a histogram of its values, in which a privacy unit has exactly one value. Every
cell is read through its text, in one spelling, so a column's inferred type changes nothing. The
histograms are made before the charge, and no expression over them can raise.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from diffgen.arrays import Ints
from diffgen.methods.discovery.records import ColumnHints
from diffgen.schema.cell_kinds import LONGEST_VALUE, WHOLE_VALUE, CellKind
from diffgen.schema.markers import BESIDE_FIGURES, MARKERS
from diffgen.schema.matching import DAY, NUMBER, UNPADDED_NUMBER, fold
from warehouse.sources import cell_sql
from warehouse.sources.columns import SourceColumn
from warehouse.sources.engine import Engine
from warehouse.storage import sql

# The temporary tables: every cell as text, and each unit's fill level in each column.
RAW, UNITS = "diffgen_raw", "diffgen_units"
# The fill levels. A unit has the highest that any of its cells in the column has.
BLANK, ZERO, VALUE = range(3)
# What a code such as `v57.1` looks like, if it also has a digit.
_CODE = "[a-z0-9][a-z0-9._/-]{0,19}"


@dataclass(frozen=True)
class FillCounts:
    """How many units have nothing but 0 or false in a column, and how many have another value."""

    zeros: int
    values: int


class SqlProfiler:
    """A `Profiler` that answers from temporary tables, which `take` makes from the source.

    The methods that `Profiler` lacks give true answers too, and are only for the checks before the
    charge. Profilers that share a connection each need a `suffix`, for their tables' names.
    """

    def __init__(self, engine: Engine, suffix: str = "") -> None:
        self.engine, self.suffix = engine, suffix
        self.all_rows, self.fill_levels = RAW + suffix, UNITS + suffix
        self.histograms: dict[str, str] = {}
        self.cells: dict[str, str] = {}
        self.units = "count(*)"

    def take(
        self,
        columns: Mapping[str, SourceColumn],
        hints: Sequence[ColumnHints],
        person: SourceColumn | None,
    ) -> int:
        """Read the source once, and return the true number of rows that name no person."""
        engine, cells = self.engine, text_cells(columns, hints)
        if person:
            cells.append(f"{cell_sql.person(sql.name(person.name), person.family)} AS person")
        engine.materialize(self.all_rows, f"SELECT {', '.join(cells)} FROM {engine.source}")
        self.tally(self.all_rows, hints, by_person=bool(person))
        nobody = f"SELECT count(*) FROM {self.all_rows} WHERE person IS NULL"
        return int(engine.rows(nobody)[0][0]) if person else 0

    def tally(
        self, rows: str, hints: Sequence[ColumnHints], *, by_person: bool, where: str = "true"
    ) -> None:
        """Make the histograms of rows that were read already: `text_cells`, and any `person`."""
        raw = f"(SELECT * FROM {rows} WHERE {where})"
        self.all_rows, self.cells = rows, {hint.name: f"v{i}" for i, hint in enumerate(hints)}
        for i, hint in enumerate(hints):
            self.histograms[hint.name] = name = f"diffgen_tally{i}{self.suffix}"
            self.engine.materialize(name, _histogram_query(raw, f"v{i}", hint, by_person))
        self.units = "count(DISTINCT person)" if by_person else "count(*)"
        most, each = ("max", "GROUP BY person") if by_person else ("", "")
        fills = [f"{most}({_fill_level(cell)}) AS {cell}" for cell in self.cells.values()]
        selected = ", ".join(fills + ["person"] * by_person)
        self.engine.materialize(self.fill_levels, f"SELECT {selected} FROM {raw} {each}")

    def fill_level(self, name: str) -> str:
        """The column of the table `fill_levels` that has each unit's level in this one."""
        return f"{self.fill_levels}.{self.cells[name]}"

    def fill_counts(self, name: str) -> FillCounts:
        counts = ", ".join(f"count(*) FILTER ({self.cells[name]} = {k})" for k in (ZERO, VALUE))
        return FillCounts(*self.engine.rows(f"SELECT {counts} FROM {self.fill_levels}")[0])

    def units_by_form(self, name: str, pattern: str) -> tuple[int, int]:
        """Count the units with a cell that matches in lower case, and with one that does not.

        Rows that are left out count too, as they bear on a column's type. Those that have no unit
        count as one only if no unit does.
        """
        cell = f"nullif(lower(trim({self.cells[name]})), '')"
        matches = f"regexp_full_match({cell}, {sql.text(pattern)})"
        counts = ", ".join(
            f"greatest({self.units} FILTER ({test}), least(count(*) FILTER ({test}), 1))"
            for test in (matches, f"NOT {matches}")
        )
        ((matching, others),) = self.engine.rows(f"SELECT {counts} FROM {self.all_rows}")
        return matching, others

    def holds(self, name: str, text: str) -> bool:
        """Whether any unit has this value."""
        found = f"lower(value) = lower({sql.text(text.strip())})"
        return bool(self.engine.rows(f"FROM {self.histograms[name]} WHERE {found} LIMIT 1"))

    def fills(self, names: Sequence[str], weight: int) -> dict[str, int]:
        levels = {name: self.fill_level(name) for name in names}
        return column_weights(self.engine, self.fill_levels, levels, weight)

    def kinds(self, name: str, early: int) -> Ints:
        is_split = f"kind IN ({CellKind.WHOLE:d}, {CellKind.CODE:d}, {CellKind.WORD:d})"
        rows = f"FROM {self.histograms[name]} WHERE"
        return self._counts(
            f"""SELECT kind AS cell, n {rows} NOT {is_split}
            UNION ALL SELECT kind + 1, 1 {rows} {is_split}
            UNION ALL SELECT kind + 2, least(n - 1, {early:d}) {rows} {is_split}
            UNION ALL SELECT kind, greatest(n - 1 - {early:d}, 0) {rows} {is_split}""",
            len(CellKind),
        )

    def bins(self, name: str, by_year: bool, cuts: Sequence[float], words: Sequence[str]) -> Ints:
        size, figure = len(cuts) + 1, "year" if by_year else "x"
        codes = size + len(words)
        starts = ", ".join(
            f"({k}, {cell_sql.double(cut)})" for k, cut in enumerate([-np.inf, *cuts])
        )
        listed = f"CAST([{', '.join(map(sql.text, words))}] AS VARCHAR[])"
        cell = (
            f"coalesce({size - 1} + list_position({listed}, lower(value)), bin, "
            f"{codes} + CAST(kind <> {CellKind.CODE:d} AS INT))"
        )
        return self._counts(
            f"SELECT {cell} AS cell, n FROM {self.histograms[name]} "
            f"ASOF LEFT JOIN (VALUES {starts}) AS b(bin, start) ON {figure} >= start "
            f"WHERE value IS NOT NULL AND (kind <> {CellKind.MARKER:d} OR cell < {codes})",
            codes + 2,
        )

    def covered(self, name: str, depth: int, common: int) -> int:
        part = f"least(n, greatest(0, 2 * n - {common:d}))"
        ((total,),) = self.engine.rows(f"SELECT sum({part}) FROM ({self._values(name, depth)})")
        return int(total or 0)

    def values(self, name: str, depth: int) -> dict[str, int]:
        return dict(self.engine.rows(self._values(name, depth)))

    def _values(self, name: str, depth: int) -> str:
        key = "value"
        if depth != WHOLE_VALUE:
            head = f"left(regexp_extract(value, '^[A-Za-z0-9]+'), {depth:d})"
            key = (
                f"CASE WHEN kind <> {CellKind.MARKER:d} AND {head} <> '' THEN {head} ELSE value END"
            )
        return (
            f"SELECT {key} AS named, sum(n) AS n FROM {self.histograms[name]} "
            f"WHERE length(value) <= {LONGEST_VALUE} GROUP BY named"
        )

    def _counts(self, rows: str, size: int) -> Ints:
        counts = np.zeros(size, dtype=np.int64)
        for cell, count in self.engine.rows(f"SELECT cell, sum(n) FROM ({rows}) GROUP BY cell"):
            counts[cell] = count
        return counts


def text_cells(columns: Mapping[str, SourceColumn], hints: Sequence[ColumnHints]) -> list[str]:
    """SQL that selects the cells of each hint's column as text, named `v0`, `v1` and so on."""
    # Under a collation, one row's spelling would stand for all that compare as equal.
    return [
        f'{cell_sql.as_text(column.cell, column.family)} COLLATE "binary" AS v{i}'
        for i, column in enumerate(columns[hint.name] for hint in hints)
    ]


def column_weights(
    engine: Engine, units: str, levels: Mapping[str, str], weight: int
) -> dict[str, int]:
    """As `Profiler.fills`. `units` has a row for each unit, with these columns of fill `levels`."""
    if not (names := list(levels)):
        return {}
    places = (f"if({levels[name]} > {BLANK}, {i}, NULL)" for i, name in enumerate(names))
    filled = f"list_filter([{', '.join(places)}], lambda place: place IS NOT NULL)[:{weight:d}]"
    sums = engine.rows(
        f"""SELECT place, k, sum(n) FROM (
            SELECT unnest(filled) AS place, len(filled) AS k, n
            FROM (SELECT {filled} AS filled, count(*) AS n FROM {units} GROUP BY filled)
        ) GROUP BY place, k"""
    )
    weights = Counter[str]()
    for place, k, count in sums:
        weights[names[place]] += int(count) * math.isqrt(weight**2 // k)
    return dict(weights)


def _fill_level(cell: str) -> str:
    """SQL for a cell's fill level.

    Where a record lacks a column, a file's writer puts a blank, a marker or a zero.
    """
    text, blanks = f"lower(trim({cell}))", ", ".join(map(sql.text, ["", *sorted(MARKERS)]))
    return (
        f"CAST(CASE WHEN {cell} IS NULL OR {text} IN ({blanks}) THEN {BLANK} "
        f"WHEN {text} = 'false' OR TRY_CAST({cell} AS DOUBLE) = 0 THEN {ZERO} "
        f"ELSE {VALUE} END AS TINYINT)"
    )


def _canonical_value(cell: str, *, as_typed: bool = False) -> str:
    """SQL for the one spelling of a text cell's value, or NULL if it is blank.

    With `as_typed`, numbers keep their digits, so that 250.10 is not 250.1.
    """
    folded = cell_sql.as_text(cell, "text", "folded")
    if as_typed:
        is_number = f"regexp_full_match({folded}, '{UNPADDED_NUMBER}')"
        return f"CASE WHEN {is_number} THEN {folded} ELSE {_canonical_value(cell)} END"
    long_number = f"CAST({cell_sql.text_number(folded, UNPADDED_NUMBER)} AS VARCHAR)"
    spelled = f"coalesce(nullif({cell_sql.plain_spelling(cell, 'text')}, ''), {long_number})"
    return f"CASE WHEN {folded} IN ('true', 'false') THEN {folded} ELSE {spelled} END"


def _histogram_query(raw: str, column: str, hint: ColumnHints, by_person: bool) -> str:
    """A query for a column's values, each with its number of units and its `CellKind`.

    A person with several values counts for one, blanks aside: the first by a hash of person and
    value.
    """
    stated = f"CAST([{', '.join(sql.text(fold(m)) for m in hint.markers)}] AS VARCHAR[])"
    typed = _canonical_value("v", as_typed=True) if hint.is_text else "plain"
    plain = _canonical_value("v")
    spelled = f"""
        SELECT v, n, CASE WHEN NOT list_contains(stated, lower(plain)) THEN spelled END AS value
        FROM (SELECT v, n, {plain} AS plain, {typed} AS spelled FROM (
            SELECT {column} AS v, count(*) AS n FROM {raw} GROUP BY v
        )), (
            SELECT coalesce(list(lower({plain})), []) AS stated FROM unnest({stated}) AS m(v)
        )
    """
    if by_person:
        spelled = f"""
            SELECT arg_min(value, md5(person || ' ' || value) || value) AS value, 1 AS n
            FROM {raw} LEFT JOIN ({spelled}) ON {column} = v GROUP BY person
        """
    known = ", ".join(map(sql.text, sorted(MARKERS | BESIDE_FIGURES)))
    return f"""
        SELECT value, n, x, year, CASE
            WHEN value IS NULL THEN {CellKind.BLANK:d}
            WHEN folded IN ({known}, 'infinity', '-infinity') THEN {CellKind.MARKER:d}
            WHEN year IS NOT NULL THEN {CellKind.DATE:d}
            WHEN regexp_full_match(folded, '{UNPADDED_NUMBER}') THEN CASE
                WHEN x = floor(x) THEN {CellKind.WHOLE:d}
                WHEN x = round(x, 1) THEN {CellKind.TENTHS:d}
                WHEN x = round(x, 2) THEN {CellKind.HUNDREDTHS:d}
                ELSE {CellKind.LONGER_FRACTION:d} END
            WHEN regexp_full_match(folded, '{_CODE}') AND regexp_matches(folded, '[0-9]')
                THEN {CellKind.CODE:d}
            ELSE {CellKind.WORD:d} END AS kind
        FROM (
            SELECT value, sum(n) AS n, lower(value) AS folded,
                {cell_sql.text_number("lower(value)", NUMBER)} AS x,
                CASE WHEN regexp_full_match(value, '{DAY}')
                    THEN CAST(year(TRY_CAST(value AS DATE)) AS DOUBLE) END AS year
            FROM ({spelled}) GROUP BY value
        )
    """
