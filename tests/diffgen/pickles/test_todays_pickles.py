"""A pickle of today's holds results alone, so that later releases are free to change the rest."""

import io
import pickle

from diffgen import anonymize
from tests import ruled


def modules_in(data):
    modules = set()

    class Watching(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(f"{module}.{name}")
            return super().find_class(module, name)

    Watching(io.BytesIO(data)).load()
    return {name.removeprefix("diffgen.") for name in modules if name.startswith("diffgen.")}


def test_a_release_that_has_drawn_rows_pickles_no_model_and_no_cache():
    spec = ruled.spec_of(rules=["end >= start"], totals=[{"of": "cost", "by": ["y"]}])
    release = anonymize(ruled.table().dropna().query("end >= start"), spec)
    rows, links = release.rows(), release.links
    data = pickle.dumps(release)
    assert any(name.startswith("model.") for name in modules_in(pickle.dumps(vars(release))))
    # A change to this list is a change to the stored format.
    assert {name.rpartition(".")[2] for name in modules_in(data)} == {
        *("Release", "Measurements", "Measurement", "Total", "Marginal", "Noise", "Step"),
        *("Spec", "Document", "ColumnKeys", "Bands", "RuleKeys", "TotalKeys"),
        *("Schema", "Unit", "Table", "RowWeights", "Domain", "Column", "Scale", "Taxonomy", "Axis"),
        *("Rule", "Compare", "Term", "Gap", "MadeUpIds", "Distance"),
    }
    again = pickle.loads(data)
    assert (again.rows().equals(rows), again.links.equals(links)) == (True, True)
    assert next(again.replicates()).equals(next(release.replicates()))
