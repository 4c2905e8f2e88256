"""The report's figures, for a release of many tables."""

from itertools import combinations

import numpy as np
import pytest

from diffgen.measurements.noise import Noise
from diffgen.measurements.records import Measurement
from diffgen.schema.axes import Axis, cells, shape
from flows.report import figures
from tests.support import make_spec

TOTAL = 24_000
SPEC = make_spec(label=None, columns={f"c{i}": {"values": list("abcdefghijkl")} for i in range(16)})


def table(*axes, scale=1.0):
    axes = tuple(SPEC.domain.leaves(f"c{a}") if isinstance(a, int) else a for a in axes)
    return Measurement(
        "detail",
        SPEC.table.marginal(axes),
        np.full(shape(axes), TOTAL // cells(axes)),
        Noise(scale),
    )


@pytest.mark.parametrize(("scale", "bars"), [(1, 12), (100, 6)])
def test_a_finer_table_is_drawn_unless_noise_drowns_it(scale, bars):
    halves, pairs = (Axis.of(0, [leaf // width for leaf in range(12)]) for width in (6, 2))
    tables = [table(halves), table(0, 1, 2, scale=scale), table(pairs)]
    assert len(figures.distribution(SPEC.domain, tables, 0)) == bars


def test_many_steps_fold_into_a_line_for_each_kind():
    tables = [table(i) for i in range(16)] + [table(*pair) for pair in combinations(range(16), 2)]
    asked = []
    for counted in tables:
        asked += [("choice", "permute-and-flip", 0.001)] * (len(counted.axes) - 1)
        asked += [(f"counts of {SPEC.domain.title(counted.axes)}", "discrete Laplace", 0.01)]
    steps = [
        {"step": n, "purpose": purpose, "mechanism": mechanism, "epsilon": epsilon}
        for n, (purpose, mechanism, epsilon) in enumerate(asked, 1)
    ]
    titled = [("", SPEC.domain, own) for own in tables]
    assert [tuple(line.values()) for line in figures.step_kinds(titled, steps)] == [
        ("counts of one column at a time", 16, pytest.approx(0.16)),
        ("choices of what to count, and how finely", 120, pytest.approx(0.12)),
        ("counts of 2 columns together", 120, pytest.approx(1.2)),
    ]
    assert figures.step_kinds(titled, steps[:10]) == []
