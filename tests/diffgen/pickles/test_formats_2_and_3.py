"""Objects that earlier code pickled, each beside what it then answered.

For a new format, run `python -m tests.diffgen.pickles.test_formats_2_and_3`.
"""

import io
import lzma
import pickle

import pandas as pd
import pytest

from diffgen import CutTransformer, Release, Spec, anonymize
from diffgen.baselines import TCloseness, top_down_specialization
from diffgen.trees import DiffPC45
from tests import families, ruled
from tests.support import FORMATS, make_spec, people
from tests.warehouse.storage.formats.test_formats import FIGURES
from warehouse.storage.audit_schema import FORMAT_VERSION


def spec_of_people():
    keys = {"keep": ["job"], "method": "adaptive", "epsilon": 20, "delta": "1e-9"}
    return make_spec(unit={"column": "person", "max_rows": 2}, **keys)


def answers(release):
    return {name: getattr(release, name).to_csv() for name in ("counts", "table", "links")} | {
        "margin": release.margin(3),
        "total": release.total,
        "steps": [step.epsilon for step in release.steps],
    }


def without_groups_of_links(given):
    """Those are quantiles of rows that are drawn anew, and so follow the processor's rounding."""
    links = pd.read_csv(io.StringIO(given["links"])).drop(columns=["groups_a", "groups_b"])
    return given | {"links": links.to_csv()}


def objects_of(version):
    return pickle.loads(lzma.decompress((FORMATS / version / "objects.pickle.xz").read_bytes()))


@pytest.fixture(scope="module", params=["2", "3"])
def old(request):
    return objects_of(request.param)


def test_a_spec_keeps_its_unit_and_its_bound(old):
    todays = spec_of_people()
    assert (old["spec"].to_dict(), old["spec"].schema) == (todays.to_dict(), todays.schema)
    assert (old["spec"].unit.person, old["spec"].table.max_rows) == ("person", 2)


@pytest.mark.parametrize("method", ["adaptive", "paper"])
def test_a_release_answers_as_it_did_and_draws_rows(old, method):
    release, then = old[method]
    assert type(release) is Release
    assert without_groups_of_links(answers(release)) == without_groups_of_links(then)
    assert release.rows(50).shape == (50, len(release.spec.columns))
    assert pickle.loads(pickle.dumps(release)).rows(50).equals(release.rows(50))


@pytest.mark.parametrize("method", ["adaptive", "paper"])
def test_a_release_has_margins_from_format_3_on(method):
    assert objects_of("2")[method][0].margin_factor is None
    release = objects_of("3")[method][0]
    assert 0 < release.estimate(lambda rows: rows.age.mean()).margin < 90 - 18


def test_a_release_keeps_each_groups_sum_and_margin_through_another_pickling():
    release, totals = objects_of("3")["total"]
    for opened in (release, pickle.loads(pickle.dumps(release))):
        assert opened.totals["cost", "y"].to_dict("records") == totals


def test_a_release_of_related_tables_draws_whole_families():
    release, totals = objects_of("3")["related"]
    assert release.tables["visits"].totals["cost",].to_dict("records") == totals
    families.assert_whole(release.all_rows(50))


def test_a_transformer_a_baseline_and_a_tree_map_rows_as_they_did(old):
    transformer, transformed = old["transformer"]
    assert transformer.transform(people(40)).to_csv() == transformed
    baseline, generalized = old["baseline"]
    assert baseline.generalize(people(40)).to_csv() == generalized
    tree, predicted, rules = old["tree"]
    assert (list(tree.predict(people(600))), tree.rules().to_csv()) == (predicted, rules)


if __name__ == "__main__":
    rows, spec = people(600), spec_of_people()
    adaptive = anonymize(rows, spec)
    paper = anonymize(rows, make_spec(method="paper", epsilon=20))
    summed = anonymize(ruled.table(600), FIGURES)
    related = anonymize(families.tables(), Spec.from_dict(families.document(epsilon=100)))
    transformer = CutTransformer(paper.cut).fit(rows)
    baseline = top_down_specialization(
        rows, make_spec(), [TCloseness(0.3)], quasi=["age", "gain"], sensitive="job"
    )
    tree = DiffPC45(make_spec(), epsilon=20, depth=2).fit(rows, rows["rich"])
    objects = {
        "spec": spec,
        "adaptive": (adaptive, answers(adaptive)),
        "paper": (paper, answers(paper)),
        "total": (summed, summed.totals["cost", "y"].to_dict("records")),
        "related": (related, related.tables["visits"].totals["cost",].to_dict("records")),
        "transformer": (transformer, transformer.transform(people(40)).to_csv()),
        "baseline": (baseline, baseline.generalize(people(40)).to_csv()),
        "tree": (tree, list(tree.predict(rows)), tree.rules().to_csv()),
    }
    packed = lzma.compress(pickle.dumps(objects))
    (FORMATS / str(FORMAT_VERSION) / "objects.pickle.xz").write_bytes(packed)
