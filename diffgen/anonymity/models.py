"""The partition-based models. Each still holds if groups are merged, which TDS relies on.

They are k-anonymity (Sweeney, 2002), ℓ-diversity (Machanavajjhala and others, ICDE 2006),
(α,k)-anonymity (Wong and others, KDD 2006), t-closeness (Li, Li and Venkatasubramanian, ICDE 2007)
and (c,k)-safety (Martin and others, ICDE 2007).
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
from scipy.special import entr

from diffgen.anonymity.disclosure import IMPLICATIONS, max_disclosure
from diffgen.arrays import Floats, Ints
from diffgen.errors import UsageError

# A measure may miss its limit by this much, which is floating point's doing.
ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Groups:
    """The groups of a partition.

    `counts` has a row for each group that has rows, and a column for each sensitive value.
    """

    counts: Ints
    ordered: bool = False

    @property
    def sizes(self) -> Ints:
        return np.asarray(self.counts.sum(axis=1))

    @property
    def shares(self) -> Floats:
        return self.counts / self.sizes[:, np.newaxis]


class PrivacyModel(ABC):
    """A condition on the groups of rows that share their quasi-identifiers."""

    @abstractmethod
    def holds(self, groups: Groups) -> bool: ...


@dataclass(frozen=True)
class KAnonymity(PrivacyModel):
    """Every group has at least k rows."""

    k: int

    def __post_init__(self) -> None:
        _require("k", self.k, Integral, 1)

    def holds(self, groups: Groups) -> bool:
        return bool(groups.sizes.min() >= self.k)


@dataclass(frozen=True)
class DistinctDiversity(PrivacyModel):
    """Every group has at least this many different sensitive values."""

    values: int

    def __post_init__(self) -> None:
        _require("ℓ", self.values, Integral, 1)

    def holds(self, groups: Groups) -> bool:
        return bool(np.count_nonzero(groups.counts, axis=1).min() >= self.values)


@dataclass(frozen=True)
class EntropyDiversity(PrivacyModel):
    """Every group's sensitive values have the entropy of this many equally common ones."""

    values: float

    def __post_init__(self) -> None:
        _require("ℓ", self.values, Real, 1)

    def holds(self, groups: Groups) -> bool:
        return bool(entr(groups.shares).sum(axis=1).min() >= math.log(self.values) - ROUNDING)


@dataclass(frozen=True)
class AlphaKAnonymity(PrivacyModel):
    """k-anonymous, and no sensitive value has more than a share α of any group."""

    alpha: float
    k: int

    def __post_init__(self) -> None:
        _require("alpha", self.alpha, Real, 0, 1)
        _require("k", self.k, Integral, 1)

    def holds(self, groups: Groups) -> bool:
        return bool(groups.sizes.min() >= self.k and groups.shares.max() <= self.alpha)


@dataclass(frozen=True)
class TCloseness(PrivacyModel):
    """Every group's sensitive values are within earth mover's distance t of the table's."""

    t: float

    def __post_init__(self) -> None:
        _require("t", self.t, Real, 0, 1)

    def holds(self, groups: Groups) -> bool:
        gaps = groups.shares - groups.counts.sum(axis=0) / groups.counts.sum()
        if groups.ordered:
            distances = np.abs(gaps.cumsum(axis=1)).sum(axis=1) / max(1, gaps.shape[1] - 1)
        else:
            distances = np.abs(gaps).sum(axis=1) / 2
        return bool(distances.max() <= self.t + ROUNDING)


@dataclass(frozen=True)
class CKSafety(PrivacyModel):
    """k basic implications can't name anyone's sensitive value with probability c or more."""

    c: float
    k: int

    def __post_init__(self) -> None:
        _require("c", self.c, Real, 0, 1)
        _require("k", self.k, Integral, 0, IMPLICATIONS)

    def holds(self, groups: Groups) -> bool:
        commonest = -np.sort(-np.pad(groups.counts, ((0, 0), (0, self.k))), axis=1)
        return max_disclosure(groups.sizes, commonest, self.k) < self.c - ROUNDING


def _require(name: str, value: float, kind: type, low: int, high: float = math.inf) -> None:
    if not isinstance(value, kind) or not low <= value <= high:
        what = "a whole number" if kind is Integral else "a number"
        span = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise UsageError(f"{name} must be {what} {span}, not {value!r}.")
