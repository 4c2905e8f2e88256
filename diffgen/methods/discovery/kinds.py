"""Read noisy counts: what a column holds, and how many rows to keep of each person."""

from dataclasses import dataclass

import numpy as np

from diffgen.arrays import Ints
from diffgen.measurements.noise import Noise
from diffgen.methods.discovery.bounds import SEEN, least_count
from diffgen.methods.discovery.records import IDENTIFIER, TOO_FEW, Bounds, ColumnHints, LeftOut
from diffgen.schema.cell_kinds import CellKind
from diffgen.schema.columns import Kind

FRACTIONS = {CellKind.TENTHS: 1, CellKind.HUNDREDTHS: 2, CellKind.LONGER_FRACTION: None}
# Past this share of different values, a list of codes is one of identifiers, and has no stems.
LONGEST_LIST = 0.05
LIST_WEIGHTS = 3, 16
FEW_CODES = 40
# People are counted by their rows: 1, 2, 3, 4 to 5, and so on. The last cell is open.
ROWS_EACH = (1, 2, 3, 5, 10, 20, 50, 100)
ROWS_KEPT = 0.8


@dataclass(frozen=True)
class Makeup:
    """A column's noisy count of each `CellKind`, with 0 for any that may be noise alone."""

    counts: tuple[int, ...]

    @classmethod
    def of(cls, noisy: Ints, noise: Noise) -> "Makeup":
        return cls(tuple(_clear(noisy, noise).tolist()))

    def _sum(self, *kinds: CellKind) -> int:
        return sum(self.counts[kind] for kind in kinds)

    @property
    def filled(self) -> int:
        return sum(self.counts) - self.counts[CellKind.BLANK]

    @property
    def numbers(self) -> int:
        return self._sum(CellKind.WHOLE, CellKind.NEW_WHOLE, CellKind.EARLY_WHOLE, *FRACTIONS)

    @property
    def codes(self) -> int:
        return self._sum(CellKind.CODE, CellKind.NEW_CODE, CellKind.EARLY_CODE)

    @property
    def words(self) -> int:
        return self._sum(CellKind.WORD, CellKind.NEW_WORD, CellKind.EARLY_WORD)

    @property
    def different(self) -> int:
        return self._sum(CellKind.NEW_WHOLE, CellKind.NEW_CODE, CellKind.NEW_WORD)

    @property
    def decimals(self) -> int | None:
        return [0, *(places for kind, places in FRACTIONS.items() if self.counts[kind])][-1]

    def list_weight(self, early: int) -> int:
        """About how many common values there are. A longer list has more near the threshold."""
        units = self._sum(CellKind.EARLY_WHOLE, CellKind.EARLY_CODE, CellKind.EARLY_WORD)
        return min(max(round(units / early), LIST_WEIGHTS[0]), LIST_WEIGHTS[1])

    def kind(self, wish: ColumnHints) -> Kind | LeftOut:
        if wish.is_stated:
            return wish.kind or "category"
        if not self.filled:
            return TOO_FEW
        dates, texts = self.counts[CellKind.DATE], self.codes + self.words
        if dates > self.numbers + 4 * texts:
            return "date"
        named_as_code = wish.is_code or (wish.is_key and not wish.is_amount)
        if self.numbers > 4 * (self.words + dates) and not (self.codes or named_as_code):
            return wish.kind or ("integer" if self.decimals == 0 else "real")
        return IDENTIFIER if 2 * self.different > self.numbers + texts + dates else "category"

    def has_stems(self, wish: ColumnHints) -> bool:
        """Whether the column is a list of codes, so that its stems may be worth naming."""
        if wish.stems is not None:
            return wish.stems
        is_list = self.different <= LONGEST_LIST * self.filled and not wish.is_key
        return is_list and self.numbers + self.codes > 4 * self.words

    def may_be_codes(self, wish: ColumnHints, bounds: Bounds, early: int) -> bool:
        """Whether a few whole numbers lie far apart, as postcodes and 202401 do."""
        units = self._sum(CellKind.NEW_WHOLE, CellKind.EARLY_WHOLE)
        values = max(2, units / early)
        is_few = values <= FEW_CODES and 2 * units < bounds.units
        is_sparse = bounds.high - bounds.low > FEW_CODES * values
        return is_few and is_sparse and not (wish.is_stated or wish.is_amount)

    def numbers_rows(self, wish: ColumnHints, bounds: Bounds) -> bool:
        """Whether whole numbers never repeat, though they lie close, or are very long."""
        if (
            wish.is_stated
            or (wish.is_amount and not wish.is_key)
            or self.counts[CellKind.NEW_WHOLE] < 0.98 * self.numbers
        ):
            return False
        return bounds.high - bounds.low < 50 * self.numbers or bounds.high > 10**8


def _clear(noisy: Ints, noise: Noise) -> Ints:
    return np.where(noisy > least_count(noise, SEEN), noisy, 0)


def rows_to_keep(noisy: Ints, noise: Noise) -> int:
    """The least `max_rows` that keeps most rows."""
    people = _clear(noisy, noise)
    ends = np.array([0, *ROWS_EACH, 2 * ROWS_EACH[-1]])
    rows = (ends[:-1] + 1 + ends[1:]) / 2
    enough = (m for m in ROWS_EACH if people @ np.minimum(rows, m) >= ROWS_KEPT * (people @ rows))
    return next(enough, ROWS_EACH[-1])
