"""Check an output before it is stored: its shape, domain and rules, and that it fits its charge.

Each step's noise is checked against its cost by a formula apart from the one that chose the noise.
For sensitivity Δ and scale s, with r = Δ / s, a step costs at least:

    ε = r        under pure differential privacy
    ρ = r² / 2   under zCDP, for Gaussian noise or an r-DP step (Bun and Steinke, TCC 2016)
    ρ = r² / 8   under zCDP, for the exponential mechanism (Cesar and Rogers, ALT 2021)
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, assert_never

import numpy as np
import pandas as pd

from diffgen.errors import DiffgenError
from diffgen.measurements.records import Total
from diffgen.measurements.steps import SPARSE_VECTOR, Step
from diffgen.privacy.budget import Cost, fit_charge, fit_part
from diffgen.schema.axes import cells
from diffgen.schema.domain import full_cut
from diffgen.schema.encoding import read_cells, ticks_of
from diffgen.schema.group_names import labels
from diffgen.schema.tables import MadeUpIds, Schema, Table
from diffgen.spec.names import REPLICATES_SUFFIX, split_suffix
from expectations.families import KEY_CHECKS, KEY_FIELDS, key_faults
from expectations.people import first_rows, id_faults, sibling_faults
from expectations.repeats import copied_rows
from expectations.summaries import validate
from expectations.verdicts import Checks, Verdict, equal, failures, none_of
from warehouse.releases.output import Output, OutputTable
from warehouse.releases.weights import ReplicateWeights

CHECKS: Checks = {
    "every cell is present once, the empty ones too": equal("cells", "expected_cells"),
    "values lie within the public domain": none_of("strays"),
    "no row breaks a rule": none_of("broken"),
    "ids are made up, and a person's rows lie together": none_of("wrong_ids"),
    "a person's rows agree in what is constant, and come in order": none_of("unlike"),
    "replicates copy people whole, and have a margin factor": none_of("uneven"),
    "no row is a copy of another": none_of("copies"),
    "no estimate is negative": none_of("negatives"),
    "each step's noise is wide enough for its ε": none_of("narrow"),
    "the steps fit the charge": none_of("overspent"),
}
_FIELDS = [
    "subject",
    "cells",
    "expected_cells",
    "strays",
    "broken",
    "wrong_ids",
    "unlike",
    "uneven",
    "copies",
    "negatives",
    "narrow",
    "overspent",
]
# A step's scale and sensitivity are recorded as floats, so their ratio may be off by this share.
FLOAT_TOLERANCE = 1e-12
# The divisors of r² in the formulas above.
GAUSSIAN_DIVISOR, EXPONENTIAL_DIVISOR = 2, 8


def check_output(
    name: str,
    schema: Schema,
    output: Output,
    epsilon: Fraction,
    delta: Fraction,
    part: Cost | None = None,
) -> list[Verdict]:
    """Return the verdicts on an output of a run that was charged ε and δ, or raise if any fails.

    In a series, the run had only this `part` of that charge.
    """
    steps = output.steps
    rows = [
        row
        for table in output.tables
        if table.position is not None
        for row in _summaries(name + table.suffix, schema.tables[table.position], table)
    ]
    for weights in output.replicates:
        faults = _replicate_faults(schema.tables[weights.spec.position], weights)
        rows += [
            {"subject": name + weights.spec.prefix + REPLICATES_SUFFIX} | own for own in faults
        ]
    is_related = len(schema.tables) > 1
    rows += key_faults(name, schema, output) if is_related else []
    rows += [
        {"subject": step.purpose, "narrow": int(_has_too_little_noise(step))}
        for step in (*steps, *_whole_sparse_vectors(steps))
    ]
    costs, thresholds = [Cost(s.epsilon, s.rho) for s in steps], sum(s.delta for s in steps)
    fits = bool(steps) and fit_charge(costs, epsilon, delta - thresholds)
    if part:
        fits = fits and fit_part(costs, part) and not thresholds
    rows.append({"subject": "the steps", "overspent": int(not fits)})
    summaries = pd.DataFrame(rows, columns=[*_FIELDS, *KEY_FIELDS]).fillna(0)
    verdicts = validate("output", summaries, {**CHECKS, **(KEY_CHECKS if is_related else {})})
    if failed := failures(verdicts):
        raise DiffgenError(f"The output failed its checks, and was not stored: {failed}.")
    return verdicts


def _whole_sparse_vectors(steps: Sequence[Step]) -> Iterator[Step]:
    """Each threshold with its tries as one step, since their r adds up before it is squared."""
    halves = [step for step in steps if step.mechanism == SPARSE_VECTOR]
    for first, second in zip(halves[::2], halves[1::2], strict=False):
        ratio = first.sensitivity / first.scale + second.sensitivity / second.scale
        epsilon, rho = first.epsilon + second.epsilon, first.rho + second.rho
        yield Step(first.purpose, SPARSE_VECTOR, epsilon, ratio, 1, rho)


def _has_too_little_noise(step: Step) -> bool:
    """Whether a step's mechanism, at its scale, must cost more than the step paid."""
    ratio = step.sensitivity / step.scale / (1 + FLOAT_TOLERANCE)
    match step.mechanism:
        case "discrete Gaussian" | "discrete Gaussian, with a threshold":
            return ratio**2 / GAUSSIAN_DIVISOR > step.rho
        case "exponential":
            divisor = EXPONENTIAL_DIVISOR
        case "discrete Laplace" | "permute-and-flip" | "sparse vector, with geometric noise":
            divisor = GAUSSIAN_DIVISOR
        case unknown:
            assert_never(unknown)
    return ratio**2 / divisor > step.rho if step.rho else ratio > step.epsilon


