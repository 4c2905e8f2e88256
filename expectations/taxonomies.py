"""Check that each taxonomy is a sound tree, and each grid a sound partition."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import pandas as pd

from diffgen.errors import SpecError
from diffgen.schema.columns import Column
from expectations.summaries import validate
from expectations.verdicts import Checks, Verdict, equal, failures, none_of

CHECKS: Checks = {
    "every value has a label of its own": equal("nodes", "labels"),
    "children cover their parent exactly once": none_of("gaps"),
    "no node has a lone child": none_of("lone_children"),
}


def require_sound_taxonomies(name: str, columns: Sequence[Column]) -> list[Verdict]:
    """Return the verdicts on the columns of the spec with this name, or raise if any fails."""
    verdicts = check_taxonomies(columns)
    if failed := failures(verdicts):
        raise SpecError(f"The taxonomies of {name} are unsound: {failed}.")
    return verdicts


def check_taxonomies(columns: Sequence[Column]) -> list[Verdict]:
    return validate("taxonomies", pd.DataFrame(list(map(_summary, columns))), CHECKS)


def _summary(column: Column) -> dict[str, Any]:
    nodes = list(column.taxonomy.root.walk()) if column.taxonomy else []
    labels = [node.label for node in nodes] or column.values
    return {
        "subject": column.name,
        "nodes": len(labels),
        "labels": len(set(labels)),
        "gaps": sum(_gaps(column)),
        "lone_children": sum(len(node.children) == 1 for node in nodes),
    }


def _gaps(column: Column) -> Iterator[bool]:
    """For each cell of a grid and each node of a taxonomy, whether it is unsound."""
    if column.scale:
        yield from (after <= first for first, after in pairwise(column.scale.edges))
    for node in column.taxonomy.root.walk() if column.taxonomy else ():
        starts = [child.start for child in node.children] or [node.stop - 1]
        yield [*starts, node.stop] != [
            node.start,
            *([c.stop for c in node.children] or [node.stop]),
        ]
