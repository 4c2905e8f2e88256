"""The benchmark of people and weights, on made-up publishers' files."""

import pytest

from benchmarks import people
from benchmarks.cases.building import build
from benchmarks.cases.recipes import RECIPES
from benchmarks.scorers import questions
from tests.downloads import download


def test_a_target_is_judged_on_the_mean_and_from_both_sides():
    def met(*shares):
        runs = [{"count": 0.04, "sum": 0.08, "Over 64, %": share} for share in shares]
        return [line[-1] for line in people.lines("weighted", {"Over 64, %": 15}, runs)]

    assert met(13, 17) == ["Yes", "**No**", "Yes"]
    assert met(13.9)[-1] == met(16.1)[-1] == "**No**"
    stays = people.TARGETS["diabetes"]["Stays"]
    assert stays.is_met(1019, 1000)
    assert not stays.is_met(979, 1000)


@pytest.mark.slow
@pytest.mark.usefixtures("hasty_fits")
@pytest.mark.parametrize("name", people.TARGETS)
def test_each_case_runs_from_end_to_end(name, tmp_path, monkeypatch, capsys):
    for file in ("diabetic_data.csv.gz", "national2018.csv", "national2019.csv"):
        download(file, tmp_path)
    build(name, RECIPES[name], tmp_path, tmp_path / "cases" / name)
    monkeypatch.setenv("DIFFGEN_DATA", str(tmp_path))
    monkeypatch.setattr(questions, "TRIES_PER_KIND", 20)
    people.main([name, "--runs", "1"])
    said = capsys.readouterr().out
    assert [line.split(" | ")[1] for line in said.splitlines()[2:]] == list(people.TARGETS[name])
    assert "nan" not in said
