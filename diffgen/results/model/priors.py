"""What the model assumes where noise leaves room: little more than that effects are small.

Spreads are on the scale of log odds. Each function returns a cost and its slope.
"""

from dataclasses import dataclass

import numpy as np

from diffgen.domain.axes import Floats

# Between neighbouring bins of a number: the density, and the class effect.
DENSITY_STEP, CLASS_STEP = 1.0, 0.35
# Between categories: how common they are, and their class effect.
CATEGORY, CLASS = 2.0, 0.6
# Two columns' link, its change with the class, and what several columns do only together.
PAIR, PAIR_BY_CLASS, JOINT = 0.4, 0.1, 0.15
JOINT_CUT = 0.25


def heavy_tailed(values: Floats, spread: float | Floats) -> tuple[float, Floats]:
    """A Student prior. It smooths noise away, and lets a real spike stand."""
    inner = 3 * spread**2 + values**2
    return float(2 * np.log(inner).sum()), 4 * values / inner


@dataclass(frozen=True, eq=False)
class ColumnPrior:
    """The first `ordered` atoms are neighbouring ranges. The rest are categories, or missing."""

    ordered: int
    log_widths: Floats

    def cost(self, base: Floats, effect: Floats) -> tuple[float, Floats, Floats]:
        """For the atoms' logits, and the (class, atom) effects on them."""
        ordered, density = self.ordered, base - self.log_widths
        is_range = np.arange(len(base)) < ordered
        total, on_effect = heavy_tailed(effect, CLASS * np.where(is_range, ordered**0.5, 1))
        precision = np.where(is_range, 0, CATEGORY**-2)
        centred = density - density.mean()
        total += 0.5 * float(precision @ centred**2)
        on_base = precision * centred - (precision * centred).mean()
        for series, spread, slope in (
            (density, DENSITY_STEP, on_base),
            (effect, CLASS_STEP, on_effect),
        ):
            if ordered > 1:
                cost, on_steps = heavy_tailed(np.diff(series[..., :ordered]), spread)
                total += cost
                slope[..., 1:ordered] += on_steps
                slope[..., : ordered - 1] -= on_steps
        return total, on_base, on_effect
