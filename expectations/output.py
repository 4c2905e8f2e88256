"""Before storing: the output has the shape, domain and rules of its spec, and fits its charge."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from diffgen.errors import DiffgenError
from diffgen.measurements.records import Total
from diffgen.measurements.steps import THRESHOLD, Step
from diffgen.privacy.budget import Cost, fit_charge
from diffgen.schema.axes import cells
from diffgen.schema.domain import full_cut
from diffgen.schema.encoding import read_cells, ticks_of
from diffgen.schema.group_names import labels
from diffgen.spec import Spec
from expectations.repeats import copied_rows
from expectations.summaries import validate
from expectations.verdicts import Checks, Verdict, equal, failures, none_of
from warehouse.releases.output import Output, OutputTable

CHECKS: Checks = {
    "every cell is present once, the empty ones too": equal("cells", "expected_cells"),
    "values lie within the public domain": none_of("strays"),
    "no row breaks a rule": none_of("broken"),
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
    "copies",
    "negatives",
    "narrow",
    "overspent",
]


def check_output(spec: Spec, output: Output, charged: Fraction) -> list[Verdict]:
    steps = output.steps
    rows = [row for table in output.tables for row in _summaries(spec, table)]
    rows += [{"subject": step.purpose, "narrow": int(_is_narrow(step))} for step in steps]
    delta = spec.delta - sum(step.delta for step in steps)
    fits = bool(steps) and fit_charge([Cost(s.epsilon, s.rho) for s in steps], charged, delta)
    rows.append({"subject": "the steps", "overspent": int(not fits)})
    verdicts = validate("output", pd.DataFrame(rows, columns=_FIELDS).fillna(0), CHECKS)
    if failed := failures(verdicts):
        raise DiffgenError(f"The output failed its checks, and was not stored: {failed}.")
    return verdicts


def _is_narrow(step: Step) -> bool:
    """Whether the least that its mechanism can cost, at its scale, is more than the step paid."""
    ratio = step.sensitivity / step.scale / (1 + 1e-12)
    if step.mechanism in ("discrete Gaussian", THRESHOLD):
        return ratio**2 / 2 > step.rho
    if step.rho:
        return ratio**2 / (8 if step.mechanism == "exponential" else 2) > step.rho
    return ratio > step.epsilon


def _summaries(spec: Spec, table: OutputTable) -> Iterator[dict[str, Any]]:
    frame, subject = table.frame, spec.name + table.suffix
    if table.suffix == "_rows":
        yield from ({"subject": subject} | _row_faults(spec, rows) for rows in table.frames())
    if table.counted:
        counted = table.counted.by if isinstance(table.counted, Total) else table.counted.axes
        axes = [a for a in full_cut(spec.domain, counted) if spec.columns[a.column].name in frame]
        names = [spec.columns[axis.column].name for axis in axes]
        strays = sum(
            len(
                {None if pd.isna(v) else v for v in frame[name].unique()}
                - set(labels(spec.columns[a.column], a))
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


def _row_faults(spec: Spec, rows: pd.DataFrame) -> dict[str, int]:
    """The rows are read back as a source would be."""
    book, strays, ticks = spec.domain.rulebook, rows.shape[1] - len(spec.columns) - 1, {}
    for i, column in enumerate(spec.columns):
        codes, numbers = read_cells(rows[column.name], column)
        strays += int((codes < 0).sum())
        ticks[i] = ticks_of(np.maximum(codes, 0), numbers, column)
    broken = int(book.broken(ticks, len(rows)).sum())
    return {"strays": strays, "broken": broken, "copies": copied_rows(spec.domain, ticks)}
