"""Related tables have one budget and one unit, whichever spec reads any of them."""

import json
from datetime import UTC, datetime
from fractions import Fraction

import pytest

from diffgen import Spec
from diffgen.errors import BudgetError, SpecError, UsageError
from flows import steward
from flows.run.jobs import release_job
from tests.families import document, site_with, tables
from warehouse.ledger import charges
from warehouse.ledger.charges import DateInterpretation

AGE = {"age": {"type": "integer", "min": 0, "max": 99}}


@pytest.fixture(scope="module")
def site_template(tmp_path_factory):
    return site_with(tmp_path_factory.mktemp("site"), tables())


def charge(site, keys):
    with site.opened() as warehouse:
        claim = release_job(Spec.from_dict(keys)).claim(warehouse, None, None, datetime.now(UTC))
        charges.charge(warehouse, claim, DateInterpretation())


def alone(source, unit):
    unit = unit if unit == "row" else {"column": unit}
    return {"name": f"of_{source}", "source": source, "epsilon": 1, "unit": unit, "columns": AGE}


def shared_view(site, name, query):
    site.sql(f"CREATE VIEW {name} AS {query}")
    steward.share_budget(name, "homes", warehouse=site.path)


def test_plan_prints_the_missing_commands_and_a_run_needs_them(tmp_path):
    site, spec = site_with(tmp_path, tables(), cap=0), Spec.from_dict(document())
    shares = [
        f"diffgen budget set {name} --shares homes" for name in ("residents", "pets", "visits")
    ]
    planned = steward.plan(spec, warehouse=site.path)
    assert planned["commands"] == ["diffgen budget set homes EPSILON", *shares]
    steward.set_budget("homes", 20, warehouse=site.path)
    steward.set_budget("visits", 20, warehouse=site.path)
    for name in ("residents", "pets"):
        steward.share_budget(name, "homes", warehouse=site.path)
    with pytest.raises(BudgetError, match=shares[-1]):
        charge(site, document())
    assert steward.plan(spec, warehouse=site.path)["budget"]["runs_that_fit"] == 0
    steward.share_budget("visits", "homes", warehouse=site.path)
    assert steward.plan(spec, warehouse=site.path)["commands"] == []
    charge(site, document())
    (row,) = site.sql("FROM audit.ledger")
    assert json.loads(row["child_sources"])["visits"] == ["resident_id", "home_id"]
    assert {own["spent"] for own in steward.budgets(warehouse=site.path)} == {10}


@pytest.mark.parametrize("is_tree_first", [True, False])
@pytest.mark.parametrize(
    ("source", "unit"),
    [
        ("residents", "row"),
        ("residents", "id"),
        ("visits", "resident_id"),
        ("adults", "id"),
        ("joined", "id"),
    ],
)
def test_no_table_below_the_root_is_read_under_a_weaker_unit(site, source, unit, is_tree_first):
    shared_view(site, "adults", "FROM residents WHERE age > 18")
    shared_view(site, "joined", "SELECT r.* FROM residents r JOIN homes h ON h.id = home_id")
    first, second = [document(), alone(source, unit)][:: 1 if is_tree_first else -1]
    charge(site, first)
    with pytest.raises(SpecError, match="privacy unit"):
        charge(site, second)
    assert len(site.charges()) == 1


def test_each_may_be_read_under_the_column_that_names_the_root(site):
    shared_view(
        site, "placed", "SELECT v.*, home_id FROM visits v JOIN residents r ON r.id = resident_id"
    )
    for keys in (alone("residents", "home_id"), document(), alone("placed", "home_id")):
        charge(site, keys)
    charge(site, alone("homes", "id"))
    charge(site, document())
    assert site.charges() == ["1", "10", "1", "1", "10"]


def test_a_root_that_was_released_by_row_can_get_its_tables_and_then_keeps_their_unit(site):
    charge(site, alone("homes", "row"))
    charge(site, document())
    with pytest.raises(SpecError, match="a person in id"):
        charge(site, alone("homes", "row"))


def test_nor_is_one_read_in_another_tree(site):
    charge(site, document())
    below = document()["tables"]
    subtree = alone("residents", "id") | {"columns": AGE | {"id": {"type": "key"}}}
    subtree["tables"] = {"visits": {"columns": below["visits"]["columns"]}}
    relinked = document(name="other")
    columns = relinked["tables"]["pets"]["columns"]
    columns["vet_home_id"] = columns.pop("home_id")
    for keys in (subtree, relinked):
        with pytest.raises(SpecError, match="charged with the tables below homes"):
            charge(site, keys)


