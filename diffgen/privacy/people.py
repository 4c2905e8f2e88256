"""Put each person's rows in order, and give each row its turn, in NumPy.

A row's *position* is its number among its person's rows, from 0. They are sorted by `order_by`, if
there is one, and then by a hash of the person and the row. Its *turn* says when it is read:

    turn = (position + salt) mod rows + 1

A cap of k reads the turns up to k. The salt is a hash of the person, so each of a person's rows is
as likely to be read as any other, and the rows that are read stand for the rest.

All of this follows from that person's rows alone. warehouse/sources has the same in SQL, and a
property test holds the two together.
"""

import hashlib
import math
import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from diffgen.arrays import Codes, Flags, Ints
from diffgen.errors import DataError
from diffgen.privacy.counting import HASH_PRIME, SALT_DIGITS, hash_weights
from diffgen.schema.context_codes import positions_and_sizes
from diffgen.schema.domain import Domain
from diffgen.schema.encoding import distinct_cells, find_column
from diffgen.schema.matching import (
    CLOCK,
    LONG_WHOLE,
    NUMBER,
    TIME,
    UNPADDED_TIME,
    WHOLE_WITH_POINT,
    fold,
    trim,
)
from diffgen.schema.rules.conditions import Rule
from diffgen.schema.siblings import order_ranks


def read_people(cells: "pd.Series[Any]", name: str) -> tuple[Ints, Ints]:
    """Each row's person as a number, and that person's salt."""
    people, texts = read_ids(cells)
    if (people < 0).any():
        raise DataError(f"A row has no person in {name!r}. Fill it in or remove the row.")
    return people, salts_of(texts)[people]


def read_ids(cells: "pd.Series[Any]") -> tuple[Ints, list[str]]:
    """Each cell's place among the distinct ids, or -1 for a blank, and those ids by code point."""
    places, distinct = distinct_cells(cells)
    texts = list(map(_person, distinct))
    numbers = {text: k for k, text in enumerate(sorted({*texts} - {""}))}
    found = np.array([numbers.get(text, -1) for text in (*texts, "")], dtype=np.int64)
    return found[places], list(numbers)


def salts_of(ids: Sequence[str]) -> Ints:
    digests = (hashlib.md5(text.encode(errors="replace"), usedforsecurity=False) for text in ids)
    return np.array([int(own.hexdigest()[:SALT_DIGITS], 16) + 1 for own in digests], np.int64)


