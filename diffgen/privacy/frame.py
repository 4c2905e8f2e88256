"""The counting interface over a DataFrame."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from diffgen.domain import Domain
from diffgen.domain.axes import Codes, Ints, Table, count_codes
from diffgen.domain.encoding import apply_rule, distinct_cells, encode, find_column
from diffgen.domain.matching import WHOLE_WITH_POINT, trim
from diffgen.errors import DataError, UsageError
from diffgen.privacy.counting import HASH_PRIME, SALT_DIGITS, hash_weights
from diffgen.privacy.mechanisms import coin_flips


@dataclass(frozen=True)
class FrameCounter:
    codes: Codes
    units: Ints

    @classmethod
    def of(cls, frame: pd.DataFrame, domain: Domain) -> "FrameCounter":
        if not isinstance(frame, pd.DataFrame):
            raise UsageError(f"Expected a pandas DataFrame, not {type(frame).__name__}.")
        codes = np.empty((len(frame), len(domain.columns)), dtype=np.int16, order="F")
        strays = {}
        for i, column in enumerate(domain.columns):
            cells = find_column(frame, column.name)
            codes[:, i] = apply_rule(encode(cells, column), column)
            if column.otherwise == "fail" and (codes[:, i] < 0).any():
                strays[column.name] = cells[codes[:, i] < 0].astype(str).unique()[:5].tolist()
        if strays:
            raise DataError(
                f"Values lie outside the spec in {', '.join(map(repr, strays))}. Declare them, or "
                "set `missing` or `otherwise` there. This error's `details` has examples.",
                details="\n".join(f"{name}: {values}" for name, values in strays.items()),
            )
        kept = (codes >= 0).all(axis=1)
        if domain.unit.person is None:
            return cls(np.asfortranarray(codes[kept]), np.arange(kept.sum()))
        people, salts = _people(find_column(frame, domain.unit.person), domain.unit.person)
        codes, people = codes[kept], people[kept]
        first = _first_rows(codes, people, salts[people], domain.unit.max_rows)
        return cls(np.asfortranarray(codes[first]), people[first])

    def counts(self, tables: Sequence[Table], where: Table = ()) -> list[Ints]:
        codes = self.codes
        for axis in where:
            codes = codes[axis.lookup[codes[:, axis.column]] == 1]
        return [count_codes(codes, table) for table in tables]

    def sample(self, rate: float) -> Codes:
        if rate >= 1:
            return self.codes
        drawn = coin_flips(int(self.units.max(initial=0)) + 1, rate)
        return np.asfortranarray(self.codes[drawn[self.units]])


def _people(cells: "pd.Series[Any]", name: str) -> tuple[Ints, Ints]:
    """Each row's person, and each person's salt."""
    places, distinct = distinct_cells(cells)
    texts = list(map(_person, distinct))
    if (places < 0).any() or "" in texts:
        raise DataError(f"A row has no person in {name!r}. Fill it in or remove the row.")
    numbers: dict[str, int] = {}
    people = np.array([numbers.setdefault(text, len(numbers)) for text in texts], dtype=np.int64)
    digests = (hashlib.md5(t.encode(errors="replace"), usedforsecurity=False) for t in numbers)
    salts = [int(digest.hexdigest()[:SALT_DIGITS], 16) + 1 for digest in digests]
    return people[places], np.array(salts, dtype=np.int64)


def _person(cell: object) -> str:
    """17, 17.0 and the text `17.0` are one person."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    text = trim(f"{cell:f}" if isinstance(cell, Decimal) else str(cell))
    whole = re.fullmatch(WHOLE_WITH_POINT, text)
    return whole[1] if whole else text


def _first_rows(codes: Codes, people: Ints, salts: Ints, max_rows: int) -> Ints:
    *weights, copy_weight = hash_weights(codes.shape[1])
    content = codes.astype(np.int64) @ np.array(weights) % HASH_PRIME
    by_content = np.lexsort((*codes.T[::-1], content, people))
    copy = np.empty_like(content)
    copy[by_content] = _rank_in_runs(people[by_content], content[by_content]) + 1
    rank = (content + copy * copy_weight) % HASH_PRIME * salts % HASH_PRIME
    order = np.lexsort((*codes.T[::-1], rank, people))
    return order[_rank_in_runs(people[order]) < max_rows]


def _rank_in_runs(*keys: Ints) -> Ints:
    places = np.arange(len(keys[0]))
    starts = np.any([np.diff(key, prepend=-1) != 0 for key in keys], axis=0)
    return places - np.maximum.accumulate(np.where(starts, places, 0))
