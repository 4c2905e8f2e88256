"""Which cell of each of many marginals each row lies in, and the sums that follow from that.

Cells are numbered in one run through all the marginals. A cell or a row has a *line* of numbers,
one for each block of a column. A fit and a draw spend their time on the compiled loops here.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from diffgen.arrays import Ints, Singles
from diffgen.compiling import compiled
from diffgen.model.lanes import LANES, larger, largest, load, repeated, store, total
from diffgen.schema.axes import Axes

Places = NDArray[np.int32]
# These log odds stand for no chance at all: of a block that a rule forbids, and of padding.
IMPOSSIBLE = -1e4
# A block whose log odds lie this far below its row's best has no chance. Smaller chances would
# underflow in single precision, which is slow.
LOG_ODDS_RANGE = 40
# With AVX-512, OpenBLAS multiplies singles in rows of five by way of stale memory. The product is
# right, but NumPy may warn of an invalid value.
quiet_products = np.errstate(invalid="ignore")


def line_width(blocks: int) -> int:
    """A line is padded to whole vectors."""
    return -(-blocks // LANES) * LANES


def padded(lines: NDArray[np.floating], filler: float = 0) -> Singles:
    found = np.full((len(lines), line_width(lines.shape[1])), filler, dtype=np.float32)
    found[:, : lines.shape[1]] = lines
    return found


def log_odds(odds: NDArray[np.floating]) -> Singles:
    """Padded lines of logarithms, in which zero is `IMPOSSIBLE`."""
    return padded(np.log(odds, where=odds > 0, out=np.full_like(odds, IMPOSSIBLE)), IMPOSSIBLE)


@dataclass(frozen=True, eq=False)
class Membership:
    """`places` is (row, marginal): each row's cell, among `cells` in all.

    A row counts for its entry in `weights`.
    """

    places: Places
    cells: int
    weights: Singles

    @classmethod
    def of(cls, codes: Ints, marginals: Sequence[Axes]) -> "Membership":
        places, start = np.empty((len(marginals), len(codes)), dtype=np.int32), 0
        for line, axes in zip(places, marginals, strict=True):
            line[:], stride = start, 1
            for axis in reversed(axes):
                line += (axis.lookup * stride).astype(np.int32).take(codes[:, axis.column])
                stride *= axis.size
            start += stride
        return cls(np.ascontiguousarray(places.T), start, np.ones(len(codes), dtype=np.float32))

    def by_row(self, by_cell: Singles) -> Singles:
        """For each row, the sum of its cells' lines."""
        found = np.empty((len(self.places), _width(by_cell, self.cells)), dtype=np.float32)
        _gather(self.places, by_cell, found)
        return found

    def by_cell(self, by_row: Singles) -> Singles:
        """For each cell, the weighted sum of its rows' lines."""
        found = np.zeros((self.cells, _width(by_row, len(self.places))), dtype=np.float32)
        _scatter(self.places, self.weights, by_row, found)
        return found

    def chances(self, effects: Singles, offsets: Singles | None = None) -> Singles:
        """The softmax of each row's summed `effects`, and of its own line of `offsets`."""
        logits = self.by_row(effects)
        if offsets is not None:
            logits += offsets
        return softmax(logits)

    def balanced_picks(
        self,
        chances: Singles,
        shortfall: Singles,
        lean: float,
        floor: float,
        rng: np.random.Generator,
    ) -> Ints:
        """A block for each row in turn, leaning to what its cells have drawn too seldom so far.

        `shortfall` has each cell's expected less its drawn counts, and is kept up to date. A chance
        is multiplied by 1 + `lean` · the row's summed shortfall, and by at least `floor`.
        """
        assert _width(chances, len(self.places)) == _width(shortfall, self.cells)
        picks, points = np.empty(len(chances), np.int64), rng.random(len(chances), np.float32)
        _pick(
            self.places, chances, shortfall, lean, floor, points, np.empty_like(chances[0]), picks
        )
        return picks


def softmax(logits: Singles) -> Singles:
    """Of each padded line, in place."""
    _width(logits, len(logits))
    _softmax(logits)
    return logits


