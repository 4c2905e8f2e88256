"""Settle each column's type and style from its survey, or refuse with the option that would."""

import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import NoReturn

from diffgen.errors import UsageError
from diffgen.schema.markers import is_marker
from warehouse.loading.dates import ORDERS, date_readings, parse_day_number
from warehouse.loading.filling import plain_cells
from warehouse.loading.numbers import MARKS, number_readings
from warehouse.loading.options import Options
from warehouse.loading.reading import Column, Kind, Reading
from warehouse.loading.spool import Spool
from warehouse.loading.styles import doubt, note_styles
from warehouse.loading.survey import FEW_MARKERS, FIGURE_LIKE, Survey, survey_column

MAX_CODES = 200_000
DATE_NAME = re.compile(r"date|datum|fecha|birth|(\b|_)(day|dob|dt)(\b|_)|_(on|at)$", re.IGNORECASE)
NO_DAY = re.compile(r"(?!([1-5]\d{4}|(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d)$)")


@dataclass(frozen=True)
class Subject:
    """One column under decision. `earlier` is blank unless the file is added to a table."""

    name: str
    index: int
    spool: Spool
    survey: Survey
    earlier: Column

    def refuse(self, culprit: Callable[[str], object], problem: str, remedy: str) -> NoReturn:
        line, value = self.spool.find(self.index, culprit)
        raise UsageError(
            f"Column {self.name!r}, line {line}: {problem}. {remedy}, or keep the column as typed "
            f"with --text {shlex.quote(self.name)}.",
            details=f"The value in {self.name!r} is {value[:80]!r}.",
        )


def decide_columns(
    spool: Spool, names: dict[int, str], options: Options, reading: Reading, last: Reading | None
) -> dict[int, Column]:
    """`last` is the reading of the table that this file is added to."""
    before = {column.name.lower(): column for column in (last.columns if last else [])}
    as_typed = _named(options.text, "--text", names, before, "code")
    day_numbers = _named(options.day_numbers, "--day-numbers", names, before, "day number")
    for name in as_typed.intersection(map(str.lower, options.day_numbers)):
        raise UsageError(f"--day-numbers names {name!r}, which is kept as typed.")
    decided: dict[int, Column] = {}
    subjects, surveys, refusals = [], {}, []
    for index, name in names.items():
        earlier = before.get(name.lower(), Column(name, "", "stored"))
        if name.lower() in as_typed:
            decided[index] = Column(name, "VARCHAR", "code")
            if not earlier.as_asked:
                surveys[index] = survey_column(spool.distinct(index))
        elif name.lower() in day_numbers:
            decided[index] = _day_number_column(name, index, spool)
        else:
            survey = surveys[index] = survey_column(spool.distinct(index))
            if column := _unchanged_column(name, survey, earlier):
                decided[index] = column
            else:
                subjects.append(Subject(name, index, spool, survey, earlier))
    shown = {column.style for column in before.values() if column.style}
    for survey in (subject.survey for subject in subjects):
        if len(survey.figures.styles) == 1 and len(survey.few_words) <= FEW_MARKERS:
            shown |= survey.figures.styles
    for subject in subjects:
        decide = _date_column if subject.survey.kind == "date" else _number_column
        try:
            decided[subject.index] = decide(subject, options, reading, shown)
        except UsageError as refusal:
            refusals.append(refusal)
    if refusals:
        details = "\n".join(refusal.details for refusal in refusals)
        raise UsageError("\n".join(map(str, refusals)), details=details)
    note_styles(reading, last, options, surveys.values())
    for index, survey in surveys.items():
        if option := doubt(decided[index], survey, reading):
            decided[index] = replace(decided[index], doubt=option)
            reading.notes.append(
                f"Other cells disagree with how column {names[index]!r} was read. To release it, "
                f"load the table again with {option} or --text."
            )
    return {index: decided[index] for index in names}


