"""From the values that passed the threshold to those that a spec lists."""

from collections import Counter
from collections.abc import Mapping

from diffgen.methods.discovery.config import LISTS
from diffgen.methods.discovery.records import TOO_FEW, Categories, LeftOut
from diffgen.schema.markers import is_marker
from diffgen.schema.matching import fold


def is_filler(noisy: Mapping[str, int]) -> bool:
    """Whether only zeros were named. One-hot coding gives those to a column that one row added."""
    return all(value in ("0", "false") or is_marker(value, beside_figures=False) for value in noisy)


def categories(
    noisy: Mapping[str, int], filled: int, *, stems: bool, is_stated: bool
) -> Categories | LeftOut:
    """Of spellings that differ only by case, the commonest stands for all."""
    spellings, counts = dict[str, str](), Counter[str]()
    for value in sorted(noisy, key=lambda value: (-noisy[value], value)):
        if value.strip() and value.isprintable():
            counts[spellings.setdefault(fold(value), value)] += noisy[value]
    named = dict(counts.most_common(LISTS.most_values))
    if stems and named:
        lengths = Counter[int]()
        for value, count in named.items():
            lengths[len(value)] += count * (not is_marker(value))
        ((usual, _),) = lengths.most_common(1)
        # The rare code 8 would otherwise take in every rare code from 800 to 899.
        named = {v: n for v, n in named.items() if len(v) >= usual - 1 or is_marker(v)}
    share = min(1.0, sum(named.values()) / max(filled, 1))
    if not named or (share < LISTS.least_named_share and not is_stated):
        return TOO_FEW
    return Categories(tuple(sorted(named)), share, stems)
