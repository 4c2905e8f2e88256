"""The free commands, called from Python."""

import json
import pickle
import re

import pytest

from diffgen.errors import DataError, UsageError
from flows import steward
from tests.support import Site, make_spec, people


def test_from_a_file_to_a_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    people().to_csv("people.csv", index=False)
    site = Site(tmp_path)
    assert steward.load("people.csv", "people", text=["person"]).rows == 3000
    assert "job" in [entry.name for entry in steward.draft("people", "rich", unit="row").columns]
    assert steward.risk("people", ["job", "rich"]).groups == 8
    assert steward.set_budget("people", 2.5)["cap_exact"] == "2.5"
    assert all(verdict.passed for verdict in steward.check(site.write_spec()).verdicts)
    assert steward.plan("spec.yaml", epsilon="0.5")["budget"]["runs_that_fit"] == 5
    site.release()
    assert steward.budgets()[0]["left_exact"] == "1.5"
    assert steward.export("people_rows", "rows.csv", rows=7) == 7
    assert "people" in steward.report("people").read_text()
    assert steward.audit(warehouse=steward.publish()).problems == []
    assert steward.recover().recovered == 0


def test_evaluate_tells_its_steps_apart_from_its_result(site):
    site.release()
    result, progress = site.start("evaluate", "people", "--json").communicate()
    assert json.loads(result)["label"] == "rich"
    steps = [line.split()[0] for line in progress.splitlines()]
    assert steps == ["Reading", "Reading", "Comparing", "Learning", "Learning"]


def test_a_period_is_evaluated_against_its_own_rows(site):
    site.sql("UPDATE people SET age = if(seen_on < '2024-02-01', 20, 80)")
    period = {"column": "seen_on", "every": "month", "dates_never_change": True}
    site.release(on="2024-01", period=period)
    assert steward.evaluate("people", warehouse=site.path)["averages"]["age"]["real"] == 20


def test_a_large_source_is_evaluated_on_a_sample(site, monkeypatch):
    site.release()
    assert steward.evaluate("people", warehouse=site.path)["notes"] == []
    monkeypatch.setattr("flows.steward.samples.MOST_ROWS", 500)
    (note,) = steward.evaluate("people", warehouse=site.path)["notes"]
    assert re.search(r"a sample of \d{3} of 3,000 rows", note)


def test_a_failed_check_has_its_details(site):
    site.sql("UPDATE people SET job = 'clark' WHERE rowid = 1")
    with pytest.raises(DataError) as raised:
        steward.check(make_spec(), warehouse=site.path)
    assert "clark" in raised.value.details
    assert b"clark" not in pickle.dumps(raised.value)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


@pytest.mark.parametrize(
    ("name", "arguments", "keys", "said"),
    [
        ("load", ("absent.csv", "t"), {}, "no file absent.csv"),
        ("load", (__file__, "t", "overwrite"), {}, "'replace'"),
        ("load", (__file__, "t"), {"decimal": "coma"}, "decimal"),
        ("load", (__file__, "t"), {"text": "zip"}, "text"),
        ("draft", ("people", "rich"), {"min_count": 1}, "min_count"),
        ("export", ("people", "x.csv"), {"rows": -1}, "rows"),
        ("check", ({"name": "people"},), {}, "not a dict"),
    ],
)
def test_a_bad_argument_is_named(site, name, arguments, keys, said):
    with pytest.raises(UsageError, match=said):
        getattr(steward, name)(*arguments, **keys, warehouse=site.path)
