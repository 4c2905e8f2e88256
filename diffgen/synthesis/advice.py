"""Tell the steward when noise drowns the signal, judging by the noisy tables alone."""

from collections.abc import Sequence

import numpy as np

from diffgen.measurements.records import Measurement
from diffgen.model.evidence import evidence_of
from diffgen.schema.tables import Table

REMEDY = "Raise ε, release fewer columns, or release more rows at a time."
# A table is drowned when its noise, summed over cells, is past this share of the rows.
DROWNED = 0.5
# Standard deviations past which a link with the class is not put down to noise.
CLEAR = 4.0


def advise(spec: Table, tables: Sequence[Measurement], total: int) -> list[str]:
    """The model smooths its own tables, so those are judged by what they say of each column."""
    subjects: dict[str, float] = {}
    for table in tables:
        if table.role in ("cut", "keep"):
            names = spec.domain.title(table.axes)
            what = "the generalized table" if table.role == "cut" else f"the table of {names}"
            subjects[f"{what} (±{table.noise.margin()} each)"] = table.counts.size * table.noise.sd
    details = [table for table in tables if table.role == "detail"]
    for i, column in enumerate(spec.columns):
        if evidence := evidence_of(details, i):
            subjects[f"the table of {column.name}"] = min(
                e.axis.size * e.variance**0.5 for e in evidence
            )
    advice = [
        f"Noise drowns most cells of {what}. Trust only its large counts."
        for what, noise in subjects.items()
        if noise / 2**0.5 > DROWNED * total
    ]
    if 2 * len(advice) >= len(subjects):
        return [f"Noise drowns the signal: it rivals the counts themselves. {REMEDY}"]
    if len(advice) > 3:
        advice[3:] = [f"The same holds for {len(advice) - 3} more tables."]
    links = [
        class_link(table, place)
        for table in tables
        for place, axis in enumerate(table.axes)
        if axis.column == spec.label_place and 1 < axis.size < table.counts.size
    ]
    if links and max(max(links), sum(links) / len(links) ** 0.5) < CLEAR:
        advice.append(
            f"No column's link with {spec.label} stands clear of the noise, so expect little of "
            f"a model trained on this release. {REMEDY}"
        )
    return advice


def class_link(table: Measurement, label_place: int) -> float:
    """How far a table is from having one class mix throughout, in standard deviations of noise."""
    counts = np.moveaxis(table.counts, label_place, -1).reshape(-1, table.axes[label_place].size)
    classes = np.maximum(counts.sum(axis=0), 1)
    direction = classes / np.linalg.norm(classes)
    residue = counts - np.outer(counts @ direction, direction)
    freedom = max(1, (counts.shape[0] - 1) * (counts.shape[1] - 1))
    excess = (residue**2).sum() / (table.noise.sd**2 + 0.25) - freedom
    # The square of Laplace noise has five times its variance squared.
    return float(excess / (5 * freedom) ** 0.5)
