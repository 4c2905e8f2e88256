"""Specs and hierarchies in the encodings, and with the separators, that people save them in."""

import pytest

from diffgen.errors import SpecError
from diffgen.spec.hierarchy_file import read_hierarchy
from diffgen.spec.text_file import read_text


@pytest.fixture
def saved(tmp_path):
    def saved(raw):
        (tmp_path / "file").write_bytes(raw)
        return tmp_path / "file"

    return saved


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "",
        "é",
        "Karabük\n",
        "a,b\r\n•,Ø\r\n",
        "JOSÉ;McÉ\r\n" * 9,
        "€€€€;£5;*\n",
        "# coding: cp1252\nname: Zoë\n",
        "a: b\n" * 50_000 + "c: é\n",
    ],
    ids=lambda text: repr(text[:12]),
)
def test_short_or_odd_text_is_read_as_written(saved, text, encoding):
    assert read_text(saved(text.encode(encoding))) == text


@pytest.mark.parametrize("raw", [b"a\0b", b"a: \x81\n", "a: b\n".encode("utf-16")[:-1]])
def test_what_is_not_text_is_refused(saved, raw):
    with pytest.raises(SpecError, match="Save it as UTF-8"):
        read_text(saved(raw))


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("", []),
        ("a b\nc\n", [("a b",), ("c",)]),
        ("a|G|H|*\nb|*\nc|K|*\n", [("H", "G", "a"), ("b",), ("K", "c")]),
        ("Lee, A;G;*\nRoy, B;*\n", [("G", "Lee, A"), ("Roy, B",)]),
        ('a,"G;H",*\nb,"G;H",*\n', [("G;H", "a"), ("G;H", "b")]),
        ("sep=,\na;b,G\nc;d,H\n", [("G", "a;b"), ("H", "c;d")]),
        ("sep=;;\r\na;G\r\nb;H\r\n", [("G", "a"), ("H", "b")]),
        ('"sep=,"\na,G\nb,H\n', [("G", "a"), ("H", "b")]),
    ],
)
def test_a_hierarchy_finds_its_separator(saved, text, paths):
    assert read_hierarchy(saved(text.encode()), "x") == paths


def test_a_sep_line_counts_in_line_numbers(saved):
    with pytest.raises(SpecError, match="line 2 and line 3"):
        read_hierarchy(saved(b"sep=;\na;G\na;H\n"), "x")
