"""Settle each column's type and style from its survey, or refuse with the option that would."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NoReturn

from diffgen.errors import UsageError
from warehouse.loading.dates import ORDERS, looks_like_date, parse_date
from warehouse.loading.day_numbers import may_be_dates, parse_day_number
from warehouse.loading.numbers import MARKS, parse_number
from warehouse.loading.options import Options
from warehouse.loading.reading import Column, Kind, Reading
from warehouse.loading.spool import Spool
from warehouse.loading.styles import doubt, note_styles
from warehouse.loading.survey import (
    FEW_MARKERS,
    FIGURE_LIKE,
    Figures,
    Survey,
    number_readings,
    survey_column,
)

MAX_CODES = 200_000


@dataclass(frozen=True)
class Subject:
    """One column under decision."""

    name: str
    index: int
    spool: Spool
    survey: Survey
    earlier: Column | None
    point_is_decimal: bool

    def marks(self, text: str) -> set[str]:
        """The decimal marks under which `text` is a number."""
        return set(number_readings(text, self.point_is_decimal))

    def refuse(self, culprit: Callable[[str], object], problem: str, remedy: str) -> NoReturn:
        line, value = self.spool.find(self.index, culprit)
        raise UsageError(
            f"Column {self.name!r}, line {line}: {problem}. {remedy}, or keep the column as typed "
            f"with --text {shlex.quote(self.name)}.",
            details=f"The value is {value[:80]!r}.",
        )


def decide_columns(
    spool: Spool, names: dict[int, str], options: Options, reading: Reading, last: Reading | None
) -> list[Column]:
    """`last` is the reading of the table that this file is added to."""
    earlier = last.columns if last else []
    before = {column.name.lower(): column for column in earlier}
    as_typed = _named(options.text, "--text", names, before, "code")
    day_numbers = _named(options.day_numbers, "--day-numbers", names, before, "day number")
    typed_format = reading.format != "csv"
    decided: dict[int, Column] = {}
    subjects, surveys = [], {}
    for index, name in names.items():
        if name.lower() in as_typed:
            decided[index] = Column(name, "VARCHAR", "code")
            if name.lower() in before and not before[name.lower()].as_asked:
                surveys[index] = survey_column(spool.distinct(index), typed_format)
            continue
        if name.lower() in day_numbers:
            decided[index] = _day_number_column(name, index, spool)
            continue
        survey = surveys[index] = survey_column(spool.distinct(index), typed_format)
        subject = Subject(name, index, spool, survey, before.get(name.lower()), typed_format)
        if survey.kind in ("empty", "text"):
            decided[index] = Column(name, "VARCHAR", "text" if survey.words else "empty")
        elif reason := _why_codes(subject):
            decided[index] = Column(name, "VARCHAR", "code", remark=f"kept as typed: {reason}")
        else:
            subjects.append(subject)
    shown = {column.style for column in earlier if column.style}
    for subject in subjects:
        styles = _figures(subject.survey).styles
        if len(styles) == 1 and len(subject.survey.few_words) <= FEW_MARKERS:
            shown |= styles
    for subject in subjects:
        if subject.survey.kind == "date":
            decided[subject.index] = _date_column(subject, options, shown & set(ORDERS))
        else:
            commas = reading.separator == "comma"
            style = _decimal_mark(subject, options.decimal, shown & set(MARKS), commas)
            decided[subject.index] = _number_column(subject, style, commas or typed_format)
    note_styles(reading, last, options, surveys.values())
    for index, survey in surveys.items():
        decided[index] = replace(decided[index], doubt=doubt(decided[index], survey, reading))
    return [decided[index] for index in names]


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


def _figures(survey: Survey) -> Figures:
    return survey.dates if survey.kind == "date" else survey.numbers


def _traits(subject: Subject) -> set[str]:
    return _figures(subject.survey).traits


def _why_codes(subject: Subject) -> str:
    """Why values that look like numbers or dates must not be changed, if there is a reason."""
    survey, figures, traits = subject.survey, _figures(subject.survey), _traits(subject)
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
    if len(figures.units - {""}) > 1:
        return "more than one currency"
    lengths = [int(trait.split()[0]) for trait in traits if trait.endswith(" grouped")]
    if "ungrouped" not in traits and len(lengths) == 1 and lengths[0] >= 9:
        return "they may be identifiers"
    return ""


def _style(subject: Subject, given: str | None, shown: set[str]) -> str | None:
    """The values' own evidence, then the option, the earlier file, and the other columns."""
    styles = _figures(subject.survey).styles
    earlier = subject.earlier.style if subject.earlier else None
    for choice in (styles, {given}, {earlier}, shown):
        if len(choice) == 1 and (style := next(iter(choice))) in styles:
            return style
    return None


