"""Objects that format 1's own code pickled, each beside what it then answered."""

import io
import lzma
import pickle

import pandas as pd
import pytest

from diffgen import Release, Spec
from tests.support import FORMATS, make_spec, people


@pytest.fixture(scope="module")
def old():
    return pickle.loads(lzma.decompress((FORMATS / "1" / "objects.pickle.xz").read_bytes()))


def test_a_spec_is_todays_and_keeps_the_grid_that_it_was_counted_on(old):
    todays = make_spec(unit={"column": "person", "max_rows": 2}, keep=["job"])
    assert type(old["spec"]) is Spec
    assert old["spec"].to_dict() == todays.to_dict()
    then, now = (set(spec.columns[2].scale.edges) for spec in (old["spec"], todays))
    assert then < now
    assert pickle.loads(pickle.dumps(old["spec"])) == old["spec"]


def test_a_release_gives_rows_and_the_same_counts_and_margin(old):
    release = old["release"]
    assert type(release) is Release
    assert release.margin(3) == old["margin"]
    rows, then = release.rows(50), pd.read_csv(io.StringIO(old["rows"]), index_col=0)
    assert (list(rows), len(rows)) == (list(then), len(then))
    pd.testing.assert_frame_equal(rows, release.rows(50))
    assert release.counts.to_csv() == old["counts"]


def test_a_transformer_and_a_baseline_map_rows_as_they_did(old):
    frame = people(40)
    assert pd.DataFrame(old["transformer"].transform(frame)).to_csv() == old["transformed"]
    assert old["baseline"].generalize(frame).to_csv() == old["generalized"]
