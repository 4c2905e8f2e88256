import re
from dataclasses import replace
from fractions import Fraction

import pandas as pd
import pytest

from diffgen import anonymize
from diffgen.errors import DataError, DiffgenError
from diffgen.schema.taxonomy import Node
from expectations.output import check_output
from expectations.summaries import validate
from expectations.taxonomies import check_taxonomies
from expectations.verdicts import failures, none_of
from flows import steward
from tests.support import COLUMNS, make_spec, people
from warehouse.releases.output import of_release


def refused(site, **keys):
    with pytest.raises(DataError) as raised:
        site.release(**keys)
    assert site.charges() == []
    return str(raised.value), raised.value.details


@pytest.mark.parametrize("row", [0, 2999])
def test_every_column_with_strays_is_listed_with_the_nearest_values(site, row):
    site.sql(f"UPDATE people SET job = 'clark', age = 130, rich = NULL WHERE rowid = {row}")
    message, details = refused(site)
    assert "fails for age, job, rich" in message
    assert "clark" not in message
    assert "'clark' in 1 rows; nearest declared: 'clerk'" in details
    assert "'130' in 1 rows; the spec allows integers in [18, 90]" in details
    assert "NULL in 1 rows; declare it with `missing: []`" in details


def test_a_missing_or_mistyped_column(site):
    site.sql(
        "ALTER TABLE people RENAME job TO jobs; ALTER TABLE people ALTER age TYPE INT[] USING [age]"
    )
    _, details = refused(site)
    assert "job: no such column. Did you mean `jobs`?" in details
    assert "age: its type is INTEGER[]" in details


def test_a_row_with_no_person_gets_advice_that_works(site):
    site.sql("ALTER TABLE people ALTER person TYPE VARCHAR")
    site.sql("UPDATE people SET person = if(rowid = 5, NULL, ' ') WHERE rowid IN (5, 6)")
    unit = {"column": "person", "max_rows": 1}
    message, _ = refused(site, unit=unit)
    assert "every row has a person" in message
    assert "otherwise" not in message
    view, command, _ = re.findall("`([^`]*)`", message)
    site.sql(view)
    site.cli(*command.split()[1:])
    passed = steward.check(make_spec(source="people_known", unit=unit), warehouse=site.path)
    assert passed.rows == len(people()) - 2


@pytest.mark.parametrize("command", ["plan", "check"])
def test_a_default_period_past_the_dates_suggests_naming_one(site, command):
    columns = COLUMNS | {"seen_on": {"type": "date", "min": "2020-01-01", "max": "2020-03-31"}}
    period = {"column": "seen_on", "every": "month", "dates_never_change": True}
    spec = site.write_spec(columns=columns, period=period)
    assert "`--period`" in site.cli(command, spec, code=2)
    said = site.cli(command, spec, "--period", "2021-01", code=2)
    assert "allows no row in 2021-01" in said
    assert "`--period`" not in said


def test_a_view_that_throws_does_so_before_the_charge(site):
    site.sql(
        "ALTER TABLE people RENAME TO base; "
        "CREATE VIEW people AS SELECT * REPLACE (CAST(job AS INT) AS age) FROM base"
    )
    message, details = refused(site)
    assert "Could not convert" in details
    assert "convert" not in message


def test_a_column_that_the_spec_leaves_out_is_never_read(site):
    site.sql(
        "ALTER TABLE people RENAME TO base; "
        "CREATE VIEW people AS SELECT *, CAST(job AS INT) AS broken FROM base"
    )
    assert site.release()["version"] == 1


@pytest.mark.slow
def test_other_rules_pass_and_tell_the_steward(site):
    site.sql("UPDATE people SET age = 130 WHERE rowid < 7")
    site.write_spec(columns=COLUMNS | {"age": COLUMNS["age"] | {"otherwise": "drop"}})
    assert "age: 7 rows outside the domain were dropped" in site.cli("check", "spec.yaml")


def test_a_crash_is_a_fault_and_not_a_verdict():
    with pytest.raises(DiffgenError, match="crashed"):
        validate("test", pd.DataFrame({"subject": ["a"]}), {"absent": none_of("absent")})


def test_an_unsound_taxonomy_fails():
    spec = make_spec()
    assert failures(check_taxonomies(spec.columns)) == ""
    twins = Node("x", 0, 1), Node("x", 2, 4, (Node("y", 2, 4),))
    vars(spec.columns[1].taxonomy)["root"] = Node("Any", 0, 4, twins)
    assert [verdict.failing for verdict in check_taxonomies(spec.columns)] == [("job",)] * 3


@pytest.mark.parametrize(
    ("table", "spoil", "words"),
    [
        (0, lambda frame: frame[1:], "every cell is present"),
        (0, lambda frame: frame.assign(rich="maybe"), "public domain"),
        (0, lambda frame: frame.assign(_count=-1), "negative"),
        (1, lambda frame: frame.assign(age=130), "public domain"),
        (1, lambda frame: frame.assign(person=1), "public domain"),
    ],
)
def test_spoiled_output_is_stopped(table, spoil, words):
    spec = make_spec(method="paper")
    output = of_release(anonymize(people(), spec))
    tables = list(output.tables)
    tables[table] = replace(tables[table], frame=spoil(tables[table].frame))
    with pytest.raises(DiffgenError, match=words):
        check_output(
            spec.name, spec.schema, replace(output, tables=tables), spec.epsilon, spec.delta
        )


def test_steps_must_fit_the_charge_and_their_noise():
    spec = make_spec(method="paper")
    output = of_release(anonymize(people(), spec))
    assert all(
        verdict.passed
        for verdict in check_output(spec.name, spec.schema, output, Fraction(1), spec.delta)
    )
    with pytest.raises(DiffgenError, match="fit the charge"):
        check_output(spec.name, spec.schema, output, Fraction(999, 1000), spec.delta)
    steps = [replace(step, scale=step.scale / 2) for step in output.steps]
    with pytest.raises(DiffgenError, match="wide enough"):
        check_output(spec.name, spec.schema, replace(output, steps=steps), Fraction(1), spec.delta)