def _summaries(subject: str, source: Table, table: OutputTable) -> Iterator[dict[str, Any]]:
    """The counts of faults in one output table, as rows of the frame that is validated."""
    frame, domain = table.frame, source.domain
    if split_suffix(table.suffix)[1] == "_rows":
        yield from ({"subject": subject} | _row_faults(source, rows) for rows in table.frames())
        yield {"subject": subject, "wrong_ids": id_faults(_counted_ids(source), table.frames())}
    if table.counted:
        counted = table.counted.by if isinstance(table.counted, Total) else table.counted.axes
        axes = [a for a in full_cut(domain, counted) if domain.columns[a.column].name in frame]
        names = [domain.columns[axis.column].name for axis in axes]
        strays = sum(
            len(
                {None if pd.isna(v) else v for v in frame[name].unique()}
                - set(labels(domain.columns[a.column], a))
            )
            for name, a in zip(names, axes, strict=True)
        )
        repeats = int(frame.duplicated(names).sum()) if names else 0
        yield {
            "subject": subject,
            "cells": int(frame["_noisy_count"].count()) - repeats,
            "expected_cells": cells(counted),
            "strays": strays,
            "negatives": int((frame["_count"] < 0).sum()) if "_count" in frame else 0,
        }


def _counted_ids(source: Table) -> MadeUpIds:
    """Those that count up. A reference skips the parents that have no rows."""
    return replace(source.ids, person=None) if source.foreign_key else source.ids


def _replicate_faults(source: Table, weights: ReplicateWeights) -> Iterator[dict[str, int]]:
    """Count the faults of the replicates' weights, and of the rows that only they have."""
    yield {"wrong_ids": id_faults(_counted_ids(source), (own.rows for own in weights.chunks))}
    yield {"uneven": int(not 0 < weights.margin_factor < np.inf)}
    for rows, copies, heaped in weights.chunks:
        if copies.shape != (len(rows), weights.spec.replicates) or copies.dtype.kind != "u":
            yield {"uneven": 1}
            continue
        later = np.flatnonzero(~first_rows(source.ids, rows))
        yield {"uneven": int((copies[later] != copies[later - 1]).any(axis=1).sum())}
        # Spare rows and heaped ones may be alike by more than chance.
        if (own := rows if (rows["_weight"] == 0).any() else heaped) is not None:
            yield _row_faults(source, own.reset_index(drop=True)) | {"copies": 0}


def _row_faults(source: Table, rows: pd.DataFrame) -> dict[str, int]:
    """Count the faults of synthetic rows, which are read back just as a source would be."""
    domain, ticks = source.domain, {}
    aggregates = (own.column.name for own in source.aggregates)
    strays = len(set(rows.columns) - {*domain.names, *source.ids.names, *aggregates, "_weight"})
    for i, column in enumerate(domain.columns):
        codes, numbers = read_cells(rows[column.name], column)
        strays += int((codes < 0).sum())
        ticks[i] = ticks_of(np.maximum(codes, 0), numbers, column)
    broken = int(domain.rulebook.broken(ticks, len(rows)).sum())
    first = first_rows(source.ids, rows)
    unlike, broken_pairs = sibling_faults(domain, ticks, first)
    return {
        "strays": strays,
        "broken": broken + broken_pairs,
        "unlike": unlike,
        # A person's later rows follow from their first, so they are alike by right.
        "copies": copied_rows(domain, {i: own[first] for i, own in ticks.items()}),
    }