def _named(
    given: tuple[str, ...], flag: str, names: dict[int, str], before: dict[str, Column], kind: Kind
) -> set[str]:
    """The columns that an option names, and those that were of its kind in the earlier files."""
    for name in given:
        if name.lower() not in map(str.lower, names.values()):
            raise UsageError(f"{flag} names {name!r}, which is not a column of the file.")
    return {*map(str.lower, given), *(name for name in before if before[name].kind == kind)}


def _day_number_column(name: str, index: int, spool: Spool) -> Column:
    line, _ = spool.find(index, lambda text: not parse_day_number(text))
    remark = "dates from day numbers" + (f"; text, since line {line} has none" if line else "")
    return Column(name, "VARCHAR" if line else "DATE", "day number", rewritten=True, remark=remark)


def _unchanged_column(name: str, survey: Survey, earlier: Column) -> Column | None:
    """One with no numbers or dates to settle. Markers alone count as the earlier kind."""
    if survey.kind == "empty":
        return Column(name, "VARCHAR", "empty")
    if survey.kind == "text":
        markers = earlier.kind in ("number", "date") and all(map(is_marker, survey.few_words))
        return Column(name, "VARCHAR", earlier.kind if markers else "text")
    reason = _why_codes(survey)
    return Column(name, "VARCHAR", "code", remark=f"kept as typed: {reason}") if reason else None


def _why_codes(survey: Survey) -> str:
    """Why values that look like numbers or dates must not be changed, if there is a reason."""
    figures, traits = survey.figures, survey.figures.traits
    if survey.kind == "date":
        stray = survey.malformed and ("short year" in traits or survey.malformed > figures.count)
        return "not all of them are dates" if stray else ""
    if "leading zeros" in traits:
        return "leading zeros"
    if "beyond BIGINT" in traits:
        return "too many digits for a number"
    if "doubtful" in traits and "measured" not in traits:
        return "they may be codes"
    if 9 * (survey.malformed + survey.dates.count) > figures.count and survey.malformed:
        return "not all of them are numbers"
    if len(survey.units) > 1:
        return "more than one currency"
    lengths = [int(trait.split()[0]) for trait in traits if trait.endswith(" grouped")]
    if "ungrouped" not in traits and len(lengths) == 1 and lengths[0] >= 9:
        return "they may be identifiers"
    return ""


def _settle(subject: Subject, given: str | None, shown: set[str]) -> str | None:
    """The decimal mark or date order, or None if no value needs one.

    The values' own evidence goes first, then the option, the earlier file, and the other columns.
    """
    figures, dates = subject.survey.figures, subject.survey.kind == "date"
    readings: Callable[[str], Mapping[str, object]] = date_readings if dates else number_readings
    if not figures.styles:
        left = {*ORDERS, *MARKS}

        def breaks_style(text: str) -> bool:
            left.intersection_update(readings(text) or left.copy())
            return not left

        what = "date has another order" if dates else "number has another decimal mark"
        subject.refuse(breaks_style, f"this {what} than those above it", "Mend it")
    if "style matters" not in figures.traits:
        return None
    for choice in (figures.styles, {given}, {subject.earlier.style}, shown):
        if len(choice) == 1 and choice <= figures.styles:
            return choice.copy().pop()
    flag = "--date-order" if dates else "--decimal"
    return subject.refuse(
        lambda text: len(set(readings(text).values())) > 1,
        "nothing shows which part of this date is the day and which the month"
        if dates
        else "nothing shows whether the mark in this number parts decimals or thousands",
        "Pass " + " or ".join(f"{flag} {style}" for style in sorted(figures.styles)),
    )


