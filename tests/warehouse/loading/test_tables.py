"""Replacing and appending, whose tables `load` may touch, and the command itself."""

import gzip
import hashlib
import json
import os
import threading
from datetime import date

import pandas as pd
import pytest
from click.testing import CliRunner

from diffgen.errors import UsageError
from flows.cli.load import load as command
from warehouse.loading import Options, load_file, pipeline
from warehouse.storage.database import open_warehouse

FIRST = "n;x;day\n1;2,5;14/03/2024\n"


@pytest.fixture
def warehouse(tmp_path):
    with open_warehouse(tmp_path / "w.duckdb", create=True) as opened:
        yield opened


@pytest.fixture
def load(warehouse, tmp_path):
    def load(content, mode="create", table="Visits", **options):
        path = tmp_path / "file"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        load_file(warehouse, path, table, mode, Options(**options))
        return [tuple(row.values()) for row in warehouse.rows("FROM visits")]

    return load


def test_an_existing_table_needs_a_mode(load, warehouse):
    with pytest.raises(UsageError, match="no table 'Visits' to append to"):
        load(FIRST, "append")
    load(FIRST)
    with pytest.raises(UsageError, match="--replace or --append"):
        load(FIRST, table="main.VISITS")
    assert load("a\n1\n", "replace", table="VISITS") == [(1,)]
    loads = warehouse.rows("SELECT table_name, format FROM private.loads")
    assert loads == [{"table_name": "visits", "format": "csv"}]


@pytest.mark.parametrize("kind", ["TABLE", "VIEW"])
def test_the_stewards_own_table_is_left_alone_even_under_a_name_once_loaded(load, warehouse, kind):
    load("a\n1\n")
    warehouse.connection.execute(f"DROP TABLE visits; CREATE {kind} visits AS SELECT 7 AS a")
    for mode in ("create", "replace", "append"):
        with pytest.raises(UsageError, match="did not make"):
            load("a\n2\n", mode)
    assert warehouse.rows("FROM visits") == [{"a": 7}]


def test_other_schemas_are_out_of_reach(load):
    with pytest.raises(UsageError, match="schema `main`"):
        load(FIRST, "replace", table="audit.ledger")


def test_an_interruption_while_storing_leaves_the_old_table(load, warehouse, monkeypatch):
    def fill_and_stop(*arguments, fill=pipeline.insert_cells, **keywords):
        fill(*arguments, **keywords)
        raise KeyboardInterrupt

    load("a\n1\n")
    monkeypatch.setattr(pipeline, "insert_cells", fill_and_stop)
    with pytest.raises(KeyboardInterrupt):
        load(FIRST, "replace")
    assert warehouse.rows("FROM visits") == [{"a": 1}]


def test_append_reuses_the_styles_and_matches_columns_by_name(load):
    load(FIRST)
    rows = load("DAY\tx\tn\n03/04/2024\t1.234\t2\n", "append")
    assert rows == [(1, 2.5, date(2024, 3, 14)), (2, 1234, date(2024, 4, 3))]


def test_append_reuses_names_codes_and_the_code_page(load):
    load("02116,Wrocław\n".encode("cp1250"), columns=("zip", "town"), encoding="cp1250")
    assert load("1.10,Łódź\n".encode("cp1250"), "append")[1] == ("1.10", "Łódź")


def test_append_widens_a_column_and_types_an_empty_one(load):
    load("a,b\n")
    load("a,b\n1,\n", "append")
    assert load("a,b\n2.5,2024-03-14\n", "append") == [(1, None), (2.5, date(2024, 3, 14))]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("n;x\n2;3,5\n", "lacks 'day'"),
        ("n;x;day;more\n2;3,5;15/03/2024;a\n", "it has more"),
        ("n;x;day\n2;3.5;15/03/2024\n", "'x' has the decimal mark point"),
        ("n;x;day\n2;3,5;03/15/2024\n", "'day' has the date order mdy"),
        ("n;x;day\n2;3,5;45365\n", "'day' has numbers"),
        ("n;x;day\n007;3,5;15/03/2024\n", "'n' .*leading zeros"),
        ("n;x;day\nfemale;3,5;15/03/2024\n", "'n' has the type VARCHAR"),
        (FIRST, "already in"),
        (gzip.compress(FIRST.replace(";", "\t").encode("utf-16")), "already in"),
    ],
    ids=lambda value: value if isinstance(value, str) else "repacked",
)
def test_append_refuses_a_file_that_reads_differently_or_is_the_same(
    load, warehouse, second, message
):
    load(FIRST)
    with pytest.raises(UsageError, match=message):
        load(second, "append")
    assert len(warehouse.rows("FROM visits")) == 1


