"""Guards against DuckDB's verdict on whole rows, and rules of many constants or columns."""

from itertools import combinations, pairwise
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from diffgen import anonymize
from diffgen.errors import SpecError
from diffgen.schema.encoding import read_cells, ticks_of
from diffgen.schema.rules import rulebook as books
from diffgen.schema.rules.conditions import Rule
from diffgen.schema.rules.guard import guards
from diffgen.spec.rule_parser import parse_rule
from tests.ruled import DAYS, RULES, breaking, spec_of, table

NUMBER = {"type": "integer", "min": 0, "max": 9999}
COLUMNS = spec_of().columns
SUMS = ["age + kids = band", "age - band IN (-3, 0, 2)", "age NOT IN (1, 2, 3) OR band > 7"]


@settings(max_examples=60)
@given(
    st.lists(RULES | st.sampled_from(SUMS), min_size=1, max_size=3),
    st.permutations(range(len(COLUMNS))),
    st.sampled_from([books.MOST_CELLS, 24]),
)
def test_guards_pass_just_the_rows_that_meet_the_rules(texts, order, most_cells):
    try:
        rules = [Rule(text, parse_rule(text, COLUMNS)) for text in texts]
    except SpecError:
        assume(False)
    frame, known = table(), {}
    passed = np.ones(len(frame), dtype=bool)
    with patch.object(books, "MOST_CELLS", most_cells):
        guarded = guards(books.Rulebook(COLUMNS, rules), order)
    for i in (i for i in order if i in guarded):
        own = ticks_of(*read_cells(frame[COLUMNS[i].name], COLUMNS[i]), COLUMNS[i])
        weights = guarded[i].weights(known, len(own), own[:, None])[:, 0]
        if COLUMNS[i].scale:
            cuts, of_pieces = guarded[i].pieces(known, len(own))
            piece = (cuts[:, 1:] <= own[:, None]).sum(axis=1)
            np.testing.assert_array_equal(of_pieces[np.arange(len(own)), piece], weights)
        passed &= weights > 0
        known[i] = own
    np.testing.assert_array_equal(~passed, np.any([breaking(frame, t) for t in texts], axis=0))


def listed(numbers):
    return ", ".join(map(str, numbers))


def test_rows_obey_long_lists_on_two_numbers():
    lists = np.arange(0, 3600, 3).reshape(12, 2, 50, order="F")
    rules = [f"a NOT IN ({listed(a)}) OR b IN ({listed(b)})" for a, b in lists]
    spec = spec_of({"a": NUMBER, "b": NUMBER}, rules=rules, epsilon=10)
    assert spec.domain.rulebook.apart
    a, b = lists[np.arange(1000) % 12, :, np.arange(1000) % 50].T
    rows = anonymize(pd.DataFrame({"a": a, "b": b}), spec).rows(1000)
    assert rows.a.isin(a).sum() > 20
    assert all(rows.b[rows.a.isin(a)].isin(b).all() for a, b in lists)


def test_each_of_many_dates_in_order_has_a_few_constraints():
    """Their number, and not the clock, shows that the work grows only with the columns."""
    names = [f"d{k}" for k in range(40)]
    rules = [f"{a} <= {b}" for a, b in pairwise(names)]
    domain = spec_of(dict.fromkeys(names, DAYS), rules=rules).domain.view
    order = [0, *(i for gap in domain.gaps for i in (gap.place, gap.follower))]
    assert max(len(guard.constraints) for guard in guards(domain.rulebook, order).values()) <= 4


def test_too_many_constants_for_one_number_are_refused():
    rules = [f"a NOT IN ({listed(own)})" for own in np.arange(2100).reshape(21, 100)]
    with pytest.raises(SpecError, match="a with more constants than the limit of 2,000"):
        spec_of({"a": NUMBER}, rules=rules)


def test_too_many_comparisons_between_columns_are_refused():
    names = [f"n{k}" for k in range(46)]
    pairs = [f"{a} <= {b}" for a, b in combinations(names, 2)]
    rules = [" AND ".join(pairs[k::20]) for k in range(20)]
    with pytest.raises(SpecError, match="limit of 1,000 comparisons"):
        spec_of(dict.fromkeys(names, NUMBER), rules=rules)
