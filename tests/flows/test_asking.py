"""`flows.ask`, `flows.estimate` and the command, on files that releases wrote."""

import json
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pytest
from click.testing import CliRunner

import diffgen
import flows
from diffgen.errors import UsageError
from flows import steward
from flows.cli.ask import rounded
from flows.cli.main import cli
from tests.replicated import PublicFile, resampled, stays
from tests.support import MONTHLY, ROOT, Site, make_spec, people
from warehouse.asking.in_memory import ask_release

MEAN = "SELECT avg(age) AS x FROM people_rows"


@pytest.fixture(scope="module")
def public(tmp_path_factory):
    rows = stays()
    file = PublicFile(tmp_path_factory.mktemp("asking") / "w.public.duckdb")
    return file.add("t", rows, resampled(rows)).path


def command(public, *words, **how):
    result = CliRunner().invoke(cli, ["ask", *words, "--warehouse", str(public)], **how)
    assert result.exit_code == 0, result.exception
    return result


def test_ask_estimate_and_plain_sql_agree_without_the_warehouse(site):
    site.release(replicates=4)
    site.path.write_text("This is no longer a database.")
    (plain,) = site.public(f"""SELECT any_value(margin_factor) * sqrt(avg((r - x) ** 2)) AS margin
        FROM (SELECT avg(age) AS r FROM released.people_replicates GROUP BY _replicate),
        ({MEAN.replace("people", "released.people")}), audit.releases""")
    asked = flows.ask(MEAN, warehouse=site.path).iloc[0]
    assert asked.x_margin == pytest.approx(plain["margin"], rel=0.5)
    assert asked.x_margin >= plain["margin"] * (1 - 1e-9)
    for name in ("people", "released.People_v1_rows"):
        found = flows.estimate(lambda rows: rows.age.mean(), name, warehouse=site.public_file)
        assert found == pytest.approx((asked.x, plain["margin"]))


def test_periods_are_asked_together_as_each_is_alone(site):
    for month in ("2024-01", "2024-02"):
        site.release(on=month, period=MONTHLY, replicates=3)
    query = "SELECT _period, count(*) AS n FROM people_periods_rows GROUP BY 1 ORDER BY 1"
    together = flows.ask(query, warehouse=site.path)
    for version, row in enumerate(together.itertuples(), 1):
        alone = flows.ask(f"SELECT count(*) AS n FROM people_v{version}_rows", warehouse=site.path)
        assert row.n == alone.n[0]
        assert alone.n_margin[0] * (1 - 1e-9) <= row.n_margin < np.inf
    assert len(together) == 2


def test_versions_that_give_no_margins_say_why(site):
    site.release(replicates=0)
    site.release(approval="required")
    site.release()
    steward.withdraw("people", version=3, by="officer", warehouse=site.path)
    for version, said in ((1, "v1 has no replicates"), (2, "awaiting approval"), (3, "withdrawn")):
        with pytest.raises(UsageError, match=said):
            flows.ask(MEAN.replace("_rows", f"_v{version}_rows"), warehouse=site.path)
        with pytest.raises(UsageError, match=said):
            flows.estimate(len, f"people_v{version}_rows", warehouse=site.path)


@pytest.mark.parametrize("version", [1, 2])
def test_a_file_of_an_earlier_format_has_no_replicates(tmp_path, version):
    site = Site.of_format(tmp_path, version)
    name = site.public("FROM audit.releases WHERE kind = 'release' AND spec NOT NULL")[0]["name"]
    with pytest.raises(UsageError, match="has no replicates"):
        flows.ask(f'SELECT count(*) FROM "{name}_rows"', warehouse=site.path)


def test_a_release_in_memory_is_asked_as_a_stored_one():
    release = diffgen.anonymize(people(), make_spec(method="paper", replicates=3))
    found = ask_release(release, "SELECT sum(age) AS x FROM released.people_rows").frame.iloc[0]
    expected = release.estimate(lambda rows: rows.age.sum())
    assert found.x == expected.value
    assert expected.margin * (1 - 1e-9) <= found.x_margin < np.inf


def test_the_table_is_rounded_and_marks_what_noise_drowns(public):
    query = "SELECT ward, count(*) n, avg(age) m FROM t_rows GROUP BY 1 ORDER BY n DESC"
    result = command(public, "-", input=query)
    lines = [line.split() for line in result.stdout.splitlines()]
    assert lines[0] == ["ward", "n", "n_margin", "m", "m_margin"]
    assert lines[2] == ["A", "1,200", "±120", "48.0", "±2.1"]
    assert (lines[-2][0], lines[-1]) == ("NULL", ["rare", "~3", "±6", "40", "±inf"])
    assert "noise drowns" in result.stderr
    assert "spare" in result.stderr


@pytest.mark.parametrize(
    ("value", "margin", "shown"),
    [
        (123456, 1234.0, ("123,500", "1,300")),
        (3, 120.0, ("3", "120")),
        (7, 0.5, ("7", "1")),
        (Decimal("0.12345"), 0.0100, ("0.123", "0.010")),
        (-0.0001, 0.5, ("0.00", "0.50")),
        (2.0, 0.0, ("2", "0")),
        (float("nan"), float("inf"), ("nan", "inf")),
        (10**30, 1e29, (f"{10**30:,}", f"{10**29:,}")),
    ],
)
def test_rounding(value, margin, shown):
    assert rounded(value, margin) == shown


def test_odd_values_stay_what_they_are(public):
    query = """SELECT chr(27) || '[31m[b]é' AS "a\tb", NULL AS nothing, 'nan'::DOUBLE AS nan,
        DATE 'infinity' AS never, TIMESTAMPTZ '2024-01-01 00:00+00' AS instant, 1.50 AS price,
        0.1234567890123456789012 AS long, 10::HUGEINT ** 0 AS one, [1, NULL] AS list,
        min(day) AS day, max(age) AS oldest, sum(age) AS total FROM t_rows"""

    def refuse(word):
        raise AssertionError(word)

    said = json.loads(command(public, query, "--json").stdout, parse_constant=refuse)
    (row,) = said["rows"]
    assert row.pop("instant").startswith("202")
    assert row.pop("total_margin") > 0
    assert row == {
        **{"a\tb": "\x1b[31m[b]é", "nothing": None, "nan": "NaN", "never": "infinity"},
        **{"price": 1.5, "long": "0.1234567890123456789012", "one": 1, "list": [1, None]},
        **{"day": "2024-01-01", "oldest": 99, "oldest_margin": "Infinity"},
        "total": int(stays().age.sum()),
    }
    assert said["margins"] == {"oldest": "oldest_margin", "total": "total_margin"}
    printed = command(public, query, color=True).stdout
    assert "[31m[b]é" in printed
    assert not {"\x1b", "\t"} & set(printed)


def test_a_new_interpreter_loads_nothing_slow_and_shows_no_traceback(public):
    program = """if True:
        import sys, flows
        from flows.cli.main import main
        flows.ask("SELECT avg(age) FROM t_rows", warehouse=sys.argv[-1])
        print({"prefect", "great_expectations", "numba"} & set(sys.modules))
        main()"""
    words = [sys.executable, "-c", program, "ask", "SELECT agee FROM t_rows", "--warehouse", public]
    result = subprocess.run(words, cwd=ROOT, text=True, capture_output=True, check=False)
    assert (result.returncode, result.stdout) == (2, "set()\n")
    assert result.stderr.startswith("Error: The query failed.")
    assert "Traceback" not in result.stderr
