"""Go over every value of a column and note what it could be. `deciding` draws the conclusions."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warehouse.loading.cells import TYPED
from warehouse.loading.dates import ISO, ORDERS, Moment, are_real, date_readings
from warehouse.loading.numbers import MARKS, Number, number_readings

FEW_MARKERS = 5
SURELY_TEXT = 10_000
FIGURE_LIKE = re.compile(r"[-+]?\d[\d.,/-]*[.,/-]\d+", re.ASCII)
EITHER = r"^-?[1-9]\d{0,2}\.\d{3}$"
# A DOUBLE holds any 15 digits. What it loses far behind a short whole part does not count.
EXACT_DIGITS, SHORT_WHOLE = 15, 6


@dataclass
class Figures:
    """A column's numbers, or its dates."""

    styles: set[str]
    """The decimal marks or date orders under which every one of them can be read."""
    count: int = 0
    traits: set[str] = field(default_factory=set)

    def note(self, text: str, count: int, readings: Mapping[str, Number | Moment]) -> None:
        self.count += count
        self.styles &= readings.keys()
        for style, reading in readings.items():
            if reading.plain != text.lstrip(TYPED):
                self.traits.add(f"rewritten with {style}")


@dataclass
class Survey:
    """Counts are of different values within each batch, so they serve for proportions alone."""

    numbers: Figures = field(default_factory=lambda: Figures(set(MARKS)))
    dates: Figures = field(default_factory=lambda: Figures(set(ORDERS)))
    units: set[str] = field(default_factory=set)
    words: int = 0
    few_words: set[str] = field(default_factory=set)
    malformed: int = 0
    """Words that are made of digits and marks, such as `1.2.3` or `31/02/2024`."""

    @property
    def kind(self) -> str:
        most = max(self.numbers.count, self.dates.count)
        if not most or (len(self.few_words) > FEW_MARKERS and self.words >= most):
            return "text" if self.words else "empty"
        return "date" if self.dates.count == most else "number"

    @property
    def is_surely_text(self) -> bool:
        return self.words > SURELY_TEXT and self.kind == "text"

    @property
    def figures(self) -> Figures:
        return self.dates if self.kind == "date" else self.numbers

    @property
    def mixed(self) -> bool:
        return bool(self.words or (self.numbers.count and self.dates.count))


def survey_column(batches: Iterable[pa.Array]) -> Survey:
    survey = Survey()
    for values in batches:
        if not survey.is_surely_text:
            _note(survey, _examples(values))
        if survey.is_surely_text and pc.any(pc.match_substring_regex(values, EITHER)).as_py():
            survey.numbers.traits.add("ambiguous .")
    return survey


def _note(survey: Survey, examples: Iterator[tuple[str, int]]) -> None:
    for text, count in examples:
        if numbers := number_readings(text):
            survey.numbers.note(text, count, numbers)
            survey.numbers.traits |= _number_traits(text, numbers)
            survey.units |= {number.unit for number in numbers.values() if number.unit}
        elif dates := date_readings(text):
            survey.dates.note(text, count, dates)
            survey.dates.traits |= _date_traits(dates)
        else:
            survey.words += 1
            survey.malformed += bool(FIGURE_LIKE.fullmatch(text))
            if len(survey.few_words) <= FEW_MARKERS:
                survey.few_words.add(text)
            if survey.is_surely_text:
                return


def _examples(values: pa.Array) -> Iterator[tuple[str, int]]:
    """Each value and 1, or one text and a count for the values that all read as it does."""
    coded = _shapes(values).dictionary_encode()
    shapes, places = coded.dictionary, coded.indices.to_numpy()
    counts, told = np.bincount(places), np.zeros(len(shapes), bool)
    iso = np.asarray(pc.match_substring_regex(shapes, f"^{ISO}$"))
    forms = 2 * np.asarray(pc.binary_length(shapes)) + np.asarray(pc.match_substring(shapes, "T"))
    for alike in (iso & (forms == form) for form in set(forms[iso])):
        if are_real(moments := values.filter(alike[places])):
            told |= alike
            yield moments[0].as_py(), len(moments)
    for place in np.flatnonzero(~iso & np.asarray(pc.match_substring_regex(shapes, r"^\PL+$"))):
        numbers = number_readings(shape := shapes[place].as_py()).values()
        if numbers and not any(map(_is_long, numbers)):
            told[place] = True
            yield shape, int(counts[place])
    yield from ((text, 1) for text in values.filter(~told[places]).to_pylist())


def _shapes(values: pa.Array) -> pa.Array:
    """Every digit becomes 1, but for a zero at either end of a run: 0200.5 becomes 0110.1."""
    _, offsets, data = values.buffers()
    text = np.frombuffer(data, np.uint8).copy()
    digit = (text >= ord("0")) & (text <= ord("9"))
    follows = np.append(digit & np.roll(digit, 1), False)
    follows[np.frombuffer(offsets, np.int32, len(values) + 1)] = False
    text += (ord("1") - text) * (digit & ((text != ord("0")) | (follows[:-1] & follows[1:])))
    return pa.StringArray.from_buffers(len(values), offsets, pa.py_buffer(text))


def _is_long(number: Number) -> bool:
    return len(number.whole) > SHORT_WHOLE and len(number.whole + number.fraction) > EXACT_DIGITS


def _number_traits(text: str, readings: Mapping[str, Number]) -> set[str]:
    number = next(iter(readings.values()))
    plain, whole, fraction, exponent, grouped, _, doubtful = number
    holds = {
        "style matters": text[0] != TYPED and ("." in text or "," in text),
        f"ambiguous {'.' if '.' in text else ','}": len(set(readings.values())) > 1,
        f"{len(whole)} grouped" if grouped and not fraction else "ungrouped": True,
        "exponent": exponent,
        "measured": (fraction or grouped) and not doubtful,
        "doubtful": doubtful,
        "leading zeros": len(whole) > 1 and whole[0] == "0",
        "padded": fraction.endswith("0"),
        "beyond BIGINT": len(whole) > 19 or int(whole) >= 2**63,
        "beyond DOUBLE": len(whole) > SHORT_WHOLE and Decimal(repr(float(plain))) != Decimal(plain),
    } | {f"fraction with {style}": n.fraction or n.exponent for style, n in readings.items()}
    return {trait for trait, found in holds.items() if found}


def _date_traits(readings: Mapping[str, Moment]) -> set[str]:
    moment, ambiguous = next(iter(readings.values())), len(set(readings.values())) > 1
    holds = {
        moment.type: True,
        "style matters": ambiguous or len(readings) == 1,
        "ambiguous": ambiguous,
        "short year": moment.short_year,
    }
    return {trait for trait, found in holds.items() if found}
