"""Words that people write for a missing value. They are hints, and change no cell."""

MARKERS = frozenset(
    {"?", "??", "-", "--", "---", "–", "—", ".", "..", "...", "*", "\\n"}
    | {"na", "n/a", "n.a.", "nan", "nat", "null", "nil", "<na>", "(null)", "(blank)"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
    | {"missing", "unknown", "unk", "unknown/invalid", "not available", "not known", "not stated"}
)
# Beside numbers these mean "missing". Beside other words they may be answers, as in Y or N.
BESIDE_FIGURES = frozenset({"n", "x", "none", "not applicable", "refused", "inf", "-inf"})
# Numbers that mean missing where they stand apart from the rest.
LOW_SENTINELS = (-1, -9, -99, -999, -9999)
HIGH_SENTINELS = (99, 999, 9999, 99999, 999999, 9999999)


def is_marker(text: str, *, beside_figures: bool = True) -> bool:
    word = text.lower()
    return word in MARKERS or (beside_figures and word in BESIDE_FIGURES)
