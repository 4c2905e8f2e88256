"""A whole estimator, as an example: it takes all columns to be independent."""

import pickle
from dataclasses import dataclass

import numpy as np

from diffgen import anonymize
from diffgen.model.allotment import leaf_widths
from diffgen.model.estimators import ESTIMATORS
from diffgen.model.evidence import evidence_of
from diffgen.model.rows import Rows
from tests.support import make_spec, people


@dataclass(frozen=True)
class IndependentModel:
    leaf_counts: dict

    def sample(self, size, rng, *, quick=False):
        drawn = [rng.choice(len(own), size, p=own / own.sum()) for own in self.leaf_counts.values()]
        return Rows(np.column_stack(drawn))


class IndependentEstimator:
    """Each column follows its finest marginal, and is even within that marginal's groups."""

    revision = "independent 1"

    def fit(self, table, measurements, warm_start=None):
        leaf_counts = {}
        for place, column in enumerate(table.domain.view.columns):
            evidence = evidence_of(measurements.of_table(table.name), place)
            finest, widths = max(evidence, key=lambda own: own.axis.size), leaf_widths(column)
            groups = finest.axis.lookup
            density = np.maximum(finest.counts[0], 0.01) / np.bincount(groups, widths)
            leaf_counts[place] = density[groups] * widths
        return IndependentModel(leaf_counts)


def test_a_pickled_release_takes_another_estimator_and_drops_the_verdicts_that_it_loses(
    monkeypatch,
):
    def seen(release):
        rows, links = release.rows(), release.links.set_index(["column_a", "column_b"])
        rich = (rows.rich == "yes").groupby(rows.age > 50).mean()
        return rich[True] - rich[False] > 0.5, links.verdict["age", "rich"] == "kept"

    release = anonymize(people(), make_spec(method="adaptive", epsilon=1000))
    assert seen(release) == (True, True)
    monkeypatch.setitem(ESTIMATORS, "adaptive", IndependentEstimator())
    again = pickle.loads(pickle.dumps(release))
    assert seen(again) == (False, False)
    assert abs(again.rows().age.mean() - people().age.mean()) < 3
