"""NumPy and SQL give related tables the same views, and each family's follow from its own rows."""

from collections import Counter

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from diffgen import Spec
from diffgen.errors import DataError
from diffgen.methods.readiness import PARTS
from diffgen.privacy.families import family_counters
from tests import families
from tests.families import document, family, site_with, tables, together
from tests.histories import CAPS

SPEC = Spec.from_dict(document())
RECURRING = Spec.from_dict(document(schedule="@daily"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("families")


def in_numpy(frames, spec=SPEC):
    return families.views(
        family_counters([frames[name] for name in spec.schema.names], spec.schema)
    )


def in_sql(folder, frames, spec=SPEC, period=None):
    with families.checked(site_with(folder, frames, cap=0), spec, period) as found:
        return families.views(found.root.snapshot.counters())


def unit_counts(folder, frames):
    with families.checked(site_with(folder, frames, cap=0), RECURRING) as found:
        return found.root.snapshot.unit_counts()


@settings(max_examples=4)
@given(seed=st.integers(0, 10**6), as_text=st.booleans())
def test_numpy_and_duckdb_have_one_view_under_every_cap(folder, seed, as_text):
    frames = together(tables(seed=seed)) if as_text else tables(seed=seed)
    found = in_numpy(frames)
    assert found == in_sql(folder, frames)
    assert len({len(view) for view in found[-1]}) == len(CAPS)


def test_keys_of_two_types_join(folder):
    frames = tables()
    mixed = frames | {"residents": frames["residents"].astype({"id": str, "home_id": float})}
    assert in_sql(folder, mixed) == in_numpy(mixed) == in_numpy(frames)


def test_a_family_adds_only_its_own_rows_and_no_more_than_the_cap(folder):
    added = family(1, 30, 4)
    sources = together(tables(), added), together(tables()), added
    whole, others, own = (in_sql(folder, frames) for frames in sources)
    for table, rows in enumerate((1, 30, 30, 120)):
        for k, cap in enumerate(CAPS):
            assert Counter(whole[table][k]) == Counter(others[table][k]) + Counter(own[table][k])
            assert len(own[table][k]) == min(cap, rows)


def test_faulty_rows_cost_only_their_own_families(folder):
    clean = in_sql(folder, together(tables()), RECURRING)
    faulty = in_sql(folder, families.with_faults(tables()), RECURRING)
    for before, after in zip(clean, faulty, strict=True):
        assert all(Counter(a) <= Counter(b) for a, b in zip(before, after, strict=True))
    # The repeated home goes whole. One resident goes with their visits, and one visit by itself.
    gained = [len(after[-1]) - len(before[-1]) for before, after in zip(clean, faulty, strict=True)]
    assert gained == [2, 2, 3, 3]


def test_rows_under_a_key_that_two_families_hold_lie_below_both_and_are_left_out(folder):
    first, second = family(1, 2, 5), family(2, 1, 0)
    second["residents"]["id"] = first["residents"]["id"][0]
    both = in_sql(folder, together(first, second), RECURRING)
    assert [len(view[-1]) for view in both] == [2, 3, 3, 5]
    # Without the second family go the rows below it, which leaves the first as it was.
    first["visits"] = first["visits"][5:]
    for together_, alone in zip(both, in_sql(folder, first, RECURRING), strict=True):
        assert all(Counter(a) <= Counter(b) for a, b in zip(alone, together_, strict=True))


def test_a_family_moves_the_readiness_tests_counts_by_one_unit_at_most(folder):
    before, added = unit_counts(folder, together(tables())), family(1, 40, 5)
    added["visits"]["cost"] = 1000
    added["residents"].loc[:20, "age"] = 200
    after = unit_counts(folder, together(tables(), added))
    assert (after.units - before.units, after.faulty_parts - before.faulty_parts) == (1, PARTS)
    assert (after.rows - before.rows, after.kept - before.kept) == (1, 1)


def test_the_rows_of_one_missing_home_are_one_faulty_unit(folder):
    rootless = {name: own for name, own in family(1, 2, 2).items() if name != "homes"}
    before, after = (unit_counts(folder, together(tables(), *more)) for more in ([], [rootless]))
    assert (after.units - before.units, after.faulty_parts - before.faulty_parts) == (1, PARTS)


def test_one_family_with_a_key_that_nothing_refers_to_costs_the_others_no_row(folder):
    keyless = tables() | {"visits": tables()["visits"].drop(columns="id")}
    sources = [together(keyless), together(keyless, family(1, 1, 1))]
    sources[1]["visits"]["id"] = [*[None] * len(keyless["visits"]), "v1"]
    before, after = (in_sql(folder, frames, RECURRING)[-1][-1] for frames in sources)
    assert len(after) == len(before) + 1
    assert [unit_counts(folder, frames).faulty_parts for frames in sources] == [0, 0]


def test_a_family_goes_with_the_period_of_its_root(folder):
    frames, period = tables(200), {"column": "opened", "every": "quarter"}
    found = in_sql(folder, frames, Spec.from_dict(document(period=period)), "2024-Q1")
    homes = frames["homes"].query("opened < '2024-04-01'")
    residents = frames["residents"][frames["residents"].home_id.isin(homes.id)]
    visits = frames["visits"][frames["visits"].resident_id.isin(residents.id)]
    sizes = [len(found[k][-1]) for k in (0, 1, 3)]
    assert sizes == [len(homes), len(residents), len(visits)]


def spoiled(table, **cells):
    frames = together(tables(), family(1, 2, 2))
    frames[table].loc[len(frames[table]) - 1, list(cells)] = list(cells.values())
    return frames


@pytest.mark.parametrize(
    ("frames", "said"),
    [
        (spoiled("visits", resident_id="nobody"), "no parent|has a parent"),
        (spoiled("pets", home_id=None), "no parent|has a parent"),
        (spoiled("residents", id=str(families.FIRST_RESIDENT)), "repeated"),
        (spoiled("visits", id=" "), "no key|has a key"),
        (spoiled("visits", day=pd.Timestamp("2024-01-01")), "day >= homes.opened"),
        (tables() | {"homes": tables()["homes"].assign(size=1)}, "not always the number of rows"),
    ],
)
def test_one_faulty_row_stops_a_single_release_and_no_key_is_in_the_message(folder, frames, said):
    for read in (in_numpy, lambda frames: in_sql(folder, frames)):
        with pytest.raises(DataError, match=said) as refusal:
            read(frames)
        assert not any(key in str(refusal.value) for key in ("nobody", "8426", "7319"))


def test_orphans_can_be_dropped_and_can_stop_a_recurring_release(folder):
    frames, keys = together(tables(), {"visits": family(1, 1, 3)["visits"]}), document()
    link = keys["tables"]["visits"]["columns"]["resident_id"]
    link["otherwise"] = "drop"
    spec = Spec.from_dict(keys)
    assert in_sql(folder, frames, spec) == in_numpy(frames, spec) == in_numpy(tables())
    link["otherwise"] = "fail"
    with pytest.raises(DataError, match="has a parent in residents"):
        in_sql(folder, frames, Spec.from_dict(keys | {"schedule": "@daily"}))
