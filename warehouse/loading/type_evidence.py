"""Go over every value of a column, and gather the evidence for its type.

`type_inference.py` draws the conclusions.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warehouse.loading.cells import TYPED
from warehouse.loading.dates import ISO, ORDERS, ParsedDate, are_valid_dates, date_parses
from warehouse.loading.numbers import MARKS, ParsedNumber, number_parses

# Numbers or dates may stand beside this many distinct words, which are taken for missing markers.
# More would take a column of text with some numbers in it for numbers.
FEW_MARKERS = 5
# After this many words a column that is mostly words is text, and the rest is not parsed. Fewer is
# quicker, and more easily misled by the first rows.
SURELY_TEXT = 10_000
DIGITS_AND_MARKS = re.compile(r"[-+]?\d[\d.,/-]*[.,/-]\d+", re.ASCII)
# A number such as 1.234, whose point may part either decimals or thousands.
AMBIGUOUS_POINT = r"^-?[1-9]\d{0,2}\.\d{3}$"
# A DOUBLE holds any 15 digits. What it loses far behind a short whole part does not count.
EXACT_DIGITS, SHORT_WHOLE = 15, 6
_BIGINT_LIMIT = 2**63
# Something that is true of at least one of a column's numbers or dates.
Trait = Literal[
    "style matters",  # It has a decimal mark or a date order that must be recorded.
    "ungrouped",  # It is not a whole number in groups of digits.
    "exponent",
    "measured",  # It has a fraction or groups of digits, as amounts do and codes do not.
    "may be a code",
    "leading zeros",
    "trailing zeros",
    "beyond BIGINT",
    "beyond DOUBLE",
    "ambiguous order",  # It is another day in another date order.
    "short year",
]


@dataclass
class ParseEvidence:
    """What was seen of the values in a column that parse as numbers, or of those that are dates."""

    styles: set[str]
    """The decimal marks or date orders under which every one of them can be read."""
    count: int = 0
    traits: set[Trait] = field(default_factory=set)
    rewritten_with: set[str] = field(default_factory=set)
    """The styles under which the plain form of some value differs from its text."""
    fractional_with: set[str] = field(default_factory=set)
    """The decimal marks under which some number has a fraction or an exponent."""
    ambiguous_marks: set[str] = field(default_factory=set)
    """The characters, `.` or `,`, that could part either decimals or thousands in some number."""
    grouped_lengths: set[int] = field(default_factory=set)
    """How many digits the whole numbers have that are written in groups, as 1,234,567 is."""
    sql_types: set[str] = field(default_factory=set)
    """The SQL types that the dates need."""

    def note(self, text: str, count: int, parses: Mapping[str, ParsedNumber | ParsedDate]) -> None:
        self.count += count
        self.styles &= parses.keys()
        for style, parsed in parses.items():
            if parsed.plain != text.lstrip(TYPED):
                self.rewritten_with.add(style)


@dataclass
class TypeEvidence:
    """What was seen of all the values in a column: its numbers, its dates and its other words.

    Counts are of the distinct values within each batch, so they serve only for proportions. `units`
    are currency signs, and `few_words` has the first few words.
    """

    numbers: ParseEvidence = field(default_factory=lambda: ParseEvidence(set(MARKS)))
    dates: ParseEvidence = field(default_factory=lambda: ParseEvidence(set(ORDERS)))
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
    def dominant(self) -> ParseEvidence:
        """The evidence of its dates if it is mostly dates, and otherwise that of its numbers."""
        return self.dates if self.kind == "date" else self.numbers

    @property
    def mixed(self) -> bool:
        """Whether it has words, or both numbers and dates."""
        return bool(self.words or (self.numbers.count and self.dates.count))


def gather_evidence(batches: Iterable[pa.Array]) -> TypeEvidence:
    evidence = TypeEvidence()
    for values in batches:
        if not evidence.is_surely_text:
            _note(evidence, _examples(values))
        if (
            evidence.is_surely_text
            and pc.any(pc.match_substring_regex(values, AMBIGUOUS_POINT)).as_py()
        ):
            evidence.numbers.ambiguous_marks.add(".")
    return evidence


def _note(evidence: TypeEvidence, examples: Iterator[tuple[str, int]]) -> None:
    for text, count in examples:
        if numbers := number_parses(text):
            evidence.numbers.note(text, count, numbers)
            _note_number(evidence.numbers, text, numbers)
            evidence.units |= {number.unit for number in numbers.values() if number.unit}
        elif dates := date_parses(text):
            evidence.dates.note(text, count, dates)
            _note_date(evidence.dates, dates)
        else:
            evidence.words += 1
            evidence.malformed += bool(DIGITS_AND_MARKS.fullmatch(text))
            if len(evidence.few_words) <= FEW_MARKERS:
                evidence.few_words.add(text)
            if evidence.is_surely_text:
                return


def _examples(values: pa.Array) -> Iterator[tuple[str, int]]:
    """Pairs of a text and a count, in which one text stands for all values that parse as it does.

    Values are grouped by their shapes, so that most need not be parsed. Any other comes with a
    count of 1.
    """
    coded = _shapes(values).dictionary_encode()
    shapes, places = coded.dictionary, coded.indices.to_numpy()
    counts, covered = np.bincount(places), np.zeros(len(shapes), bool)
    iso = np.asarray(pc.match_substring_regex(shapes, f"^{ISO}$"))
    forms = 2 * np.asarray(pc.binary_length(shapes)) + np.asarray(pc.match_substring(shapes, "T"))
    for alike in (iso & (forms == form) for form in set(forms[iso])):
        if are_valid_dates(moments := values.filter(alike[places])):
            covered |= alike
            yield moments[0].as_py(), len(moments)
    for place in np.flatnonzero(~iso & np.asarray(pc.match_substring_regex(shapes, r"^\PL+$"))):
        numbers = number_parses(shape := shapes[place].as_py()).values()
        if numbers and not any(map(_is_long, numbers)):
            covered[place] = True
            yield shape, int(counts[place])
    yield from ((text, 1) for text in values.filter(~covered[places]).to_pylist())


def _shapes(values: pa.Array) -> pa.Array:
    """Each value's shape: every digit becomes 1, but for a zero at either end of a run of digits.

    So 0200.5 becomes 0110.1.
    """
    _, offsets, data = values.buffers()
    text = np.frombuffer(data, np.uint8).copy()
    digit = (text >= ord("0")) & (text <= ord("9"))
    follows = np.append(digit & np.roll(digit, 1), False)
    follows[np.frombuffer(offsets, np.int32, len(values) + 1)] = False
    text += (ord("1") - text) * (digit & ((text != ord("0")) | (follows[:-1] & follows[1:])))
    return pa.StringArray.from_buffers(len(values), offsets, pa.py_buffer(text))


def _is_long(number: ParsedNumber) -> bool:
    return len(number.whole) > SHORT_WHOLE and len(number.whole + number.fraction) > EXACT_DIGITS


def _note_number(evidence: ParseEvidence, text: str, parses: Mapping[str, ParsedNumber]) -> None:
    plain, whole, fraction, exponent, grouped, _, may_be_code = next(iter(parses.values()))
    holds: dict[Trait, object] = {
        "style matters": text[0] != TYPED and ("." in text or "," in text),
        "ungrouped": fraction or not grouped,
        "exponent": exponent,
        "measured": (fraction or grouped) and not may_be_code,
        "may be a code": may_be_code,
        "leading zeros": len(whole) > 1 and whole[0] == "0",
        "trailing zeros": fraction.endswith("0"),
        "beyond BIGINT": len(whole) > len(str(_BIGINT_LIMIT)) or int(whole) >= _BIGINT_LIMIT,
        "beyond DOUBLE": len(whole) > SHORT_WHOLE and Decimal(repr(float(plain))) != Decimal(plain),
    }
    evidence.traits |= {trait for trait, found in holds.items() if found}
    evidence.fractional_with |= {style for style, n in parses.items() if n.fraction or n.exponent}
    if len(set(parses.values())) > 1:
        evidence.ambiguous_marks.add("." if "." in text else ",")
    if grouped and not fraction:
        evidence.grouped_lengths.add(len(whole))


def _note_date(evidence: ParseEvidence, parses: Mapping[str, ParsedDate]) -> None:
    parsed, ambiguous = next(iter(parses.values())), len(set(parses.values())) > 1
    holds: dict[Trait, bool] = {
        "style matters": ambiguous or len(parses) == 1,
        "ambiguous order": ambiguous,
        "short year": parsed.short_year,
    }
    evidence.traits |= {trait for trait, found in holds.items() if found}
    evidence.sql_types.add(parsed.type)
