"""The last rounds of a child table, which choose among its links with ancestors."""

import pytest

from diffgen import Spec, anonymize
from diffgen.methods.adaptive import algorithm, candidates
from diffgen.methods.adaptive.config import CHILD_ADAPTIVE
from tests.families import document, tables


@pytest.mark.slow
@pytest.mark.usefixtures("hasty_fits")
def test_they_offer_coarse_pairs_that_no_marginal_has_yet(monkeypatch):
    rounds = []

    def recorded(interim, *rest):
        rounds.append((interim, [*candidates.ancestor_candidates(interim, *rest)]))
        return rounds[-1][1]

    monkeypatch.setattr(algorithm, "ancestor_candidates", recorded)
    release = anonymize(tables(3000), Spec.from_dict(document(epsilon=2, replicates=0)))
    assert sum(step.epsilon for step in release.steps) == 2
    assert any(offered for _, offered in rounds)
    for interim, offered in rounds:
        view = interim.table.domain
        measured = [{axis.column for axis in found.axes} for found in interim.model.measurements]
        for own in offered:
            places = {axis.column for axis in own.axes}
            assert (len(places), len(places & {*view.inherited_places})) == (2, 1)
            assert not any(places <= other for other in measured)
            assert 0 < own.weight <= 1
            assert max(axis.size for axis in own.axes) <= CHILD_ADAPTIVE.candidates.coarse_groups
