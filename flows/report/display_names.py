"""Names for the report's columns and groups, such that two different things never look alike."""

from collections import Counter
from collections.abc import Container, Sequence
from itertools import takewhile

from diffgen.schema.axes import Axis
from diffgen.schema.columns import Column
from diffgen.schema.group_names import NAMES_IN_A_LABEL, labels

# A group's name is cut to this many characters. More would crowd out the figures on a phone.
LABEL_LENGTH = 40


def unused(name: str, taken: Container[str], mark: str = "′") -> str:
    """The name, with as many marks after it as set it apart from those that are taken."""
    while name in taken:
        name += mark
    return name


def missing_name(column: Column) -> str:
    """What stands for NULL. None of the column's values is spelled so."""
    return unused("(no value)", column.values)


def group_names(column: Column, axis: Axis) -> list[str]:
    """A different name for each group, even where the column has a category named `missing`."""
    null = missing_name(column)
    if column.markers is None or not any(value.lower() == "missing" for value in column.values):
        return [name or null for name in labels(column, axis)]
    names: list[str] = []
    for leaves in axis.members():
        own = [column.values[leaf] for leaf in leaves if leaf != column.missing_code]
        if len(own) > NAMES_IN_A_LABEL:
            own[NAMES_IN_A_LABEL - 1 :] = [f"{len(own) - NAMES_IN_A_LABEL + 1} more"]
        names.append(unused(" or ".join(own + [null] * (column.missing_code in leaves)), names))
    return names


def shortened(names: Sequence[str], length: int = LABEL_LENGTH) -> list[str]:
    """Each name in about so many characters. Those that start alike keep the part that differs."""
    cut = [_cut(name, length) for name in names]
    for clash in [name for name, count in Counter(cut).items() if count > 1]:
        places = [i for i, name in enumerate(cut) if name == clash]
        letters = zip(*(names[i] for i in places), strict=False)
        shared, head = len(list(takewhile(lambda own: len(set(own)) == 1, letters))), length // 3
        for i in places:
            start = max(head, min(shared, len(names[i]) - (length - head - 1)))
            cut[i] = f"{names[i][:head]}…{_cut(names[i][start:], length - head - 1)}"
    counts = Counter(cut)
    return [f"{name} #{i}" if counts[name] > 1 else name for i, name in enumerate(cut, 1)]


def _cut(name: str, length: int) -> str:
    return name if len(name) <= length else name[: length - 1] + "…"
