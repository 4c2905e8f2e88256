"""Maximum disclosure against brute force over every possible world."""

from itertools import chain, combinations, combinations_with_replacement, permutations, product

import numpy as np
import pytest

from diffgen.anonymity.disclosure import max_disclosure


def computed(groups, k):
    counts = [sorted(map(group.count, set(group)), reverse=True) for group in groups]
    commonest = np.array([(own + [0] * (k + 1))[: k + 1] for own in counts])
    return max_disclosure(np.array([len(group) for group in groups]), commonest, k)


def atoms_of(groups):
    """For each claim that a person has a value, the worlds in which it is true."""
    arrangements = product(*(set(permutations(group)) for group in groups))
    worlds = np.array([list(chain(*world)) for world in arrangements])
    return np.array([person == value for person in worlds.T for value in set(person)])


def surest(atoms, facts, k):
    facts, best = np.unique(facts, axis=0), 0
    claims = atoms.T.astype(np.float32)
    for earlier in combinations_with_replacement(facts, k - 1):
        known = np.all(earlier, axis=0) & facts
        known = known[known.any(axis=1)]
        best = max(best, ((known @ claims).max(axis=1) / known.sum(axis=1)).max(initial=0))
    return best


@pytest.mark.parametrize(
    ("groups", "k"),
    [
        (["aabc"], 1),
        (["aabcd"], 2),
        (["aaabcd"], 2),
        (["abcd"], 2),
        (["aabb"], 1),
        (["abc", "aabc"], 1),
        (["abc", "aaabc"], 1),
        (["abcd", "aabcd"], 1),
        (["abc", "abd", "aacd"], 1),
        (["abc", "aabc"], 2),
    ],
)
def test_against_every_set_of_simple_implications(groups, k):
    atoms = atoms_of(groups)
    facts = [~premise | conclusion for premise, conclusion in product(atoms, repeat=2)]
    assert computed(groups, k) == pytest.approx(surest(atoms, facts, k))
    assert computed(groups, 0) == pytest.approx(atoms.mean(axis=1).max())


@pytest.mark.parametrize("groups", [["abc"], ["aabc"], ["abcd"]])
def test_against_implications_with_several_atoms_on_each_side(groups):
    atoms = atoms_of(groups)
    sides = [side for n in (1, 2) for side in combinations(atoms, n)]
    premises, conclusions = (
        np.array([join(s, axis=0) for s in sides]) for join in (np.all, np.any)
    )
    facts = (~premises[:, np.newaxis] | conclusions).reshape(-1, atoms.shape[1])
    assert computed(groups, 1) == pytest.approx(surest(atoms, facts, 1))


def test_implications_can_tell_more_than_ruling_values_out():
    """Ruling out `b` leaves 5/9. "If one person has `a`, so has another" gives 9/13."""
    assert computed(["aaaaabcdef"], 1) == pytest.approx(9 / 13)


def test_harmless_groups_do_not_hide_a_risky_one():
    harmless = ["abcdefghij" * 3] * 50
    assert computed([*harmless, "aaabcde", *harmless], 2) == computed(["aaabcde"], 2)


def test_knowledge_may_span_groups():
    """Rule out three values in the first group, at 5/28, against odds of 15 to 10 in the second."""
    groups = ["a" * 10 + "b" * 7 + "c" * 6 + "ddefg", "a" * 10 + "b" * 6 + "ccddeeffg"]
    assert computed(groups, 3) == pytest.approx(1 / (1 + 5 / 28 * 15 / 10))
    assert computed(groups, 3) > max(computed([group], 3) for group in groups)
