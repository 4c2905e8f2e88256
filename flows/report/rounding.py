"""Round a figure to what its margin justifies, for the report and for the commands alike."""

import math
from decimal import Decimal
from typing import NamedTuple

# A margin is shown to this many digits, and its figure to the same place.
MARGIN_DIGITS = 2
# How many digits a figure keeps where its margin says nothing of them.
PLAIN_DIGITS = 6
# The same in the report, whose cells are narrower. It keeps every digit before the point.
DIGITS_WITHOUT_MARGIN = 3


class ShownFigure(NamedTuple):
    """A figure and its margin as text, and whether the margin is as large as the figure."""

    value: str
    margin: str
    is_drowned: bool


def rounded(value: float | Decimal, margin: float) -> tuple[str, str]:
    """A figure and its margin as text, to the places that the margin justifies.

    The margin is rounded up. A whole number keeps its units, and gains no decimals.
    """
    is_whole = isinstance(value, int)
    if not (0 < margin < math.inf and math.isfinite(value)):
        plain = f"{value:,}" if is_whole else f"{float(value):,.{PLAIN_DIGITS}g}"
        return plain, f"{margin:.{MARGIN_DIGITS}g}"
    places = MARGIN_DIGITS - 1 - math.floor(math.log10(margin))
    places = min(places, 0) if is_whole else places
    step = Decimal(1).scaleb(-places)
    widened = math.ceil(Decimal(f"{margin:.12g}") / step) * step
    # Rounding must not make a figure that is there look like none.
    shown = round(Decimal(value) / step) * step or (round(value) if places < 0 else 0)
    return f"{shown:z,.{max(places, 0)}f}", f"{widened:,.{max(places, 0)}f}"


def is_drowned(value: float | Decimal, margin: float) -> bool:
    """Whether a figure cannot be told from 0."""
    return margin > 0 and not abs(float(value)) > margin


def shown_figure(value: float, margin: float) -> ShownFigure:
    """A whole number must come as an `int`, so that it gains no decimals."""
    texts = rounded(value, margin) if math.isfinite(margin) else (_plain(value), "∞")
    return ShownFigure(*texts, is_drowned(value, margin))


def cell_text(value: float, margin: float | None, drowned: bool, *, is_whole: bool) -> str:
    """A cell as `page.js` reads it: `1,230±45`, after a `~` if drowned, or `?` for NULL."""
    if not math.isfinite(value):
        return "?"
    value = round(value) if is_whole else value
    text = _plain(value) if margin is None else "±".join(shown_figure(value, margin)[:2])
    return "~" * drowned + text


def _plain(value: float) -> str:
    digits = math.floor(math.log10(abs(value))) + 1 if value else DIGITS_WITHOUT_MARGIN
    places = 0 if isinstance(value, int) else max(0, DIGITS_WITHOUT_MARGIN - digits)
    return f"{value:z,.{places}f}"
