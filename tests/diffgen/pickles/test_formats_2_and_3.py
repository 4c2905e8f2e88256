"""Objects that earlier code pickled, each beside what it then answered."""

import lzma
import pickle

import pytest

from diffgen import Release
from tests.support import FORMATS, make_spec, people


def objects_of(version):
    return pickle.loads(lzma.decompress((FORMATS / version / "objects.pickle.xz").read_bytes()))


@pytest.fixture(scope="module", params=["2", "3"])
def old(request):
    return objects_of(request.param)


def test_a_spec_keeps_its_unit_and_its_bound(old):
    keys = {"keep": ["job"], "method": "adaptive", "epsilon": 20, "delta": "1e-9"}
    todays = make_spec(unit={"column": "person", "max_rows": 2}, **keys)
    assert (old["spec"].to_dict(), old["spec"].schema) == (todays.to_dict(), todays.schema)
    assert (old["spec"].unit.person, old["spec"].table.max_rows) == ("person", 2)


@pytest.mark.parametrize("method", ["adaptive", "paper"])
def test_a_release_answers_as_it_did_and_draws_rows(old, method):
    release, then = old[method]
    assert type(release) is Release
    assert {name: getattr(release, name).to_csv() for name in ("counts", "table", "links")} | {
        "margin": release.margin(3),
        "total": release.total,
        "steps": [step.epsilon for step in release.steps],
    } == then
    assert release.rows(50).shape == (50, len(release.spec.columns))
    assert pickle.loads(pickle.dumps(release)).rows(50).equals(release.rows(50))


def test_a_release_keeps_each_groups_sum_and_margin_through_another_pickling():
    release, totals = objects_of("3")["total"]
    for opened in (release, pickle.loads(pickle.dumps(release))):
        assert opened.totals["cost", "y"].to_dict("records") == totals


def test_a_transformer_a_baseline_and_a_tree_map_rows_as_they_did(old):
    transformer, transformed = old["transformer"]
    assert transformer.transform(people(40)).to_csv() == transformed
    baseline, generalized = old["baseline"]
    assert baseline.generalize(people(40)).to_csv() == generalized
    tree, predicted, rules = old["tree"]
    assert (list(tree.predict(people(600))), tree.rules().to_csv()) == (predicted, rules)
