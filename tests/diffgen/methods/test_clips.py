"""Where a sum's clip goes, given the rows in each leaf."""

import numpy as np
import pandas as pd
import pytest

from diffgen.methods.sums.clips import choose_reaches
from diffgen.privacy.frame import FrameCounter
from tests.support import make_spec


@pytest.mark.parametrize("sign", [1, -1])
def test_a_clip_stops_short_of_a_few_dozen_large_values(sign):
    amounts = np.random.default_rng(0).lognormal(6, 0.6, 8000).round()
    amounts[:40] *= 50 * sign
    spec = make_spec(columns={"x": {"type": "integer", "min": -(10**6), "max": 10**6}}, label=None)
    (column,), codes = (
        spec.columns,
        FrameCounter.of(pd.DataFrame({"x": amounts}), spec.schema).codes,
    )
    counts = np.bincount(codes[:, 0], minlength=column.size) + 1e-9
    below, above = choose_reaches(column, counts, -(10**6), 10**6, 1, 5)
    outside = ((amounts < -below) | (amounts > above)).sum()
    assert 35 <= outside <= 42
