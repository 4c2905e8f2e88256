"""Synthetic rows of related tables, in memory."""

import pickle

import numpy as np
import pandas as pd
import pytest

from benchmarks.shop import shop, shop_document
from diffgen import Spec, anonymize
from diffgen.errors import DataError, UsageError
from diffgen.synthesis.families import Families
from diffgen.synthesis.family_sampler import FamilySampler
from tests.families import assert_whole, document, tables

pytestmark = pytest.mark.slow

SOURCE = tables(3000)


@pytest.fixture(scope="module")
def release():
    return anonymize(SOURCE, Spec.from_dict(document(epsilon=50)))


def figures(rows):
    homes = rows["homes"].set_index("id")
    area = rows["visits"].resident_id.map(rows["residents"].set_index("id").home_id).map(homes.area)
    is_cow = rows["pets"].kind == "cow"
    return pd.Series(
        {
            "cost in the country": rows["visits"].cost[area == "country"].mean(),
            "cost in the city": rows["visits"].cost[area == "city"].mean(),
            "cows in the country, %": 100
            * (rows["pets"].home_id[is_cow].map(homes.area) == "country").mean(),
            "empty homes, %": 100 * (~homes.index.isin(rows["residents"].home_id)).mean(),
        }
    )


def test_keys_join_and_rules_hold_in_the_rows_and_in_every_replicate(release):
    for rows in (release.all_rows(), release.all_rows(50), *release.replicates()):
        assert_whole(rows)
    assert list(release.all_rows()["residents"]) == list(
        document()["tables"]["residents"]["columns"]
    )


def test_children_follow_their_ancestors_and_the_sources_numbers(release):
    """Noise gives a cost a Laplace error of scale about 0.8, and a size one of about 1%."""
    rows, homes = release.all_rows(), release.all_rows()["homes"]
    shuffled = rows | {"homes": homes.assign(area=np.random.default_rng(0).permutation(homes.area))}
    errors, unlinked = ((figures(own) - figures(SOURCE)).abs() for own in (rows, shuffled))
    assert errors.max() < 14 < unlinked[["cost in the country", "cows in the country, %"]].min()
    assert [len(rows[name]) / len(SOURCE[name]) for name in SOURCE] == pytest.approx(
        [1] * 4, abs=0.15
    )


def test_a_figure_over_a_join_gets_a_margin(release):
    found = release.estimate(figures)
    assert found.value.equals(figures(release.all_rows()))
    # Every cow may be in the country in every replicate too, and that share's margin is infinite.
    assert found.margin.drop("cows in the country, %").between(0, np.inf, inclusive="neither").all()


def test_a_pickle_gives_the_same_rows(release):
    again = pickle.loads(pickle.dumps(release))
    for name, rows in release.all_rows().items():
        pd.testing.assert_frame_equal(again.all_rows()[name], rows)


def test_the_steps_of_all_tables_fit_one_budget(release):
    assert sum(step.epsilon for step in release.steps) == 50
    assert {step.purpose.partition(":")[0] for step in release.steps} == set(SOURCE)


def test_a_kept_link_is_counted_under_the_cap_of_the_other_marginals(release):
    view, measured = release.spec.schema.tables[-1].domain.view, release.tables["visits"].own
    assert view.title(measured.capped[0].axes) == "cost by homes.area"
    assert "cost by homes.area" in set(release.tables["visits"].counts["_table"])
    assert "visits: kept counts of cost by homes.area" in [step.purpose for step in release.steps]
    assert measured.cap == measured.capped[0].marginal.weights.cap


def loans(sign, missing):
    """Reminders come 5 to 9 days apart, on one side of a loan, which has any day of 3 years."""
    rng, start = np.random.default_rng(0), np.datetime64("2022-01-01")
    lent, loan = rng.integers(50, 1040, 6000), np.repeat(np.arange(6000), rng.integers(0, 4, 6000))
    days = pd.Series(rng.integers(5, 10, len(loan))).groupby(loan).cumsum().to_numpy()
    frames = {
        "loans": pd.DataFrame({"id": range(6000), "lent": start + lent}),
        "reminders": pd.DataFrame({"loan": loan, "sent": start + lent[loan] + sign * days}),
    }
    date = {"type": "date", "min": "2022-01-01", "max": "2024-12-31"}
    if missing:
        date["missing"] = []
        frames["loans"].loc[::10, "lent"] = frames["reminders"].loc[::11, "sent"] = pd.NaT
    reminders = {
        "order_by": "sent",
        "rules": [f"sent {'>=' if sign > 0 else '<='} loans.lent"],
        "columns": {"loan": {"references": "loans"}, "sent": date},
    }
    keys = {"name": "loans", "source": "loans", "epsilon": 20, "unit": "row", "replicates": 0}
    keys |= {"columns": {"id": {"type": "key"}, "lent": date}, "tables": {"reminders": reminders}}
    return frames, keys


