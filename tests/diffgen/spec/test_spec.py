import json
from fractions import Fraction

import jsonschema
import pytest
import yaml

from diffgen import Spec
from diffgen.errors import SpecError
from diffgen.schema.axes import Axis
from diffgen.schema.group_names import labels
from diffgen.spec.document import json_schema
from tests.support import ROOT, document, make_spec

HEAD = "name: t\nsource: t\nepsilon: 1\nunit: row\nlabel: y\ncolumns:\n  y: {values: [a, b]}\n"


@pytest.fixture
def read(tmp_path):
    def read(text, hierarchy=None):
        if hierarchy is not None:
            raw = hierarchy if isinstance(hierarchy, bytes) else hierarchy.encode()
            (tmp_path / "h.csv").write_bytes(raw)
        (tmp_path / "spec.yaml").write_text(text)
        return Spec.from_file(tmp_path / "spec.yaml")

    return read


@pytest.fixture
def tree(read):
    return lambda text: read(HEAD + "  x: {taxonomy: h.csv}", text).columns[1].taxonomy


def outline(node):
    return (
        {node.label: [outline(child) for child in node.children]} if node.children else node.label
    )


def test_scalars_stay_as_typed(read):
    spec = read(HEAD + "  x: {values: [no, yes, NO, 02116, 1.10, null]}")
    assert spec.columns[1].values == ("no", "yes", "NO", "02116", "1.10", "null")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (HEAD + "  x: {type: integer}", r"line 8, columns.x: .*min: 0, max: 120"),
        (HEAD + "  x: {type: real, min: 5, max: 1}", r"line 8, columns.x: `min` 5 is above"),
        (HEAD + "  x: {type: date, min: 1, max: 2}", "such as 2024-12-31"),
        (HEAD + "  x: {type: real, min: 0, max: inf}", "must lie within"),
        (HEAD + "  y: {values: [c]}", "line 8: the key `y` is repeated from line 7"),
        (HEAD.replace("label: y", "label: yy"), r"line 5, label: .*Did you mean `y`"),
        (
            HEAD.replace("epsilon", "epsilom"),
            r"line 3, epsilom: unknown key. Did you mean `epsilon`",
        ),
        (HEAD + "  x: {values: [a], mising: []}", "Did you mean `missing`"),
        (HEAD.replace("unit: row\n", ""), "unit: this key is required"),
        (HEAD.replace("unit: row", "unit: {column: y, max_rows: 2}"), "identifies people"),
        (HEAD + "seed: 1", "unknown key"),
        (HEAD + "score: max", "only `method: paper`"),
        (HEAD + "  x: {values: [a, a]}", "listed twice"),
        (HEAD + "  x: {values: [a], otherwise: clamp}", "needs a number"),
        (HEAD + "  _count: {values: [a]}", "would collide"),
        (HEAD + "  Y: {values: [a]}", "only by case"),
        (HEAD.replace("name: t", "name: t_rows"), "would collide"),
        (HEAD.replace("name: t", "name: t_V2"), "would collide"),
        (HEAD + "keep: [[y, z]]", "'z' is not in `columns`"),
        (HEAD + "schedule: often", "not a cron line"),
        (HEAD + "period: {column: d, every: month}", "dates_never_change: true"),
        (HEAD + "period: {column: d, every: day, timezone: Mars}", "unknown time zone"),
        (HEAD + "  x: {taxonomy: absent.csv}", "Cannot read"),
        (HEAD + "  x: [unclosed", "not valid YAML"),
        ("- a list", "must be a mapping"),
    ],
)
def test_a_bad_spec_is_refused_by_key_and_line(read, text, words):
    with pytest.raises(SpecError, match=words):
        read(text)


@pytest.mark.parametrize("epsilon", ["0", "-1", "nan", "inf", "1e999999999", "one", ""])
def test_a_bad_epsilon(epsilon):
    with pytest.raises(SpecError, match="positive number"):
        make_spec(epsilon=epsilon)


def test_epsilon_is_exact():
    assert make_spec(epsilon=0.1).epsilon * 10 == Fraction(1)


@pytest.mark.parametrize(
    "text",
    [
        HEAD + "#" * 2_000_000,
        HEAD + "".join(f"  c{i}: {{values: [a]}}\n" for i in range(200)),
        HEAD + f"  x: {{values: {list(range(10_001))}}}",
        HEAD + "  x: {taxonomy: " + "{a: " * 17 + "[b]" + "}" * 18,
        HEAD + "  x: {taxonomy: " + "[" * 100_000,
        HEAD + "  x: {taxonomy: &a [*a]}",
        "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(30)),
        HEAD + "  x: {type: integer, min: 0, max: 1000000, bands: 1}",
    ],
    ids=["bytes", "columns", "values", "depth", "nesting", "loop", "aliases", "bands"],
)
def test_past_a_limit(read, text):
    with pytest.raises(SpecError, match="limit"):
        read(text)


def test_ragged_and_padded_lines(tree):
    found = tree("a1;a;A;*\nx,y;*;*;*\nz;*\nb1;b;B;*\nb2;b;B;*\n")
    assert outline(found.root) == {"Any": ["a1", "x,y", "z", {"B": ["b1", "b2"]}]}


