"""How a cell finds its declared value. Each engine applies these same look-up tables."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Literal

SPACES = " \t\r\n\u00a0"
NUMBER = r"[+-]?(([0-9]+[.]?[0-9]*|[.][0-9]+)(e[+-]?[0-9]{1,3})?|inf|infinity)"
DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
DATE = DAY + r"([ t][0-9][0-9a-z:.+ -]*)?"
# Those of them that name an instant. The groups are the time, and an offset other than UTC's name.
ZONED = DAY + (
    r"[ t]((?:[01][0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9])?)(?:[.][0-9]+)?"
    r" ?(?:z|utc|gmt|([+-](?:[01][0-9]|2[0-3])(?::?[0-9]{2})?))"
)
# A code with a leading zero is not a number: 02116 and 2116 are different categories.
PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,39})([.][0-9]{1,40})?")
# Text that `load` may store as a number, and that must therefore match as that number does.
UNPADDED_NUMBER = r"[+-]?((0|[1-9][0-9]*)([.][0-9]+)?|[.][0-9]+)(e[+-]?[0-9]{1,3})?"
WHOLE_WITH_POINT = r"(-?[0-9]+)[.]0+"
# Postgres and DuckDB have these dates, which lie past every bound.
ENDLESS = ("infinity", "-infinity")
# Between these sizes, every engine prints a fraction alike.
PLAIN_FRACTIONS = 1e-3, 1e7

Form = Literal["exact", "trimmed", "folded"]


def trim(text: str) -> str:
    return text.strip(SPACES)


def fold(text: str) -> str:
    """Lower case letter by letter, as SQL engines do it."""
    return "".join(letter.lower()[0] for letter in trim(text))


FORMS: dict[Form, Callable[[str], str]] = {"exact": str, "trimmed": trim, "folded": fold}


@dataclass(frozen=True)
class Matcher:
    """`texts` are tried in order on a text cell, and `numbers` on a cell of a numeric type."""

    texts: tuple[tuple[Form, Mapping[str, int]], ...]
    numbers: Mapping[float, int]

    @classmethod
    def of(cls, codes: Mapping[str, int]) -> "Matcher":
        folded = _unambiguous((fold(text), code) for text, code in codes.items())
        tiers: list[tuple[Form, Mapping[str, int]]] = []
        if any(fold(text) not in folded or not text.isascii() for text in codes):
            trimmed = _unambiguous((trim(text), code) for text, code in codes.items())
            tiers += [("exact", dict(codes)), ("trimmed", trimmed)]
        numeric = sorted(filter(PLAIN_NUMBER.fullmatch, codes), key=len, reverse=True)
        spellings = _unambiguous(
            (spelling, codes[text]) for text in numeric for spelling in _spellings(Decimal(text))
        )
        numbers = {float(text) + 0.0: codes[text] for text in numeric}
        return cls((*tiers, ("folded", spellings | folded)), numbers)

    @cached_property
    def exact_as_floats(self) -> bool:
        """Whether whole numbers can be matched as doubles without two of them merging."""
        return all(abs(number) < 2**53 for number in self.numbers)

    @cached_property
    def days(self) -> Mapping[str, int]:
        """The values that are dates. Text with a time matches its day, as a timestamp does."""
        _, folded = self.texts[-1]
        return {text: code for text, code in folded.items() if is_day(text)}

    def find(self, text: str) -> int | None:
        for form, table in self.texts:
            if (code := table.get(FORMS[form](text))) is not None:
                return code
        return None


def is_day(text: str) -> bool:
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False


def _spellings(number: Decimal) -> list[str]:
    if number == number.to_integral():
        return [f"{int(number)}", f"{int(number)}.0"]
    return [f"{number:f}".rstrip("0")]


def _unambiguous(pairs: Iterable[tuple[str, int]]) -> dict[str, int]:
    found = defaultdict(set)
    for key, code in pairs:
        found[key].add(code)
    return {key: min(codes) for key, codes in found.items() if len(codes) == 1}
