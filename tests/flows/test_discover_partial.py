"""What a partial spec states is tried before the charge, though its domains are still unknown."""

import pytest
import yaml

from diffgen import Spec
from diffgen.errors import SpecError, UsageError
from flows.run.jobs import discovery_job
from tests.support import MONTHLY, Site, people


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return Site.create(tmp_path_factory.mktemp("site"), people(), cap=10**5, delta="1e-6")


def job(partial, delta="1e-12"):
    return discovery_job("people", 200, delta, unit="row", partial=partial)


def column(**keys):
    return {"columns": {"age": keys}}


@pytest.mark.parametrize(
    ("partial", "words"),
    [
        ({"rules": ["age >>= 3"]}, "no SQL condition"),
        ({"rules": ["age > 3", "agee > 3"]}, r"rules\.1: `agee` is not in `columns`"),
        ({"rules": ["age * 2 > gain"]}, "not supported"),
        ({"rules": ["age > 50", "age < 40"]}, "no row within"),
        ({"rules": ["gain > 0"], "columns": ["age"]}, "`gain` is not in `columns`"),
        ({"rules": ["age > '2024-01-01'"]} | column(type="integer"), "only one of them is a date"),
        ({"rules": ["age < 5"]} | column(type="integer", min=18), "no row within"),
        ({"rules": ["job = 'spy'"], "columns": {"job": {"values": ["cook"]}}}, "no value 'spy'"),
        (column(type="integer", sql_type="SMALINT"), "is not one of"),
        (column(type="real", sql_type="INTEGER"), "cannot hold the fractions"),
        (column(type="integer", min=-5, sql_type="UTINYINT"), "cannot hold the bound"),
        (column(type="date", sql_type="DOUBLE"), "cannot hold dates"),
        (column(values=[], sql_type="STRING"), "is not one of"),
        (column(type="integer", bands={"widths": [20, 7]}), "divide the wider"),
        (column(type="integer", bands={"edges": ["old"]}), "must be a number"),
        (column(type="integer", min=20, bands={"edges": [18, 65]}), "between min and max"),
        (column(type="date", bands=5), "does not apply"),
        (column(values=[], bands=5), "does not apply"),
        ({"keep": [["job", "jb"]]}, "'jb' is not in `columns`"),
        ({"keep": [["job"], ["job"]]}, "under one name"),
        ({"totals": ["age"]} | column(values=[]), "only an `integer` or a `real`"),
        ({"totals": [{"of": "gain", "clip": "lots"}]}, "`clip` must be"),
        ({"totals": [{"of": "gain", "by": ["gain"]}]}, "by itself"),
        ({"label": "wealth"}, "no column 'wealth'"),
        ({"method": "paper"}, "needs a `label`"),
        ({"method": "paper", "label": "age"} | column(type="real"), "must have classes"),
        ({"period": MONTHLY | {"column": "seen"}}, "no column 'seen'"),
        ({"period": MONTHLY | {"column": "age"}} | column(type="integer"), "not dates"),
        ({"schedule": "0 6 31 2 *"}, "no such day"),
    ],
)
def test_a_foreseeable_mistake_costs_nothing(site, partial, words):
    before = site.charges()
    with pytest.raises((SpecError, UsageError), match=words):
        site.run(job(partial))
    assert site.charges() == before


def test_a_key_that_needs_categories_needs_a_delta(site):
    partial = {"keep": ["job"], "columns": {"job": {"values": []}, "age": None}}
    with pytest.raises(UsageError, match="only a δ can find"):
        site.run(job(partial, delta=None))


def test_a_mistake_in_a_file_has_its_line(site):
    (site.folder / "part.yaml").write_text("rules:\n  - age > 3\n  - age LIKE 'a'\n")
    with pytest.raises(SpecError, match=r"part\.yaml line 3, rules\.1:"):
        site.run(job(site.folder / "part.yaml"))


@pytest.mark.parametrize(
    "partial",
    [
        {
            "rules": ["Age >= 18", "NOT (job = 'cook') OR gain < 9999.5", "gain + age > -1"],
            "totals": [{"of": "gain", "by": ["job", "age"], "clip": 5000}],
            "keep": [["job", "rich", "seen_on"]],
        },
        {"rules": ["seen_on >= '2024-01-01'", "job <> rich", "gain IS NULL OR gain >= 0"]},
        {"method": "paper", "label": "rich"},
        column(type="integer", bands={"edges": [18, 65, 110]}, sql_type="SMALLINT"),
        column(type="real", bands={"widths": [20, 5]}),
    ],
)
def test_a_sound_partial_spec_gives_a_sound_spec(site, partial):
    receipt = site.run(job(partial))
    assert receipt["advice"] == []
    assert Spec.from_dict(yaml.load(receipt["spec"], yaml.BaseLoader)).columns