def test_a_group_named_like_its_value(tree):
    found = tree("Other;Other;*\nMisc;Other;*\nc;*\n")
    assert outline(found.root) == {"Any": [{"Other (all)": ["Other", "Misc"]}, "c"]}


def test_one_leaf_under_two_parents(tree):
    with pytest.raises(SpecError, match="line 1 and line 3"):
        tree("a;G;*\nb;G;*\na;H;*\n")


CLEAN = "é;G;*\nb;G;*\nc;H;*\nd;H;*\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace(";", ","),
        CLEAN.replace(";", "\t"),
        CLEAN.replace(";", " ; "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "level0;level1;level2\n" + CLEAN,
        "Job,Kind of job,Everything\n" + CLEAN.replace(";", ","),
        "Our jobs;;\n;;\nx;group;all\n" + CLEAN + ";;\n",
        "sep=;\n" + CLEAN,
        "x;group\n" + CLEAN.replace(";*", ""),
        CLEAN.encode("cp1252"),
        CLEAN.encode("utf-16"),
    ],
)
def test_a_hierarchy_as_people_save_it(tree, saved):
    assert tree(saved) == tree(CLEAN)


def test_an_arx_hierarchy_of_numbers(tree):
    """ARX starts its bands at 1 and names them from 0, so a name says nothing of its values."""

    def band(age, width):
        low = (age - 1) // width * width
        return f"{low}-{low + width - 1}"

    ages = range(1, 101)
    found = tree("".join(f"{n};{band(n, 5)};{band(n, 10)};{band(n, 20)};*\n" for n in ages))
    assert list(found.values) == list(map(str, ages))
    assert len(found.root.children) == 5
    assert outline(found.root.children[0].children[0]) == {
        "0-9": [{"0-4": ["1", "2", "3", "4", "5"]}, {"5-9": ["6", "7", "8", "9", "10"]}]
    }


@pytest.mark.parametrize(
    ("saved", "below_root"),
    [
        (">9K;*\n<=9K;*", [">9K", "<=9K"]),
        (
            "Isle(A-B-etc);Far off;*\nC&D;Far off;*\nE;*\n\n",
            [{"Far off": ["Isle(A-B-etc)", "C&D"]}, "E"],
        ),
        (
            "1st-4th;Low;School;*\nBA;High;Later;*\n5th-6th;Low;School;*\nMA;High;Later;*\n",
            [{"School": ["1st-4th", "5th-6th"]}, {"Later": ["BA", "MA"]}],
        ),
    ],
    ids=["flat", "punctuation", "groups apart"],
)
def test_arx_hierarchies_of_words(tree, saved, below_root):
    assert outline(tree(saved).root) == {"Any": below_root}


def built(**keys):
    return make_spec(columns={"x": keys, "rich": {"values": ["a"]}}).columns[0]


def test_prefixes():
    column = built(values=["02116", "02139", "02458", "10001"], prefixes=[1, 3])
    assert outline(column.taxonomy.root) == {
        "Any": [{"0*": [{"021*": ["02116", "02139"]}, "02458"]}, "10001"]
    }


def test_calendar_levels():
    column = built(type="date", min="2023-11-15", max="2024-02-29", calendar=["year", "month"])
    assert outline(column.taxonomy.root) == {
        "Any": [{"2023": ["2023-11", "2023-12"]}, {"2024": ["2024-01", "2024-02"]}]
    }


def test_bands():
    nested = built(type="integer", min=0, max=40, bands={"widths": [20, 10]})
    assert outline(nested.taxonomy.root) == {
        "Any": [{"[0, 20)": ["[0, 10)", "[10, 20)"]}, {"[20, 40]": ["[20, 30)", "[30, 40]"]}]
    }
    assert built(type="real", min=0, max=2, bands={"edges": [0.5]}).values == (
        "[0, 0.5)",
        "[0.5, 2]",
    )


def test_a_value_named_any_keeps_its_own_label():
    column = built(values=["Any", "b", "c", "b or c"], missing=[])
    assert labels(column, Axis(0, (0, 1, 1, 2, 3))) == ["Any", "b or c′", "b or c", None]


def test_the_root_and_a_group_give_way_to_values_of_their_name():
    found = built(taxonomy={"Any": ["Any", "Any (all)"], "b": ["b", "c"]}).taxonomy
    groups = [{"Any (all)′′": ["Any", "Any (all)"]}, {"b (all)": ["b", "c"]}]
    assert outline(found.root) == {"Any (all)′": groups}


def test_the_resolved_spec_rebuilds_the_domain_and_holds_no_path(read, tmp_path):
    spec = read(HEAD + "  x: {taxonomy: h.csv}\nread: {parquet: secret}", CLEAN + "z;*\nG;G;*\n")
    assert Spec.from_dict(json.loads(spec.to_json())).columns == spec.columns
    assert "h.csv" not in spec.to_json()
    assert "secret" not in spec.to_json()


def test_the_json_schema():
    schema = json_schema()
    assert json.loads((ROOT / "docs" / "spec.schema.json").read_text()) == schema
    jsonschema.validate(document(schedule="0 6 * * *", keep=["age", ["age", "job"]]), schema)
    example = yaml.safe_load((ROOT / "examples" / "adult" / "spec.yaml").read_text())
    jsonschema.validate(example, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document(epsilom=1), schema)
