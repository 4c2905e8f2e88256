"""Go over every value of a column and note what it could be. `deciding` draws the conclusions."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal

from warehouse.loading.dates import ORDERS, looks_like_date, parse_date
from warehouse.loading.numbers import MARKS, Number, parse_number

FEW_MARKERS = 5
SURELY_TEXT = 10_000
FIGURE_LIKE = re.compile(r"[-+]?\d[\d.,/-]*[.,/-]\d+", re.ASCII)
# Whole batches of these need no look at each value.
INTEGERS = re.compile(r"(?:(?:0|-?[1-9][0-9]{0,14})\n)*+")
DECIMALS = re.compile(
    r"(?:-?(?:(?:0|[1-9]\d{0,5})(?:\.\d{1,20})?|[1-9]\d{6,10}(?:\.\d{1,4})?)\n)*+", re.ASCII
)
ONLY_POINT = re.compile(r"^-?(?:0\.|\d{4,}\.|\d+\.(?!\d{3}\n))", re.MULTILINE)
DIGITS = re.compile(r"(?:[0-9]{1,15}\n)*+")
EITHER_POINT = re.compile(r"^-?[1-9]\d{0,2}\.\d{3}$", re.MULTILINE)
ISO_DATES = re.compile(r"(?:\d{4}-\d\d-\d\d\n)*+", re.ASCII)
ISO_TIMES = re.compile(r"(?:\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:\.\d{1,6})?\n)*+", re.ASCII)
DIGIT = re.compile(r"\d")


@dataclass
class Figures:
    """A column's numbers, or its dates."""

    styles: set[str]
    """The decimal marks or date orders under which every one of them can be read."""
    count: int = 0
    style_matters: bool = False
    traits: set[str] = field(default_factory=set)
    units: set[str] = field(default_factory=set)


@dataclass
class Survey:
    """Counts are of different values within each batch, so they serve for proportions alone."""

    numbers: Figures = field(default_factory=lambda: Figures(set(MARKS)))
    dates: Figures = field(default_factory=lambda: Figures(set(ORDERS)))
    words: int = 0
    few_words: set[str] = field(default_factory=set)
    malformed: int = 0
    """Words that are made of digits and marks, such as `1.2.3` or `31/02/2024`."""

    @property
    def kind(self) -> str:
        numbers, dates = self.numbers.count, self.dates.count
        most = max(numbers, dates)
        if not most:
            return "text" if self.words else "empty"
        if len(self.few_words) > FEW_MARKERS and self.words >= most:
            return "text"
        return "date" if dates >= numbers else "number"

    @property
    def mixed(self) -> bool:
        return bool(self.words or (self.numbers.count and self.dates.count))


def number_readings(text: str, point_is_decimal: bool) -> dict[str, Number]:
    readings = {style: number for style in MARKS if (number := parse_number(text, style))}
    if point_is_decimal and "point" in readings and "." in text:
        return {"point": readings["point"]}
    return readings


def survey_column(batches: Iterable[list[str]], point_is_decimal: bool) -> Survey:
    """`point_is_decimal` is for formats with numbers of their own, where 1.234 is never 1234."""
    survey = Survey()
    for values in filter(None, batches):
        joined = "\n".join(values) + "\n"
        one_a_line = joined.count("\n") == len(values)
        if one_a_line and INTEGERS.fullmatch(joined):
            survey.numbers.count += len(values)
            survey.numbers.traits.add("ungrouped")
        elif one_a_line and DIGITS.fullmatch(joined):
            survey.numbers.count += len(values)
            survey.numbers.traits |= {"ungrouped", "leading zeros"}
        elif one_a_line and DECIMALS.fullmatch(joined) and ONLY_POINT.search(joined):
            _note_decimals(survey.numbers, values)
            if not point_is_decimal and EITHER_POINT.search(joined):
                survey.numbers.traits.add("ambiguous .")
        elif kind := _iso_type(joined, values):
            survey.dates.count += len(values)
            survey.dates.traits.add(kind)
        else:
            for value in values:
                _note(survey, value, point_is_decimal)
            if survey.kind == "text" and survey.words > SURELY_TEXT:
                break
    return survey


def _iso_type(joined: str, values: list[str]) -> str | None:
    if not (ISO_DATES.fullmatch(joined) or ISO_TIMES.fullmatch(joined)):
        return None
    try:
        for value in values:
            datetime.fromisoformat(value)
    except ValueError:
        return None
    return "DATE" if len(values[0]) == 10 else "TIMESTAMP"


def _note_decimals(numbers: Figures, values: list[str]) -> None:
    numbers.count += len(values)
    numbers.styles &= {"point"}
    numbers.style_matters = True
    numbers.traits |= {"fraction with point", "measured", "ungrouped"}
    if any(value[-1] == "0" and "." in value for value in values):
        numbers.traits.add("padded")


def _note(survey: Survey, value: str, point_is_decimal: bool) -> None:
    if DIGIT.search(value):
        if readings := number_readings(value, point_is_decimal):
            return _note_number(survey.numbers, value, readings)
        if looks_like_date(value) and _note_date(survey.dates, value):
            return None
        survey.malformed += bool(FIGURE_LIKE.fullmatch(value))
    survey.words += 1
    if len(survey.few_words) <= FEW_MARKERS:
        survey.few_words.add(value)
    return None


def _note_number(numbers: Figures, value: str, readings: dict[str, Number]) -> None:
    numbers.count += 1
    numbers.styles &= readings.keys()
    numbers.style_matters |= "." in value or "," in value
    number, traits = next(iter(readings.values())), numbers.traits
    numbers.units.add(number.unit)
    for style, reading in readings.items():
        if reading.fraction or reading.exponent:
            traits.add(f"fraction with {style}")
        if reading.plain != value:
            traits.add(f"rewritten with {style}")
    if len({reading.plain for reading in readings.values()}) > 1:
        traits.add("ambiguous ." if "." in value else "ambiguous ,")
    if number.exponent:
        traits.add("exponent")
    digits = len(number.whole)
    traits.add(f"{digits} grouped" if number.grouped and not number.fraction else "ungrouped")
    if (number.fraction or number.grouped) and not number.doubtful:
        traits.add("measured")
    if number.doubtful:
        traits.add("doubtful")
    if digits > 1 and number.whole[0] == "0":
        traits.add("leading zeros")
    if number.fraction.endswith("0"):
        traits.add("padded")
    if digits > 18 and (digits > 19 or int(number.whole) >= 2**63):
        traits.add("beyond BIGINT")
    if digits > 6 and Decimal(repr(float(number.plain))) != Decimal(number.plain):
        traits.add("beyond DOUBLE")


def _note_date(dates: Figures, value: str) -> bool:
    if value[:4].isdigit():
        moment = parse_date(value, "ymd")
        readings = dict.fromkeys(ORDERS, moment) if moment else {}
    else:
        readings = {order: moment for order in ORDERS if (moment := parse_date(value, order))}
    if not readings:
        return False
    moment = next(iter(readings.values()))
    dates.count += 1
    dates.styles &= readings.keys()
    dates.style_matters |= len(set(readings.values())) > 1 or len(readings) == 1
    dates.traits.add(moment.type)
    if len(set(readings.values())) > 1:
        dates.traits.add("ambiguous")
    if moment.short_year:
        dates.traits.add("short year")
    if moment.plain != value:
        dates.traits.add("rewritten")
    return True
