import pytest

from diffgen.errors import UsageError
from diffgen.methods.query import Query
from diffgen.privacy.budget import Cost
from diffgen.privacy.frame import FrameCounter
from diffgen.privacy.meter import Meter
from tests.support import make_spec, people

FRAME = people()


def answer(filters, **keys):
    spec = make_spec(epsilon=100_000, **keys)
    query, meter = (
        Query.parse(spec.domain, "job, rich", filters),
        Meter(Cost(spec.epsilon)),
    )
    return query.run(spec.table, FrameCounter.of(FRAME, spec.schema), meter), meter.steps


@pytest.mark.parametrize(
    ("text", "passing"),
    [
        ("age>=40", FRAME["age"] >= 40),
        ("age > 40", FRAME["age"] > 40),
        ("age<=40", FRAME["age"] <= 40),
        ("age=40,41", FRAME["age"].isin([40, 41])),
        ("job=office", FRAME["job"].isin(["clerk", "manager"])),
        ("job!=Manual,clerk", FRAME["job"] == "manager"),
        ("gain=missing", FRAME["gain"].isna()),
        ("gain<1000", FRAME["gain"] < 1000),
        ("gain=0", FRAME["gain"] == 0),
    ],
)
def test_filters(text, passing):
    table, _ = answer([text])
    assert table.counts.shape == (4, 2)
    assert table.counts.sum() == passing.sum()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1=1 OR true", "one of the spec's columns"),
        ("person=3", "one of the spec's columns"),
        ("job=clark", "Did you mean `clerk`"),
        ("job>clerk", "needs a number"),
        ("gain>=1234.56", "cuts through"),
        ("age>200", "No value can pass"),
    ],
)
def test_filters_are_over_the_public_domain(text, words):
    with pytest.raises(UsageError, match=words):
        answer([text])


def test_a_count_is_of_all_of_peoples_rows_whatever_max_rows_says():
    table, (*sizes, count) = answer([], unit={"column": "person", "max_rows": 2})
    most = FRAME["person"].value_counts().max()
    assert (table.counts.sum(), count.sensitivity >= most > 2) == (len(FRAME), True)
    assert [step.sensitivity for step in sizes] == [1, 1]