@pytest.mark.parametrize(
    ("second", "rows"),
    [
        ("?;?;?\n", [("?", "?", "?")]),
        ("?;N;?\n7;1.234,5;15/03/2024\n", [("?", "N", "?"), ("7", "1234.5", "2024-03-15")]),
    ],
)
def test_a_marker_arrives_and_the_table_is_as_one_file_would_have_made_it(load, second, rows):
    load(FIRST)
    assert load("n;x;day\n" + second, "append") == [("1", "2.5", "2024-03-14"), *rows]
    assert load("n;x;day\n8;0,5;03/04/2024\n", "append")[-1] == ("8", "0.5", "2024-04-03")


def test_a_long_number_beside_decimals_keeps_its_digits(load):
    load("x\n0.5\n")
    assert load("x\n9007199254740993\n", "append") == [("0.5",), ("9007199254740993",)]


def test_a_file_that_an_earlier_release_loaded_is_still_known(load, warehouse):
    load("a,b\n1,x\n2.5,\n")
    columns = sorted(hashlib.sha256(cells).digest() for cells in (b"1\x1f2.5\x1f", b"x\x1f\x1f"))
    digest = hashlib.sha256(b"".join(columns)).hexdigest()
    assert warehouse.rows("SELECT file_digest FROM private.loads") == [{"file_digest": digest}]
    with pytest.raises(UsageError, match="already in"):
        load('{"a": 1, "b": "x"}\n{"a": 2.5}\n', "append")


def test_day_numbers_are_not_ignored_for_a_column_of_codes(load):
    load("x\n00000000\n")
    with pytest.raises(UsageError, match="--day-numbers names 'x', which is kept as typed"):
        load("x\n45748\n", "append", day_numbers=("x",))


def test_widening_never_rounds_a_long_number(load):
    load("id\n9007199254740993\n")
    with pytest.raises(UsageError, match="too long"):
        load("id\n0.5\n", "append")


def test_append_to_timestamps_with_offsets(load, warehouse, tmp_path):
    for hour, mode in ((1, "create"), (2, "append")):
        (tmp_path / "f").write_text(f"at\n2024-03-14T0{hour}:00:00Z\n")
        load_file(warehouse, tmp_path / "f", "t", mode)
    assert warehouse.rows('SELECT hour("at") AS h FROM t') == [{"h": 1}, {"h": 2}]


def test_the_command_says_how_it_read_the_file(tmp_path):
    file = tmp_path / "f.csv"
    file.write_bytes("Größe;2,5;45365\n".encode("cp1252"))
    arguments = [str(file), "--table", "t", "--warehouse", str(tmp_path / "new.duckdb")]
    arguments += ["--columns", 'a, "b,c", date']
    said = CliRunner().invoke(command, arguments).stdout
    for fact in ("1 row into t", "cp1252", "semicolon", "decimal comma", "--day-numbers date"):
        assert fact in said
    result = json.loads(CliRunner().invoke(command, [*arguments, "--replace", "--json"]).stdout)
    assert [column["name"] for column in result["columns"]] == ["a", "b,c", "date"]
    assert CliRunner().invoke(command, [*arguments, "--replace", "--append"]).exit_code == 2


def test_a_guessed_code_page_is_shown_and_not_stored(tmp_path):
    file = tmp_path / "f.csv"
    file.write_bytes("mesto;vek\nPlzeň;24\nPřerov;54\n".encode("cp1250"))
    arguments = [str(file), "--table", "t", "--warehouse", str(tmp_path / "w.duckdb"), "--replace"]
    said = CliRunner().invoke(command, arguments).stdout
    assert "reads Plzeò, Pøerov." in said
    assert "--encoding" in said
    with open_warehouse(tmp_path / "w.duckdb") as warehouse:
        assert "Plze" not in str(warehouse.rows("FROM private.loads"))
    assert "guess" not in CliRunner().invoke(command, [*arguments, "--encoding", "cp1250"]).stdout


def test_standard_input(tmp_path):
    arguments = ["-", "--table", "t", "--warehouse", str(tmp_path / "w.duckdb")]
    piped = CliRunner().invoke(command, arguments, input=gzip.compress(FIRST.encode("utf-16")))
    assert "Loaded 1 row" in piped.stdout
    nothing = CliRunner().invoke(command, [*arguments, "--replace"], input=b"")
    assert "The input was not loaded. The file is empty" in str(nothing.exception)
    with open_warehouse(tmp_path / "w.duckdb") as warehouse:
        assert warehouse.rows("FROM t") == [{"n": 1, "x": 2.5, "day": date(2024, 3, 14)}]


def test_a_named_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[FIRST], daemon=True).start()
    arguments = [str(pipe), "--table", "t", "--warehouse", str(tmp_path / "w.duckdb")]
    assert "Loaded 1 row" in CliRunner().invoke(command, arguments).stdout


def test_a_parquet_files_long_integers_are_not_appended_to_floats(site):
    site.load(pd.DataFrame({"x": [1, None]}))
    site.load(pd.DataFrame({"x": [2**53]}), mode="append")
    with pytest.raises(UsageError, match="too long"):
        site.load(pd.DataFrame({"x": [2**53 + 1]}), mode="append")
    assert [row["x"] for row in site.sql("FROM t")] == [1, None, 2**53]
