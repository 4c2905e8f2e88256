"""How each method divides its ε. `diffgen plan` and the algorithms both read it here."""

from fractions import Fraction

from diffgen._domain.spec import Spec

KEEP_SHARE = Fraction(1, 4)


def numeric_columns(spec: Spec) -> int:
    return sum(spec._columns[i].taxonomy is None for i in spec._features)


def paper_choice_epsilon(spec: Spec, epsilon: Fraction) -> Fraction:
    """ε′ = ε / (2(A + 2h)), for A numeric columns and h specializations."""
    return epsilon / (2 * max(1, numeric_columns(spec) + 2 * (spec._keys.specializations or 0)))
