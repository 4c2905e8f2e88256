"""The command that builds the benchmarks' cases, on made-up publishers' files."""

import shutil

import pandas as pd
import pytest
import yaml

from benchmarks import common, publishers
from benchmarks.cases.__main__ import main
from benchmarks.cases.recipes import RECIPES
from benchmarks.reading import read_rows
from diffgen import Spec
from diffgen.privacy.frame import FrameCounter
from tests import downloads
from tests.downloads import download

BANK_HEADER = ";".join(downloads.bank()) + "\n"


def build(folder, into, *names):
    return main([str(folder), *names, "--into", str(into)])


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder, into = tmp_path_factory.mktemp("downloads"), tmp_path_factory.mktemp("data") / "cases"
    for name in downloads.FILES.keys() - {"bank.zip"}:
        download(name, folder / "deep" / name[:3])
    assert build(folder, into) == 0
    return into


def parts(case):
    names = [case.name] if RECIPES[case.name].whole else ["train", "test"]
    return [read_rows(case / f"{name}.csv.gz") for name in names]


def read_yaml(file):
    return yaml.load(file.read_text("utf-8"), yaml.BaseLoader)


def columns(case):
    return read_yaml(case / "spec.yaml")["columns"]


def lines(*frames):
    return sorted(pd.concat(frames).to_csv(index=False).splitlines())


@pytest.mark.parametrize("name", RECIPES)
def test_every_row_fits_its_spec(cases, name):
    spec = Spec.from_file(cases / name / "spec.yaml")
    for rows in parts(cases / name):
        assert set(rows) == set(spec.source_columns)
        assert len(FrameCounter.of(rows, spec.by_row().schema).codes) == len(rows) > 0


def test_adult_keeps_its_split_and_loses_the_rows_with_a_gap(cases):
    shipped = downloads.adult(), downloads.adult(downloads.ROWS // 2, seed=1)
    for built, rows in zip(parts(cases / "adult"), shipped, strict=True):
        assert len(built) < len(rows)
        assert lines(built) == lines(rows[(rows != "?").all(axis=1)])
    example = columns(downloads.ADULT_SPEC.parent)
    assert columns(cases / "adult")["workclass"] == {"taxonomy": example["workclass"]["taxonomy"]}


@pytest.mark.parametrize("name", ["bank", "nursery"])
def test_a_third_of_the_rows_is_held_out(cases, name):
    (train, test), rows = parts(cases / name), getattr(downloads, name)()
    assert lines(train, test) == lines(rows)
    assert len(test) == len(rows) // 3


def test_no_patient_is_on_both_sides(cases):
    train, test = (set(rows.patient_nbr) for rows in parts(cases / "diabetes"))
    assert train.isdisjoint(test)
    assert len(test) == downloads.diabetes().patient_nbr.nunique() // 3
    assert Spec.from_file(cases / "diabetes" / "spec.yaml").unit.person == "patient_nbr"


def test_stays_has_the_whole_file_with_its_order(cases):
    (rows,) = parts(cases / "stays")
    assert list(rows.encounter_id.astype(int)) == list(downloads.diabetes().encounter_id)


def test_only_those_who_own_or_rent_are_in_acs(cases):
    acs, nist = (set(pd.concat(parts(cases / name)).OWN_RENT) for name in ("acs", "nist"))
    assert (acs, nist) == ({"1", "2"}, {"0", "1", "2"})


def test_the_census_rules_suit_their_spec():
    keys = read_yaml(common.SPECS / "nist.yaml") | read_yaml(common.SPECS / "nist-rules.yaml")
    assert len(Spec.from_dict(keys).to_dict()["rules"]) == 8


def test_a_built_case_is_refused_once_the_committed_spec_changes(cases, tmp_path, monkeypatch):
    monkeypatch.delenv("DIFFGEN_DATA", raising=False)
    monkeypatch.setattr(common, "BUILT_CASES", cases)
    for name, recipe in RECIPES.items():
        assert (common.whole_case if recipe.whole else common.case)(name) == cases / name
    edited = (common.SPECS / "bank.yaml").read_text("utf-8").replace("max: 100}", "max: 99}")
    (tmp_path / "bank.yaml").write_text(edited, "utf-8")
    monkeypatch.setattr(common, "SPECS", tmp_path)
    with pytest.raises(SystemExit, match="built with another spec"):
        common.case("bank")


def test_a_missing_file_is_named_and_the_rest_come_out_the_same(cases, tmp_path, capsys):
    download("bank.zip", tmp_path)
    download("adult.data", tmp_path)
    (tmp_path / "adult.zip").write_text("<html>")
    assert build(tmp_path, tmp_path / "cases") == 1
    said = capsys.readouterr().err
    for words in ("adult.test", "adult.zip is damaged", publishers.ADULT, publishers.NURSERY):
        assert words in said
    assert [path.name for path in (tmp_path / "cases").iterdir()] == ["bank"]
    for file in common.CASE_FILES:
        assert (tmp_path / "cases/bank" / file).read_bytes() == (cases / "bank" / file).read_bytes()


@pytest.mark.parametrize(
    ("case", "content", "fault"),
    [
        ("nursery", "", "is not a table"),
        ("nursery", "a,b\n", "does not have 9 columns"),
        ("bank", "age;y\n30;no\n", "has no column job"),
        ("bank", BANK_HEADER + "30;retired", "cut short"),
        ("bank", BANK_HEADER, "has no rows"),
    ],
)
def test_a_wrong_file_is_refused(tmp_path, capsys, case, content, fault):
    (tmp_path / RECIPES[case].file).write_text(content)
    assert build(tmp_path, tmp_path / "cases", case) == 1
    assert fault in capsys.readouterr().err
    assert not (tmp_path / "cases").exists()


def test_where_the_benchmarks_look(cases, monkeypatch):
    monkeypatch.delenv("DIFFGEN_DATA", raising=False)
    with pytest.raises(SystemExit, match=r"work/cases/none.*python -m benchmarks\.cases"):
        common.case("none")
    results_of_built = common.results_folder()
    monkeypatch.setenv("DIFFGEN_DATA", str(cases.parent))
    assert common.case("bank") == cases.resolve() / "bank"
    assert common.results_folder() != results_of_built


def test_a_whole_case_may_lie_under_related(cases, tmp_path, monkeypatch):
    monkeypatch.setenv("DIFFGEN_DATA", str(tmp_path))
    with pytest.raises(SystemExit, match="cases/stays"):
        common.whole_case("stays")
    shutil.copytree(cases / "stays", tmp_path / "related" / "stays")
    assert common.whole_case("stays") == tmp_path.resolve() / "related" / "stays"