def _decimal_mark(subject: Subject, given: str | None, shown: set[str], commas: bool) -> str | None:
    """None where no value has a mark. `commas` says that commas part the file's cells."""
    numbers, marks = subject.survey.numbers, subject.marks
    if not numbers.styles:
        _, first = subject.spool.find(subject.index, lambda text: len(marks(text)) == 1)
        subject.refuse(
            lambda text: len(marks(text)) == 1 and marks(text) != marks(first),
            "this number has another decimal mark than those above it",
            "Mend it",
        )
    if not numbers.style_matters:
        return None
    points_elsewhere = given == "point" or (commas and not given and "point" in shown)
    if numbers.styles == {"comma"} and points_elsewhere:
        subject.refuse(
            lambda text: marks(text) == {"comma"},
            "this needs a decimal comma to be a number, and the file has decimal points",
            "Pass --decimal comma",
        )
    if commas and "rewritten with point" not in numbers.traits:
        shown = shown | {"point"}
    return _style(subject, given, shown) or subject.refuse(
        lambda text: marks(text) and ("." in text or "," in text),
        "nothing shows whether the mark in this number parts decimals or thousands",
        "Name the decimal mark with --decimal point or --decimal comma",
    )


def _number_column(subject: Subject, settled: str | None, point_is_usual: bool) -> Column:
    survey, traits, style = subject.survey, _traits(subject), settled or "point"
    rewritten = f"rewritten with {style}" in traits
    if survey.malformed and rewritten:
        subject.refuse(
            lambda text: FIGURE_LIKE.fullmatch(text) and not subject.marks(text),
            "this is not a number, though the other values are",
            "Mend it",
        )
    unit = max(survey.numbers.units, default="")
    remarks = [f"decimal {style}"] if settled and (rewritten or not point_is_usual) else []
    remarks += [f"without the sign {unit}"] if unit else []
    kind = "DOUBLE" if f"fraction with {style}" in traits else "BIGINT"
    joins_doubles = subject.earlier is not None and subject.earlier.type == "DOUBLE"
    if survey.mixed:
        kind = "VARCHAR"
        remarks.append("numbers beside other text")
    elif (kind == "DOUBLE" or joins_doubles) and "beyond DOUBLE" in traits:
        kind = "VARCHAR"
        remarks.append("text, since a number would lose digits")
    elif kind == "DOUBLE" and "padded" in traits and _zeros_matter(subject, style):
        kind = "VARCHAR"
        remarks.append("text, since trailing zeros may matter, as in the codes 1.1 and 1.10")
    elif may_be_dates(subject.name, next(subject.spool.distinct(subject.index))):
        remarks.append(f"if these are dates, pass --day-numbers {shlex.quote(subject.name)}")
    rewritten = rewritten or "exponent" in traits
    return Column(subject.name, kind, "number", settled, unit, None, rewritten, "; ".join(remarks))


def _zeros_matter(subject: Subject, style: str) -> bool:
    """Whether two values differ in trailing zeros alone, or 1.10 follows 1.9. Zero is no code."""
    places: dict[float, int] = {}
    ninths, tenths = set(), set()
    for values in subject.spool.distinct(subject.index):
        for value in values:
            number = parse_number(value, style)
            if not number or number.exponent or not (key := float(number.plain)):
                continue
            if places.setdefault(key, len(number.fraction)) != len(number.fraction):
                return True
            if number.fraction == "10":
                tenths.add(number.whole)
            elif len(number.fraction) == 1:
                ninths.add(number.whole)
        if len(places) > MAX_CODES:
            break
    return not ninths.isdisjoint(tenths)


def _date_column(subject: Subject, options: Options, shown: set[str]) -> Column:
    dates, traits = subject.survey.dates, _traits(subject)

    def orders(text: str) -> set[str]:
        return {order for order in ORDERS if parse_date(text, order)}

    if not dates.styles:
        left = set(ORDERS)

        def breaks_order(text: str) -> bool:
            left.intersection_update(orders(text) or ORDERS)
            return not left

        subject.refuse(breaks_order, "this date has another order than those above it", "Mend it")
    if (given := options.date_order) and given not in dates.styles:
        subject.refuse(
            lambda text: orders(text) and given not in orders(text),
            f"this date is not in the order {given}",
            "Change --date-order",
        )
    settled = _style(subject, given, shown)
    if dates.style_matters and not settled:
        subject.refuse(
            lambda text: len({parse_date(text, order) for order in dates.styles}) > 1,
            "nothing shows which part of this date is the day and which the month",
            "Pass " + " or ".join(f"--date-order {order}" for order in sorted(dates.styles)),
        )
    first_year = options.first_year or (subject.earlier.first_year if subject.earlier else None)
    order = settled or min(dates.styles)
    if "short year" in traits and not first_year:
        subject.refuse(
            lambda text: looks_like_date(text) and (m := parse_date(text, order)) and m.short_year,
            "this year has two digits, so its century is unknown",
            "Name the earliest year that it may be, as in --first-year 1950",
        )
    # An order that was not needed is not recorded, since it must not settle a later file.
    style = settled if dates.style_matters else None
    remarks = [f"dates in the order {style}"] if style else []
    remarks += [f"years from {first_year}"] if "short year" in traits else []
    kind: str = next(kind for kind in ("TIMESTAMPTZ", "TIMESTAMP", "DATE") if kind in traits)
    if subject.survey.mixed:
        kind = "VARCHAR"
        remarks.append("dates beside other text")
    elif kind == "TIMESTAMPTZ" and traits & {"TIMESTAMP", "DATE"}:
        kind = "VARCHAR"
        remarks.append("text, since only some of the times have an offset")
    column = Column(subject.name, kind, "date", style, remark="; ".join(remarks))
    return replace(column, first_year=first_year, rewritten="rewritten" in traits)