def _number_column(subject: Subject, options: Options, reading: Reading, shown: set[str]) -> Column:
    survey, traits, usual = subject.survey, subject.survey.numbers.traits, reading.points_are_usual
    points = options.decimal == "point" or (usual and not options.decimal and "point" in shown)
    if survey.numbers.styles == {"comma"} and points:
        subject.refuse(
            lambda text: list(number_readings(text)) == ["comma"],
            "this needs a decimal comma to be a number, and the file has decimal points",
            "Pass --decimal comma",
        )
    if usual and "rewritten with point" not in traits:
        shown = shown | {"point"}
    settled = _settle(subject, options.decimal, shown & set(MARKS))
    style, unit = settled or "point", max(survey.units, default="")
    rewritten = f"rewritten with {style}" in traits
    if survey.malformed and rewritten:
        subject.refuse(
            lambda text: FIGURE_LIKE.fullmatch(text) and not number_readings(text),
            "this is not a number, though the other values are",
            "Mend it",
        )
    kind = "DOUBLE" if f"fraction with {style}" in traits else "BIGINT"
    column = Column(
        subject.name, kind, "number", settled, unit, None, rewritten or "exponent" in traits
    )
    remarks = [f"decimal {style}"] if settled and (rewritten or not usual) else []
    remarks += [f"without the sign {unit}"] if unit else []
    why_text = ""
    if survey.mixed:
        why_text = "numbers beside other text"
    elif "DOUBLE" in (kind, subject.earlier.type) and "beyond DOUBLE" in traits:
        why_text = "text, since a number would lose digits"
    elif kind == "DOUBLE" and "padded" in traits and _zeros_matter(_plain_values(subject, column)):
        why_text = "text, since trailing zeros may matter, as in the codes 1.1 and 1.10"
    elif DATE_NAME.search(subject.name) and not subject.spool.find(subject.index, NO_DAY.match)[0]:
        remarks.append(f"if these are dates, pass --day-numbers {shlex.quote(subject.name)}")
    return _finished(column, remarks, why_text)


def _finished(column: Column, remarks: list[str], why_text: str) -> Column:
    remark = "; ".join(filter(None, [*remarks, why_text]))
    return replace(column, type="VARCHAR" if why_text else column.type, remark=remark)


def _plain_values(subject: Subject, column: Column) -> set[str]:
    """A column's different values as they would be stored, until there are MAX_CODES."""
    found: set[str] = set()
    for values in takewhile(
        lambda _: len(found) < MAX_CODES, subject.spool.distinct(subject.index)
    ):
        found.update(plain_cells(values[:MAX_CODES], column).to_pylist())
    return found


def _zeros_matter(numbers: set[str]) -> bool:
    """Whether two numbers differ in trailing zeros alone, or 1.10 follows 1.9. Zero is no code."""
    for text in numbers:
        if text[-1] == "0" and "." in text and "e" not in text.lower() and float(text):
            twins = [text[:end].rstrip(".") for end in range(len(text.rstrip("0")), len(text))]
            if text.endswith(".10"):
                twins += [twin for digit in range(10) if float(twin := f"{text[:-2]}{digit}")]
            if not numbers.isdisjoint(twins):
                return True
    return False


def _date_column(subject: Subject, options: Options, _: Reading, shown: set[str]) -> Column:
    dates, traits, given = subject.survey.dates, subject.survey.dates.traits, options.date_order
    if given and dates.styles and given not in dates.styles:
        subject.refuse(
            lambda text: date_readings(text) and given not in date_readings(text),
            f"this date is not in the order {given}",
            "Change --date-order",
        )
    # An order that was not needed is not recorded, since it must not settle a later file.
    style = _settle(subject, given, shown & set(ORDERS))
    first_year = options.first_year or subject.earlier.first_year
    if "short year" in traits and not first_year:
        subject.refuse(
            lambda text: any(moment.short_year for moment in date_readings(text).values()),
            "this year has two digits, so its century is unknown",
            "Name the earliest year that it may be, as in --first-year 1950",
        )
    remarks = [f"dates in the order {style}"] if style else []
    remarks += [f"years from {first_year}"] if "short year" in traits else []
    kind: str = next(kind for kind in ("TIMESTAMPTZ", "TIMESTAMP", "DATE") if kind in traits)
    why_text = ""
    if subject.survey.mixed:
        why_text = "dates beside other text"
    elif kind == "TIMESTAMPTZ" and traits & {"TIMESTAMP", "DATE"}:
        why_text = "text, since only some of the times have an offset"
    rewritten = any(trait.startswith("rewritten") for trait in traits)
    column = Column(subject.name, kind, "date", style, "", first_year, rewritten)
    return _finished(column, remarks, why_text)
