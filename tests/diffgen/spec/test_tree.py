"""The keys that join tables, and what is refused by name."""

import pytest

from diffgen import Spec
from diffgen.errors import SpecError
from diffgen.spec.names import split_suffix
from tests.families import DAYS, document


def changed(*path, to):
    keys = entry = document()
    for step in path[:-1]:
        entry = entry[step]
    entry[path[-1]] = to
    return keys


def column(table, name, to):
    return changed("tables", table, "columns", name, to=to)


def renamed(name):
    keys = document()
    keys["tables"][name] = keys["tables"].pop("pets")
    return keys


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        (
            column("visits", "home", {"references": "homes"}),
            "two private parents, residents and homes",
        ),
        (
            column("residents", "home_id", {"references": "visits"}),
            "cycle, residents → visits → residents",
        ),
        (column("pets", "home_id", {"references": "pets"}), "cycle, pets → pets"),
        (changed("columns", "owner", to={"references": "residents"}), "cycle"),
        (column("pets", "home_id", {"references": "home"}), "'home' is not a table.*homes"),
        (column("pets", "home_id", {"values": [1]}), "must hold the key of its parent"),
        (column("pets", "home_id", {"references": "homes", "otherwise": "clamp"}), "drop"),
        (column("residents", "id", {"values": [1]}), "exactly one of its columns must be its key"),
        (changed("columns", "size", to={"count": "visits"}), "not a table that references this"),
        (changed("columns", "costs", to={"sum": "pets.kind"}), "can be added up"),
        (changed("unit", to={"column": "area"}), "must be the key"),
        (changed("unit", to={"column": "id", "max_rows": 3}), "one root row"),
        (changed("method", to="paper"), "no keys to join by"),
        (changed("tables", "pets", "source", to="Residents"), "residents reads this source too"),
        (changed("tables", "pets", "rules", to=["kind = residents.faith"]), "residents"),
        (changed("tables", "pets", "read", to={"postgres": "DB", "table": "p"}), "one snapshot"),
        (changed("rules", to=["area = 'city' OR size > 0"]), "`size` is worked out"),
        (changed("tables", "visits", "keep", to=[["cost", "area"]]), "keep.*'area'.*homes.area"),
        (changed("tables", "visits", "keep", to=[["cost", "pets.kind"]]), "'pets.kind' is not"),
        (changed("tables", "visits", "keep", to=["homes.area"]), "no column of this table"),
        (changed("tables", "visits", "keep", to=[["day", "cost"]]), "day with homes.opened"),
        (changed("keep", to=[["area", "pets.kind"]]), "under `tables.pets.keep`"),
        (renamed("periods"), "source: periods"),
        (renamed("Visits"), "under one name"),
    ],
)
def test_a_refusal_names_its_cause(keys, said):
    with pytest.raises(SpecError, match=said):
        Spec.from_dict(keys)


def test_tables_may_be_listed_in_any_order_and_a_row_is_the_roots_key():
    keys = document(unit="row")
    keys["tables"] = dict(reversed(keys["tables"].items()))
    spec = Spec.from_dict(keys)
    assert spec.schema.names == ["homes", "pets", "residents", "visits"]
    assert spec.unit.person == "id"
    assert Spec.from_stored(spec.to_dict()).schema == spec.schema


def test_no_place_of_a_table_is_published(tmp_path):
    keys = changed("tables", "pets", "read", to={"parquet": str(tmp_path)})
    assert str(tmp_path) not in Spec.from_dict(keys).to_json()


def test_a_table_lies_beside_a_root_in_postgres():
    spec = Spec.from_dict(document(read={"postgres": "DB", "table": "town.homes"}))
    assert [own.read.table for own in spec.table_specs] == [f"town.{n}" for n in spec.schema.names]


def test_a_query_reads_the_root_alone_under_its_key():
    alone = Spec.from_dict(document(schedule="@daily")).root_alone()
    assert (alone.released_columns, alone.unit.person) == (["id", "area", "opened"], "id")
    assert (alone.table.max_rows, alone.is_recurring, alone.has_tables) == (1, True, False)


@pytest.mark.parametrize(
    ("suffix", "prefix"),
    [
        ("_rows", ""),
        ("_by_rows", ""),
        ("_sum_a_by_rows", ""),
        ("_a_b_rows", "_a_b"),
        ("_rows_rows", "_rows"),
    ],
)
def test_a_suffix_says_which_table_it_is_of(suffix, prefix):
    assert split_suffix(suffix) == (prefix, suffix.removeprefix(prefix) if prefix else suffix)


def test_a_kept_ancestors_column_is_told_from_an_own_one_of_nearly_its_name():
    visits = Spec.from_dict(column("visits", "Homes.area", {"values": [1, 2, 3]})).table_specs[-1]
    ((_, area),) = visits.kept
    assert area.column in visits.domain.view.inherited_places
    assert visits.domain.view.columns[area.column].values == ("city", "country")


NEAR, FAR, ORDERED = "day >= homes.opened", "paid >= homes.opened", "paid >= day"


@pytest.mark.parametrize(
    ("rules", "order_by", "optional", "gaps"),
    [
        ([NEAR, ORDERED], "paid", None, {"day": "homes.opened", "paid": "day"}),
        ([FAR, NEAR, ORDERED], "paid", None, {"day": "homes.opened", "paid": "day"}),
        ([FAR, ORDERED], "cost", None, {"paid": "homes.opened", "day": "paid"}),
        ([FAR, ORDERED], "cost", "paid", {"paid": "homes.opened", "day": "paid"}),
        ([FAR, NEAR, ORDERED], "cost", "day", {"paid": "homes.opened", "day": "paid"}),
        ([NEAR, ORDERED], "paid", "day", {"day": "paid"}),
    ],
)
def test_a_rows_dates_follow_the_one_that_is_nearest_an_ancestors(rules, order_by, optional, gaps):
    keys = column("visits", "paid", DAYS)
    visits = keys["tables"]["visits"]
    visits |= {"rules": rules, "order_by": order_by}
    visits["columns"] |= {optional: DAYS | {"missing": []}} if optional else {}
    view = Spec.from_dict(keys).schema.tables[-1].domain.view
    found = [gap for gap in view.gaps if gap not in view.steps]
    assert {view.names[gap.follower]: view.names[gap.leader] for gap in found} == gaps
    if order_by == "paid":
        assert [view.names[step.end] for step in view.steps] == ["paid" if optional else "day"]


def test_the_date_that_orders_rows_keeps_its_steps_if_one_before_it_may_be_missing():
    """Another chain still starts at its date that is never missing."""
    keys, optional = document(), DAYS | {"missing": []}
    visits = keys["tables"]["visits"]
    visits["columns"] |= {"billed": optional, "paid": DAYS, "asked": optional, "told": DAYS}
    other = ["asked >= homes.opened", "told >= asked", "told >= homes.opened"]
    visits |= {"rules": [NEAR, "billed >= day", "paid >= billed", *other], "order_by": "paid"}
    view = Spec.from_dict(keys).schema.tables[-1].domain.view
    assert [view.names[step.end] for step in view.steps] == ["paid"]
    assert [view.names[gap.follower] for gap in view.ancestor_gaps] == ["told"]
