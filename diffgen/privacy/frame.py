"""The counting interface over a DataFrame."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from diffgen.arrays import Codes, Flags, Floats, Ints
from diffgen.errors import DataError, UsageError
from diffgen.privacy.counting import HASH_PRIME, SALT_DIGITS, hash_weights
from diffgen.privacy.mechanisms import coin_flips
from diffgen.schema.axes import Axes, cell_of, cells, count_codes, shape
from diffgen.schema.domain import Domain
from diffgen.schema.encoding import apply_rule, distinct_cells, find_column, read_cells, ticks_of
from diffgen.schema.knots import Knots
from diffgen.schema.matching import WHOLE_WITH_POINT, trim
from diffgen.schema.rules.conditions import columns_of
from diffgen.schema.tables import Schema


@dataclass(frozen=True)
class FrameCounter:
    """A `Counter` over codes in memory.

    `units` numbers each row's privacy unit. `values` has each summed column's ticks, and whether
    each is present.
    """

    codes: Codes
    units: Ints
    values: Mapping[int, tuple[Ints, Flags]] = field(default_factory=dict)

    @classmethod
    def of(cls, frame: pd.DataFrame, schema: Schema) -> "FrameCounter":
        """For the root table, with each person cut down to its `max_rows`."""
        domain, person = schema.root.domain, schema.unit.person
        if not isinstance(frame, pd.DataFrame):
            raise UsageError(f"Expected a pandas DataFrame, not {type(frame).__name__}.")
        codes = np.empty((len(frame), len(domain.columns)), dtype=np.int16, order="F")
        strays, numbers, exact = {}, dict[int, Floats](), domain.exact_places
        for i, column in enumerate(domain.columns):
            cells = find_column(frame, column.name)
            found, read = read_cells(cells, column)
            codes[:, i] = apply_rule(found, column)
            if i in exact:
                numbers[i] = read
            if column.otherwise == "fail" and (codes[:, i] < 0).any():
                strays[column.name] = cells[codes[:, i] < 0].astype(str).unique()[:5].tolist()
        if strays:
            raise DataError(
                f"Values lie outside the spec in {', '.join(map(repr, strays))}. Declare them, or "
                "set `missing` or `otherwise` there. This error's `details` has examples.",
                details="\n".join(f"{name}: {values}" for name, values in strays.items()),
            )
        rows, kept = cls.of_codes(domain, codes, numbers)
        if person is None:
            return rows
        people, salts = _people(find_column(frame, person), person)
        people = people[kept]
        offsets = [rows.values[i][0] - domain.columns[i].tick_edges[0] for i in domain.summed]
        keys = np.column_stack([rows.codes, *offsets])
        first = _first_rows(keys, people, salts[people], schema.root.max_rows)
        values = {i: (ticks[first], present[first]) for i, (ticks, present) in rows.values.items()}
        return cls(np.asfortranarray(rows.codes[first]), people[first], values)

    @classmethod
    def of_codes(
        cls, domain: Domain, codes: Codes, numbers: Mapping[int, Floats]
    ) -> tuple["FrameCounter", Flags]:
        """Each row as its own unit, and which were kept. A negative code drops its row."""
        leaves = {i: np.maximum(codes[:, i], 0) for i in domain.exact_places}
        ticks = {i: ticks_of(own, numbers.get(i), domain.columns[i]) for i, own in leaves.items()}
        kept = np.all(codes >= 0, axis=1)
        for rule in domain.checked_rules:
            inside = np.all(codes[:, columns_of(rule.condition)] >= 0, axis=1)
            broken = domain.rulebook.breaks(rule.condition, ticks) & inside
            if rule.otherwise == "fail" and broken.any():
                raise DataError(
                    f"Rows break the rule `{rule.text}`. Mend them, or give it `otherwise: drop`.",
                    details=f"{broken.sum():,} rows, the first at position {broken.argmax()}.",
                )
            kept &= ~broken
        present = {i: own != domain.columns[i].null_tick for i, own in ticks.items()}
        for gap in domain.gaps:
            days = gap.column.leaves_of(ticks[gap.end] - ticks[gap.start])
            days[~(present[gap.start] & present[gap.end])] = gap.column.null_code
            codes = np.column_stack([codes, days.astype(np.int16)])
        values = {i: (ticks[i][kept], present[i][kept]) for i in domain.summed}
        return cls(np.asfortranarray(codes[kept]), np.arange(kept.sum()), values), kept

    def counts(self, marginals: Sequence[Axes], where: Axes = ()) -> list[Ints]:
        codes = self.codes
        for axis in where:
            codes = codes[axis.lookup[codes[:, axis.column]] == 1]
        return [count_codes(codes, axes) for axes in marginals]

    def bands(self, by: Axes, column: int, knots: Knots, where: Axes = ()) -> tuple[Ints, Ints]:
        (ticks, present), used = self.values[column], np.ones(len(self.codes), dtype=bool)
        for axis in where:
            used &= axis.lookup[self.codes[:, axis.column]] == 1
        starts, size = np.array(knots.ticks[:-1]), len(knots.ticks)
        ticks = np.clip(ticks, knots.ticks[0], knots.ticks[-1])
        band = np.searchsorted(starts, ticks, side="right") - 1
        offset = (ticks - starts[band]) // np.array(knots.units)[band] * present
        places = (cell_of(self.codes, by) * size + np.where(present, band, size - 1))[used]
        rows, offsets = np.zeros((2, cells(by) * size), dtype=np.int64)
        np.add.at(rows, places, 1)
        np.add.at(offsets, places, offset[used])
        return rows.reshape(*shape(by), size), offsets.reshape(*shape(by), size)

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


def _first_rows(codes: Ints, people: Ints, salts: Ints, max_rows: int) -> Ints:
    """`codes` has all that is read of each row, so rows that tie are alike in every pass."""
    *weights, copy_weight = hash_weights(codes.shape[1])
    content = np.zeros(len(codes), dtype=np.int64)
    for own, weight in zip(codes.T, weights, strict=True):
        content = (content + own.astype(np.int64) % HASH_PRIME * weight) % HASH_PRIME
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
