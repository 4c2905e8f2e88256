"""The benchmark of related tables, and its scorers."""

import runpy
import shutil
import sys

import duckdb
import pytest

from benchmarks import related, related_scale
from benchmarks.scorers.tables import compare, shuffled
from tests import downloads
from tests.support import ROOT

EXAMPLE = ROOT / "examples" / "students"


@pytest.fixture
def case(tmp_path, monkeypatch):
    (folder := tmp_path / "related" / "students").mkdir(parents=True)
    downloads.students(tmp_path)
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "argv", ["prepare.py", str(tmp_path)])
    monkeypatch.setenv("DIFFGEN_DATA", str(tmp_path))
    runpy.run_path(str(EXAMPLE / "prepare.py"))
    shutil.copy(EXAMPLE / "spec.yaml", folder)
    return folder


def test_the_source_scores_nothing_and_shuffled_rows_lose_only_their_links(case):
    real, spec = related.read_case("students")
    assert not any(compare(real, real, spec).values())
    unlinked = compare(shuffled(real, spec), real, spec)
    assert (unlinked["broken"], unlinked["sizes"], unlinked["within"]) == (0, 0, 0)
    assert min(unlinked["across"], unlinked["siblings"]) > 0.02
    orphaned = real | {"enrolments": real["enrolments"].assign(id_student="nobody")}
    assert compare(orphaned, real, spec)["broken"]


def test_copies_have_keys_of_their_own_that_join(case):
    rows = related_scale.write_copies(case, 3, case / "copies.duckdb")
    real, _ = related.read_case("students")
    assert rows == 3 * sum(map(len, real.values()))
    with duckdb.connect(case / "copies.duckdb") as copies:
        joined = "students JOIN enrolments USING (id_student) JOIN marks USING (id_enrolment)"
        assert copies.sql(f"SELECT count(*) FROM {joined}").fetchall() == [
            (3 * len(real["marks"]),)
        ]


@pytest.mark.slow
def test_a_case_runs_from_end_to_end(case, hasty_fits, monkeypatch, capsys):
    monkeypatch.setattr(related, "QUESTIONS", 2)
    related.main(["students", "--runs", "1", "--epsilon", "20"])
    said = capsys.readouterr().out
    assert "| students | diffgen | 0 | " in said
    assert "Shuffled" in said
    assert "| students, strong links | " in said
    assert said.count("| students, within marks | ") == 2
    assert "nan" not in said
