"""Convert ε, δ and ρ to and from the audit tables, which hold each as a DOUBLE and as exact text.

Analysts read the DOUBLE. Sums and comparisons use the exact fraction.
"""

from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Any, Literal

from diffgen.measurements.steps import Step
from diffgen.privacy.budget import Cost
from diffgen.spec.epsilon_delta import exact, exact_delta

# The two things that a budget caps. Each adds up by itself, under the same rules.
Part = Literal["epsilon", "delta"]
SYMBOLS: dict[Part, str] = {"epsilon": "ε", "delta": "δ"}
# A long ledger repeats a few amounts, and each run adds it up several times.
_parsed = lru_cache(Fraction)


def charge_fields(epsilon: Fraction, delta: Fraction) -> dict[str, float | str]:
    """An ε and a δ as the fields of a budget, a charge or a release."""
    return {
        "epsilon": float(epsilon),
        "epsilon_exact": exact(epsilon),
        "delta": float(delta),
        "delta_exact": exact_delta(delta),
    }


def cost_fields(cost: Cost) -> dict[str, float | str | None]:
    """A pure cost has NULL for ρ, which is not to say that its ρ is 0."""
    return {
        "epsilon": float(cost.epsilon),
        "epsilon_exact": exact(cost.epsilon),
        "rho": float(cost.rho) if cost.rho else None,
        "rho_exact": exact(cost.rho) if cost.rho else None,
    }


def step_fields(step: Step) -> dict[str, float | str | None]:
    """A step's cost as the fields of `audit.steps`. Only a threshold has a δ."""
    return cost_fields(Cost(step.epsilon, step.rho)) | {
        "delta": float(step.delta) if step.delta else None,
        "delta_exact": exact_delta(step.delta) if step.delta else None,
    }


def amount(row: Mapping[str, Any], part: Part) -> Fraction:
    """The exact ε or δ of an audit row. Format 1 recorded no δ, which counts as 0."""
    return _parsed(row["epsilon_exact"] if part == "epsilon" else row.get("delta_exact") or 0)


def step_cost(row: Mapping[str, Any]) -> Cost:
    return Cost(amount(row, "epsilon"), Fraction(row.get("rho_exact") or 0))
