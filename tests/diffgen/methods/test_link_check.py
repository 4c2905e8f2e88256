"""A verdict vouches for a table only if the rows have it right."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from diffgen import Release, anonymize
from diffgen.measurements.noise import Noise
from diffgen.measurements.records import Measurement
from diffgen.methods.link_check import check_links
from diffgen.privacy.budget import Cost
from diffgen.privacy.frame import FrameCounter
from diffgen.privacy.meter import Meter
from diffgen.synthesis.decoding import decode
from diffgen.synthesis.sampler import RowSampler
from tests.ruled import spec_of

ROWS = 8000
FOUR = {"values": ["w", "x", "y", "z"]}
SPEC = spec_of(dict.fromkeys(("a", "copy", "other"), FOUR))


def source(rows=ROWS):
    letters, places = np.array(FOUR["values"]), np.arange(rows)
    return pd.DataFrame(
        {"a": letters[places % 4], "copy": letters[places % 4], "other": letters[places // 4 % 4]}
    )


def release_of(*tables, scale=0.1):
    """From exact counts, said to have this noise."""
    counter = FrameCounter.of(source(), SPEC.schema)
    axes = [SPEC.domain.counting_axes(names) for names in tables]
    found = zip(["cut", *["detail"] * len(axes)], axes, counter.counts(axes), strict=False)
    return Release(
        SPEC,
        [
            Measurement(role, SPEC.table.marginal(own), counts, Noise(scale))
            for role, own, counts in found
        ],
        (),
    )


def check(release, counter, meter):
    return check_links(SPEC.table, release.first_chunk.rows.codes, release.total, counter, meter)


def verdicts(release):
    return {(row.column_a, row.column_b): row.verdict for row in release.links.itertuples()}


def test_verdicts_are_given_on_the_first_of_the_stored_rows(monkeypatch):
    monkeypatch.setattr("diffgen.synthesis.chunking.ROWS_A_CHUNK", ROWS // 3)
    drawn, draw = [], RowSampler.draw
    monkeypatch.setattr(RowSampler, "draw", lambda *own: drawn.append(own[1]) or draw(*own))
    release = release_of(["a", "copy"], ["other"])
    judged, rows = decode(SPEC.columns, release.first_chunk.rows), release.rows()
    assert (len(drawn), sum(drawn)) == (3, len(rows))
    assert judged.equals(rows[: len(judged)])
    assert rows.equals(release.rows())


def test_the_check_finds_the_link_that_was_lost():
    release = release_of(["a"], ["copy"], ["other"])
    assert set(verdicts(release_of(["a"], ["copy"], ["other"])).values()) == {"unknown"}
    counter = FrameCounter.of(source(), SPEC.schema)
    release.checked_pairs = {
        release.estimator.revision: check(release, counter, Meter(Cost(Fraction(10))))
    }
    assert verdicts(release) == {
        ("a", "copy"): "unknown",
        ("a", "other"): "kept",
        ("copy", "other"): "kept",
    }


@pytest.mark.parametrize(("scale", "verdict"), [(0.1, "kept"), (110, "coarse"), (2000, "unknown")])
def test_a_noisy_table_vouches_as_far_as_its_noise_allows(scale, verdict):
    release = release_of(["a", "other"], ["copy"], scale=scale)
    assert verdicts(release)["a", "other"] == verdict
    groups = release.links.set_index(["column_a", "column_b"]).loc[("a", "other")]
    if verdict == "coarse":
        assert "|" in groups.groups_a + groups.groups_b
    assert groups.iloc[1:].isna().all() == (verdict == "unknown")


class Watched(Meter):
    def __init__(self, budget):
        super().__init__(budget)
        self.seen = []

    def add_noise(self, true, cost, purpose, *, sensitivity):
        self.seen[:] = true, sensitivity
        return super().add_noise(true, cost, purpose, sensitivity=sensitivity)


@pytest.mark.parametrize("epsilon", ["0.001", "10"])
def test_one_row_moves_the_distances_by_their_sensitivity_at_most(epsilon):
    release, seen = release_of(["a"], ["copy"], ["other"]), []
    for rows in (ROWS + 500, ROWS + 501, ROWS + 504):
        meter = Watched(Cost(Fraction(epsilon)))
        check(release, FrameCounter.of(source(rows), SPEC.schema), meter)
        seen.append(meter.seen[0])
    one, four = (np.abs(other - seen[0]).sum() for other in seen[1:])
    assert 0 < one <= meter.seen[1] < four


def test_a_number_known_only_by_wide_bands_is_at_best_coarse():
    frame = source().assign(n=np.arange(ROWS) % 100)
    for bands, verdict in ((25, "coarse"), (None, "kept")):
        columns = {"n": {"type": "integer", "min": 0, "max": 99, "bands": bands}, "other": FOUR}
        (link,) = anonymize(frame, spec_of(columns, epsilon=1000)).links.itertuples()
        assert (link.verdict, link.groups_b) == (verdict, "each value")
        assert link.groups_a.startswith("[0, 25) | [25, 50)") == (verdict == "coarse")