def _person(cell: object) -> str:
    """17, 17.0 and the text `17.0` are one person."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    text = trim(f"{cell:f}" if isinstance(cell, Decimal) else str(cell))
    whole = re.fullmatch(WHOLE_WITH_POINT, text)
    return whole[1] if whole else text


def read_order_of(frame: pd.DataFrame, domain: Domain, rows: Flags | Ints) -> Ints | None:
    """The ranks of these rows in the `raw_order_column`, if there is one."""
    name = domain.raw_order_column
    return read_order(find_column(frame, name))[rows] if name else None


def read_order(cells: "pd.Series[Any]") -> Ints:
    """Ranks of the cells of an `order_by`: numbers, then times, other texts, and blanks.

    Which of two cells comes first follows from those two alone, and not from their column's type.
    So a text that spells a number or an ISO time is one. A time counts to the microsecond, and is
    in UTC if it names no offset. Other texts go by code point, trimmed and in lower case.
    """
    if cells.dtype.kind == "M":
        cells = pd.Series(pd.to_datetime(cells, utc=True).dt.floor("us"))
    if cells.dtype.kind in "iumM":
        places, found = pd.factorize(cells, sort=True)
        return np.where(places < 0, len(found), places).astype(np.int64)
    places, distinct = distinct_cells(cells)
    keys = list(map(_order_key, distinct))
    ranks = {key: rank for rank, key in enumerate(sorted({key for key in keys if key}))}
    return np.array([ranks[k] if k else len(ranks) for k in (*keys, None)], dtype=np.int64)[places]


def _order_key(cell: object) -> tuple[float, float, str] | None:
    """A number, then a long whole number or a time, then a text. Infinity stands for none."""
    if isinstance(cell, datetime) and (offset := cell.utcoffset()):
        # An old offset may have seconds, which no text does.
        _, micros, _ = _order_key(cell.replace(tzinfo=None)) or (0, 0, "")
        return math.inf, micros - offset // timedelta(microseconds=1), ""
    text = fold(str(cell.total_seconds() if isinstance(cell, timedelta) else cell))
    if re.fullmatch(NUMBER, text):
        number, long = float(text), re.fullmatch(LONG_WHOLE, text)
        # A double cannot tell long ids apart.
        whole = int(long[1]) if long and abs(number) >= 2**53 else math.inf
        return number, whole, "infinity" if number == math.inf else ""
    if (micros := _microseconds(text)) < math.inf:
        return math.inf, micros, ""
    return None if text in ("", "nan") else (math.inf, math.inf, text)


def _microseconds(text: str) -> float:
    """The whole number of them from 1970 to an ISO day or time. For other text, infinity.

    A time of day with no date is on the first day of 1970.
    """
    if re.fullmatch(CLOCK, text):
        text = f"1970-01-01 {'0' * (text[1] == ':')}{text}"
    elif not re.fullmatch(TIME, text) and (parts := re.fullmatch(UNPADDED_TIME, text)):
        text = text[:11] + ":".join(part.zfill(2) for part in parts.groups()[:3]) + parts[4]
    if not (time := re.fullmatch(TIME, text)):
        return math.inf
    try:
        days = int(np.datetime64(text[:10], "D").astype(np.int64))
    except ValueError:
        return math.inf
    hour, minute, second, fraction, hours, minutes = time.groups("0")
    offset = int(hours) * 60 + int(minutes) * (-1 if hours[0] == "-" else 1)
    seconds = ((days * 24 + int(hour)) * 60 + int(minute) - offset) * 60 + int(second)
    return seconds * 10**6 + int(fraction[:6].ljust(6, "0"))


def sorted_rows(
    domain: Domain,
    codes: Codes,
    ticks: Mapping[int, Ints],
    people: Ints,
    salts: Ints,
    order: Ints | None,
    row_keys: Ints | None = None,
) -> Ints:
    """The rows' numbers, by person and then by position.

    `order` has the ranks of the cells of the `raw_order_column`, if any. For a released
    date they only break ties, and not among missing values, whose spelling must not count. The last
    keys hold all that is read of a row, so rows that still tie are alike. Rows that have children
    may differ in those, so the ranks of their own `row_keys` come last.
    """
    assert domain.siblings
    own, content = codes[:, : len(domain.columns)].T, np.zeros(len(codes), dtype=np.int64)
    for leaves, weight in zip(own, hash_weights(len(own)), strict=True):
        content = (content + leaves.astype(np.int64) * weight) % HASH_PRIME
    keys = [people]
    if (place := domain.siblings.order_place(domain.columns)) is not None:
        column = domain.columns[place]
        keys.append(ticks[place] if column.scale else np.array(order_ranks(column))[own[place]])
        if order is not None:
            order = np.where(ticks[place] == column.null_tick, 0, order)
    keys += [] if order is None else [order]
    keys += [ticks[i] for i in domain.siblings.tie_breakers(domain.columns)]
    last = [content * salts % HASH_PRIME, *own, *(ticks[i] for i in domain.exact_places)]
    last += [] if row_keys is None else [row_keys]
    return np.lexsort([*keys, *last][::-1])


def breaks_with_previous(
    domain: Domain, rule: Rule, ticks: Mapping[int, Ints], people: Ints
) -> Flags:
    """Which of these sorted rows break a rule that names the previous row."""
    earlier = {len(domain.columns) + i: np.roll(own, 1) for i, own in ticks.items()}
    broken = domain.pairs.rulebook.breaks(rule.condition, {**ticks, **earlier})
    return broken & (positions_and_sizes(people)[0] > 0)


def turns(people: Ints, salts: Ints) -> Ints:
    """Of sorted rows."""
    positions, sizes = positions_and_sizes(people)
    return (positions + salts) % sizes + 1