def test_no_table_leaves_the_budget_or_gets_another_through_a_view(site):
    charge(site, document())
    site.sql("CREATE VIEW recent AS FROM visits")
    with pytest.raises(UsageError, match="leaving it"):
        steward.set_budget("visits", 5, warehouse=site.path)
    with pytest.raises(UsageError, match="--shares visits"):
        steward.set_budget("recent", 5, warehouse=site.path)


def test_a_child_that_another_budget_pays_for_is_refused(site):
    site.sql("CREATE VIEW recent AS FROM visits")
    with site.opened() as warehouse:
        charges.set_cap(warehouse, "recent", Fraction(5))
    with pytest.raises(
        SpecError, match="visits reads rows that are also charged to the source recent"
    ):
        charge(site, document())


@pytest.mark.parametrize("source", ["residents", "names"])
def test_a_private_table_cannot_be_declared_public(site, source):
    site.sql("CREATE VIEW names AS SELECT id FROM residents")
    keys = alone("homes", "id") | {"public_tables": {"list": {"key": "id", "source": source}}}
    with pytest.raises(SpecError, match="reads residents, which is private"):
        charge(site, keys)


ROOT = alone("homes", "id") | {"name": "tree", "columns": AGE | {"id": {"type": "key"}}}


def below(parent, column, **keys):
    return {"columns": {column: {"references": parent}, **AGE, **keys}}


@pytest.mark.parametrize("table", ["homes", "residents"])
def test_nor_can_a_folder_that_no_charge_has_read_yet(tmp_path, table):
    site, frames = site_with(tmp_path, {}, cap=0), tables()
    read = {name: {"parquet": str(tmp_path / name)} for name in ("homes", "residents")}
    for name in read:
        (tmp_path / name).mkdir()
        frames[name].to_parquet(tmp_path / name / "all.parquet")
    keys = ROOT | {
        "read": read["homes"],
        "tables": {"residents": below("homes", "home_id") | {"read": read["residents"]}},
        "public_tables": {"list": {"key": "id", "read": read[table]}},
    }
    with pytest.raises(SpecError, match=f"reads {table}, which is private"):
        charge(site, keys)


@pytest.mark.parametrize("source", ["residents", "homes"])
def test_a_view_cannot_give_a_row_a_second_parent(site, source):
    shared_view(site, "guests", f"SELECT *, 1 AS host_id FROM {source}")
    both = {"residents": below("homes", "home_id"), "guests": below("homes", "host_id")}
    with pytest.raises(SpecError, match=f"two units.*budget set guests --separate {source}`"):
        charge(site, ROOT | {"tables": both})
    steward.separate_budget("guests", [source], warehouse=site.path)
    charge(site, ROOT | {"tables": both})


def test_nor_can_one_that_renames_its_reference(site):
    shared_view(site, "guests", "SELECT age, home_id + 1 AS home_id FROM residents")
    both = {name: below("homes", "home_id") for name in ("residents", "guests")}
    with pytest.raises(SpecError, match="residents and guests read the same rows"):
        charge(site, ROOT | {"tables": both})


def test_a_copy_in_the_budget_must_name_the_root_as_a_child_does(site):
    charge(site, document())
    site.sql("CREATE TABLE copied AS FROM residents")
    steward.share_budget("copied", "homes", warehouse=site.path)
    with pytest.raises(SpecError, match="by the column home_id"):
        charge(site, alone("copied", "id"))
    charge(site, alone("copied", "home_id"))


def test_a_grandchilds_own_key_does_not_pass_for_a_reference_of_that_name(site):
    key = {"type": "key"}
    levels = {"residents": below("homes", "id", no=key), "visits": below("residents", "no", id=key)}
    charge(site, ROOT | {"tables": levels})
    with pytest.raises(SpecError, match="privacy unit"):
        charge(site, alone("visits", "id"))


def test_a_release_keeps_a_name_that_a_table_would_take(site):
    charge(site, alone("homes", "id") | {"name": "town_pets"})
    with pytest.raises(SpecError, match="table of the release town_pets"):
        charge(site, document())