def through_softmax(on_chances: Singles, chances: Singles) -> Singles:
    """Turn a gradient on the `chances` into one on their log odds, in place."""
    assert _width(on_chances, len(chances)) == chances.shape[1]
    _through_softmax(on_chances, chances)
    return on_chances


def _width(lines: Singles, count: int) -> int:
    """The kernels check no index, so they get only whole lines, and as many as they expect."""
    assert (len(lines), lines.shape[1] % LANES) == (count, 0)
    return int(lines.shape[1])


@compiled
def _gather(places: Places, by_cell: Singles, by_row: Singles) -> None:
    rows, width = by_row.shape
    for row in range(rows):
        for k in range(0, width, LANES):
            summed = repeated(0)
            for marginal in range(places.shape[1]):
                summed = summed + load(by_cell, places[row, marginal] * width + k)
            store(by_row, row * width + k, summed)


@compiled
def _scatter(places: Places, weights: Singles, by_row: Singles, by_cell: Singles) -> None:
    rows, width = by_row.shape
    for row in range(rows):
        for k in range(0, width, LANES):
            own = load(by_row, row * width + k) * repeated(weights[row])
            for marginal in range(places.shape[1]):
                at = places[row, marginal] * width + k
                store(by_cell, at, load(by_cell, at) + own)


@compiled
def _softmax(lines: Singles) -> None:
    """eˣ is (e^(x/128))¹²⁸, by a Taylor series and seven squarings. Chances are good to 10⁻⁵."""
    width, one, zero = lines.shape[1], repeated(1), repeated(0)
    for start in range(0, lines.size, width):
        top = load(lines, start)
        for at in range(start + LANES, start + width, LANES):
            top = larger(top, load(lines, at))
        top = repeated(largest(top))
        for at in range(start, start + width, LANES):
            store(lines, at, larger(load(lines, at) - top, repeated(-LOG_ODDS_RANGE - 1)))
    for at in range(0, lines.size, LANES):
        x = load(lines, at) * repeated(1 / 128)
        odds = one + x * (
            one + x * (repeated(1 / 2) + x * (repeated(1 / 6) + x * repeated(1 / 24)))
        )
        for _ in range(7):
            odds = odds * odds
        store(lines, at, larger(odds - repeated(np.exp(-LOG_ODDS_RANGE)), zero))
    for start in range(0, lines.size, width):
        summed = zero
        for at in range(start, start + width, LANES):
            summed = summed + load(lines, at)
        scale = repeated(np.float32(1) / total(summed))
        for at in range(start, start + width, LANES):
            store(lines, at, load(lines, at) * scale)


@compiled
def _through_softmax(gradient: Singles, chances: Singles) -> None:
    width = chances.shape[1]
    for start in range(0, chances.size, width):
        mean = repeated(0)
        for at in range(start, start + width, LANES):
            mean = mean + load(gradient, at) * load(chances, at)
        mean = repeated(total(mean))
        for at in range(start, start + width, LANES):
            store(gradient, at, (load(gradient, at) - mean) * load(chances, at))


@compiled
def _pick(
    places: Places,
    chances: Singles,
    shortfall: Singles,
    lean: float,
    floor: float,
    points: Singles,
    odds: Singles,
    picks: Ints,
) -> None:
    rows, width = chances.shape
    for row in range(rows):
        summed = repeated(0)
        for k in range(0, width, LANES):
            own, short = load(chances, row * width + k), repeated(0)
            for marginal in range(places.shape[1]):
                at = places[row, marginal] * width + k
                before = load(shortfall, at)
                short = short + before
                store(shortfall, at, before + own)
            own = own * larger(repeated(1) + repeated(lean) * short, repeated(floor))
            store(odds, k, own)
            summed = summed + own
        # Rounding may leave a little over at the end, so the pick is the last block with a chance.
        left, pick = points[row] * total(summed), 0
        for block in range(width):
            if odds[block] > 0:
                left, pick = left - odds[block], block
                if left < 0:
                    break
        picks[row] = pick
        for marginal in range(places.shape[1]):
            shortfall[places[row, marginal], pick] -= 1
