"""Draft a column from the labels and missing values that its Stata, SPSS or SAS file declares."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from decimal import Decimal

from diffgen.schema import limits
from warehouse.drafting.domains import (
    FEW_CODES,
    Entry,
    categories,
    draft_column,
    is_identifier,
    natural_order,
)
from warehouse.drafting.profiling import MOST_DECIMALS, Profile
from warehouse.loading import Codebook
from warehouse.loading.numbers import parse_number
from warehouse.storage import sql

SHORT_RANGE = 100
LABELS_SHOWN = 50
NO_ANSWER = re.compile(
    r"refus|declin|n.t know|unknown|missing|skip|no (answer|response)|\bn/?a\b|\bdk\b|inapp"
    r"|not (asked|applicable|ascertained|stated|known|in universe)",
    re.IGNORECASE,
)
SENTINEL = re.compile(r"([6-9])\1+[0-9]?|9[5-9]")


def draft_coded(name: str, book: Codebook, profile: Callable[[str], Profile]) -> Entry | str:
    """`profile` sums up the column's cells in the rows that meet a condition."""
    cell = f"CAST({sql.name(name)} AS VARCHAR)"
    labelled = _among(cell, (_stored(book, code) for code in book.labels))
    markers = _markers(book)
    tests = [f"regexp_full_match({cell}, '[.][A-Za-z_]')", _among(cell, markers)]
    tests += [f"TRY_CAST({cell} AS DOUBLE) BETWEEN '{a}' AND '{b}'" for a, b in book.ranges]
    declared = f"coalesce({' OR '.join(tests)}, false)"
    answers, plain = profile(f"NOT {declared}"), profile(f"NOT ({declared} OR {labelled})")
    if answers.filled and is_identifier(answers):
        return "it looks like an identifier"
    if _names_categories(book, answers, plain):
        entry: Entry | str = _listed(book, answers, plain)
    else:
        codes = [code for code in _answers(book) if _stands_apart(code, book, plain)]
        if book.in_words and plain.numbers and codes != _answers(book):
            return "it has labels among its numbers. Load it again with --text to keep its codes"
        markers += (apart := [_stored(book, code) for code in codes])
        entry = draft_column(profile(f"NOT ({declared} OR {_among(cell, apart)})"))
        if apart and isinstance(entry, Entry):
            entry.remarks.append(f"{' and '.join(map(repr, apart))} taken for missing")
    if isinstance(entry, Entry):
        _add_missing(entry, book, markers, profile(declared))
        if book.labels and not book.in_words:
            shown = [f"{code!r} is {label[:60]!r}" for code, label in book.labels.items()]
            entry.remarks.append(", ".join(shown[:LABELS_SHOWN]))
    return entry


def _among(cell: str, texts: Iterable[str]) -> str:
    """A whole number may be stored as a DOUBLE."""
    listed = ", ".join(sql.text(form) for text in texts for form in (text, f"{text}.0"))
    return f"coalesce({cell} IN ({listed or 'NULL'}), false)"


def _stored(book: Codebook, code: str) -> str:
    """As `load` stores a code's cell."""
    label = book.labels.get(code, code) if book.in_words else code
    return unicodedata.normalize("NFC", label.replace("\xa0", " ").strip())


def _number(code: str) -> float | None:
    number = parse_number(code, "point")
    return float(number.plain) if number else None


def _markers(book: Codebook) -> list[str]:
    short = (ends for ends in book.ranges if ends[1] - ends[0] <= SHORT_RANGE)
    spanned = (str(n) for a, b in short for n in range(math.ceil(a), math.floor(b) + 1))
    codes = [*book.missing, *filter(book.means_missing, book.labels), *spanned]
    return list(filter(None, (_stored(book, code) for code in codes)))


def _answers(book: Codebook) -> list[str]:
    return [code for code in book.labels if code and not book.means_missing(code)]


def _names_categories(book: Codebook, answers: Profile, plain: Profile) -> bool:
    """A long list of rare labels is more likely made from the rows than taken from a form."""
    listed = len(_answers(book))
    if listed > LABELS_SHOWN and 2 * answers.common_rows < answers.filled:
        return False
    few = plain.distinct <= FEW_CODES if book.in_words else 100 * plain.filled <= answers.filled
    return few and 0 < listed < limits.LEAVES - plain.distinct


def _listed(book: Codebook, answers: Profile, plain: Profile) -> Entry:
    """Every labelled value, whether or not a row has it, in the order of the codes."""
    entry = categories(plain)
    codes = sorted(
        [*_answers(book), *entry.keys["values"]], key=lambda c: natural_order(c, _number(c))
    )
    entry.keys["values"] = values = list(dict.fromkeys(_stored(book, code) for code in codes))
    entry.remarks.append("from the file's labels")
    if (rare := len(values) - len(answers.common)) > 0:
        entry.remarks.append(f"{rare} of them rare here, so check that no row gave them")
    return entry


def _stands_apart(code: str, book: Codebook, plain: Profile) -> bool:
    """Whether a labelled number, which the file does not declare missing, looks so."""
    number, label = _number(code), book.labels[code]
    if number is None or not plain.numbers:
        return False
    if NO_ANSWER.search(label):
        return True
    # "99 or more" is an answer, and so is the low end of a scale from -2 to 2.
    if re.search("[0-9]", label):
        return False
    if number < 0 <= plain.lowest[0]:
        return code[1:] not in book.labels
    return number > plain.highest[0] + 1 and bool(SENTINEL.fullmatch(code))


def _add_missing(entry: Entry, book: Codebook, markers: list[str], unanswered: Profile) -> None:
    found = [value.text.removesuffix(".0") for value in unanswered.common]
    if markers := list(dict.fromkeys([*markers, *found, *entry.keys.get("missing", ())])):
        entry.keys["missing"] = markers
        if "values" in entry.keys:
            entry.keys["values"] = [text for text in entry.keys["values"] if text not in markers]
    wide = [(low, high) for low, high in book.ranges if high - low > SHORT_RANGE]
    if wide or len(found) < unanswered.distinct:
        entry.keys["otherwise"] = "missing"
    # Bounds are rounded outwards, and must stop short of the codes that are too many to list.
    if entry.keys.get("type") not in ("integer", "real"):
        return
    places = (
        0 if entry.keys["type"] == "integer" else int(entry.keys.get("decimals", MOST_DECIMALS))
    )
    for low, high in wide:
        if float(entry.keys["min"]) < low <= float(entry.keys["max"]) <= high:
            entry.keys["max"] = f"{Decimal(math.ceil(low * 10**places) - 1).scaleb(-places):f}"
        if low <= float(entry.keys["min"]) <= high < float(entry.keys["max"]):
            entry.keys["min"] = f"{Decimal(math.floor(high * 10**places) + 1).scaleb(-places):f}"