@pytest.mark.parametrize(("sign", "missing"), [(1, False), (-1, False), (1, True)])
def test_the_date_that_orders_siblings_keeps_its_gap_from_the_parents(sign, missing):
    """A first date that is drawn given only coarse ranges of the parent's is weeks further off."""

    def days(rows):
        sent = rows["reminders"].sort_values(["loan", "sent"])
        gaps = sent.sent - sent.loan.map(rows["loans"].set_index("id").lent)
        return sign * gaps.dt.days.dropna(), sent.groupby("loan").sent.diff().dt.days.dropna()

    frames, keys = loans(sign, missing)
    gaps, steps = days(anonymize(frames, Spec.from_dict(keys)).all_rows())
    real_gaps, real_steps = days(frames)
    assert gaps.min() >= 0
    assert len(gaps) == pytest.approx(len(real_gaps), rel=0.15)
    assert gaps.quantile(0.9) == pytest.approx(real_gaps.quantile(0.9), abs=6)
    assert gaps.median() == pytest.approx(real_gaps.median(), abs=4)
    assert steps.median() == pytest.approx(real_steps.median(), abs=3)


@pytest.mark.parametrize("sign", [1, -1])
def test_so_does_a_date_that_lies_between_the_parents_and_that_one(sign):
    """Were it drawn from the date that orders the rows, it would be weeks off too."""
    frames, keys = loans(sign, missing=False)
    reminders, order = frames["reminders"], ">=" if sign > 0 else "<="
    reminders["written"] = reminders.loan.map(frames["loans"].lent) + pd.Timedelta(days=sign)
    table = keys["tables"]["reminders"]
    table["columns"]["written"] = table["columns"]["sent"]
    table["rules"] = [f"written {order} loans.lent", f"sent {order} written"]
    rows = anonymize(frames, Spec.from_dict(keys)).all_rows()
    drawn = rows["reminders"]
    gaps = sign * (drawn.written - drawn.loan.map(rows["loans"].set_index("id").lent)).dt.days
    assert len(drawn) == pytest.approx(len(reminders), rel=0.15)
    assert (gaps == 1).mean() > 0.5
    assert not (drawn.groupby("loan").sent.diff() < pd.Timedelta(0)).any()


@pytest.mark.usefixtures("hasty_fits")
@pytest.mark.parametrize("empty", [["pets", "visits"], list(SOURCE)])
def test_empty_tables_are_no_error(empty):
    frames = tables(300) | {name: SOURCE[name][:0] for name in empty}
    drawn = anonymize(frames, Spec.from_dict(document(epsilon=1)))
    rows = drawn.all_rows()
    assert rows["visits"].resident_id.isin(rows["residents"].id).all()
    assert "all noise" in drawn.verdict.lower() or "only noise" in drawn.verdict


def test_families_with_no_children_join_others_that_have_some(release):
    """Rows that are all noise may have no child, where the replicates' spare rows have one."""
    families, rng = release.first_families, np.random.default_rng(0)
    sampler = FamilySampler(families.schema, release.models.model, [1] * 4, drop_children)
    childless = sampler.draw(3, rng)
    joined = Families.joined([childless, families])
    assert [len(own.rows) for own in childless.chunks] == [3, 0, 0, 0]
    assert len(joined.view_codes(3)) == len(families.view_codes(3))


def drop_children(position, rows, counts):
    for ticks in counts.ticks.values():
        ticks[:] = 0


@pytest.mark.usefixtures("hasty_fits")
def test_a_public_table_is_copied_and_gives_a_column_its_values():
    frames, spec = shop(500), Spec.from_dict(shop_document(epsilon=20))
    rows = anonymize(frames, spec).all_rows()
    pd.testing.assert_frame_equal(rows["products"], frames["products"])
    assert rows["lines"].product_id.isin(frames["products"].id).all()
    with pytest.raises(DataError, match="product_id"):
        anonymize(frames | {"products": frames["products"][1:]}, spec)
    with pytest.raises(UsageError, match="'lines'"):
        anonymize({name: own for name, own in frames.items() if name != "lines"}, spec)
