"""Delimited text as people save it: the same table as the clean file, or a refusal that helps."""

import codecs
import re
from datetime import date

import pytest

from diffgen.errors import UsageError
from warehouse.loading import Options, cell_store, load_file, type_evidence
from warehouse.storage.database import open_warehouse

CLEAN = "id,name,amount,day\n1,Zoë Müller,1234.5,2024-03-14\n2,Café,-20.25,2024-12-01\n"
SEMICOLONS = CLEAN.replace(",", ";")
HEADER, *LINES = CLEAN.splitlines(keepends=True)
BODY = "".join(LINES)
TABLE = [
    {"id": 1, "name": "Zoë Müller", "amount": 1234.5, "day": date(2024, 3, 14)},
    {"id": 2, "name": "Café", "amount": -20.25, "day": date(2024, 12, 1)},
]
MANY = "a,b,c\n" + "".join(f"{i},x,2\n" for i in range(3000))


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    with open_warehouse(tmp_path_factory.mktemp("text") / "w.duckdb", create=True) as opened:
        yield opened


@pytest.fixture
def load(warehouse, tmp_path):
    def load(content, **options):
        path = tmp_path / "file.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        reading = load_file(warehouse, path, "t", "replace", Options(**options))
        return warehouse.rows("FROM t"), reading

    return load


SAME = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "space after comma": CLEAN.replace(",", ", "),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "cp1252": CLEAN.encode("cp1252"),
    "utf-16-le": codecs.BOM_UTF16_LE + CLEAN.encode("utf-16-le"),
    "utf-16-be": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "utf-16-le unmarked": CLEAN.encode("utf-16-le"),
    "utf-16-be unmarked": CLEAN.encode("utf-16-be"),
    "utf-32-le": codecs.BOM_UTF32_LE + CLEAN.encode("utf-32-le"),
    "utf-32-be": codecs.BOM_UTF32_BE + CLEAN.encode("utf-32-be"),
    "separate accents": CLEAN.replace("é", "e\u0301"),
    "no-break space": CLEAN.replace(" ", "\u00a0"),
    "nul padding": CLEAN.replace("Café", "Café\0"),
    "sep line": "sep=;\n" + SEMICOLONS,
    "separator ends every line": CLEAN.replace("\n", ",\n"),
    "separator ends the header": HEADER.replace("\n", ",\n") + BODY,
    "separator ends the rows": HEADER + BODY.replace("\n", ",\n"),
}
SET_ASIDE = {
    "title": ("Visits in 2024\n" + CLEAN, "line 1, above"),
    "padded title": ("Visits,,,\n,,,\n" + CLEAN, "lines 1 to 2, above"),
    "title with a comma": ("Visits, by day\n\n" + SEMICOLONS, "lines 1 to 2, above"),
    "export details": ("Made:,2024-01-01\nBy:,Ann\n" + CLEAN, "lines 1 to 2, above"),
    "comments": ("# made by a, b and c\n" + CLEAN, "line 1, above"),
    "blank rows": (HEADER + "\n" + LINES[0] + "  \n,,,\n" + LINES[1], "3 blank lines"),
    "footer": (CLEAN + "Source: the registry\n", "line 4, a footer"),
    "row count": (CLEAN + "(2 rows)\n", "line 4, a footer"),
    "padded footer": (CLEAN + ",,,\nMade by Ann,,,\n", "line 5, a footer"),
    "total": (CLEAN + "Total,,1214.25,\n", "line 4, a footer"),
    "joined files": (HEADER + LINES[0] + "\ufeff" + HEADER + LINES[1], "1 repeat of the header"),
}


@pytest.mark.parametrize("kind", SAME)
def test_same_table_as_the_clean_file(load, kind):
    rows, reading = load(SAME[kind])
    assert rows == TABLE
    assert [column.type for column in reading.columns] == ["BIGINT", "VARCHAR", "DOUBLE", "DATE"]


@pytest.mark.parametrize("kind", SET_ASIDE)
def test_what_is_set_aside_is_said(load, kind):
    content, note = SET_ASIDE[kind]
    rows, reading = load(content)
    assert rows == TABLE
    assert note in " ".join(reading.notes)


REFUSED = {
    "extra cell in the last row": (MANY + "1,secret,2,3\n", "Line 3002 has 4 cells"),
    "extra empty cell": (MANY + "1,secret,x,\n" + MANY[6:], "Line 3002 has 4 cells"),
    "short row deep down": (MANY + "1,secret\n" + MANY[6:], "Line 3002 has 2 cells"),
    "last row cut short": (MANY + "300", "Line 3002 has 1 cell"),
    "prose among the rows": (MANY + "a secret note\n" + MANY[6:], "Line 3002 has 1 cell"),
    "unclosed quote": (MANY + '1,"secret,2\n' + MANY[6:], "Line 3002 has a quote"),
    "two stray quotes": (MANY + '1,"secret,2\n2,x,2\n3,y",2\n', "quote on line 3002"),
    "line after a cell of two lines": ('a,b\n1,"x\ny"\n2,secret,3\n4,z\n', "Line 4 has 3"),
    "padded footer": (MANY + "secret remark,,\n", "--drop-line 3002"),
    "total without a label": (MANY + ",,6000\n", "--drop-line 3002"),
    "total with words": (MANY + "Total,secret,6000\n", "--drop-line 3002"),
    "units row": (HEADER + ",,secret,\n" + BODY, "--drop-line 2"),
    "no header": (BODY, "--columns"),
    "no header and no numbers": ("secret,low\nother,high\nsecret,mid\n", "--columns"),
    "one column with commas": ("name\nsecret, J\nLee, A\n", "--separator none"),
    "two separators": ("a,b;c\nx,y;z\n", "--separator"),
    "spaces": ("a b c\n1 2 3\n", "--separator 'space'"),
    "cyrillic": ("a,b\n1,Привет мир\n".encode("cp1251"), "Line 2 .* --encoding"),
    "polish": ("a,b\n1,Wrocław\n".encode("cp1250"), "Line 2 .* --encoding"),
    "mac": ("a,b\n1,Besançon\n".encode("mac_roman"), "Line 2 .* --encoding"),
    "japanese": ("a,b\n1,東京都\n".encode("shift_jis"), "Line 2 .* with --encoding, or save"),
    "unmarked utf-32": (CLEAN.encode("utf-32-le"), "name its --encoding"),
    "mostly padding": (b"name\r\n" + b"m\xb2\0\0\0\0\0\0\0\r\n" * 50, "name its --encoding"),
    "a mark that lies": (codecs.BOM_UTF8 + "é,b\n1,2\n".encode("cp1252"), "Line 1 is not utf-8"),
    "two encodings": ((MANY + "1,é,2\n").encode() + b"1,\xe9,2\n", "Line 3003 is not UTF-8"),
    "half a character": (CLEAN.encode("utf-16")[:-1], "Line 3 is not utf-16"),
    "empty": ("\n\n", "empty"),
    "binary": (bytes(range(256)) * 4, "not CSV"),
    "web page": ("<!DOCTYPE html><table>", "web page"),
    "too many columns": (",".join(f"c{i}" for i in range(2001)), "2,000 columns"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_refusal_names_the_place_holds_no_value_and_keeps_the_old_table(load, warehouse, kind):
    content, message = REFUSED[kind]
    load(CLEAN)
    with pytest.raises(UsageError, match=message) as refusal:
        load(content)
    assert "secret" not in str(refusal.value).lower()
    assert warehouse.rows("FROM t") == TABLE


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (BODY, {"columns": ("id", "name", "amount", "day")}),
        (CLEAN, {"columns": ("id", "name", "amount", "day")}),
        ("a,b,c,d\n" + BODY, {"columns": ("id", "name", "amount", "day"), "skip": 1}),
        ('odd,"title,of,four\n' + CLEAN, {"skip": 1}),
        (HEADER + ",,kg,\n" + BODY + '3,"x,1,\n', {"drop_lines": (2, 5)}),
        (CLEAN.replace(",", "~"), {"separator": "~"}),
        (CLEAN.replace("Café", "'Café'"), {"quote": "single"}),
        (CLEAN.encode("mac_roman"), {"encoding": "mac_roman"}),
        (CLEAN.encode("utf-16"), {"encoding": "cp1250"}),
        (CLEAN.replace(",", "\x01"), {"separator": "\x01"}),
    ],
)
def test_an_option_settles_it(load, content, options):
    assert load(content, **options)[0] == TABLE


def test_a_doubtful_line_can_be_kept(load):
    rows, _ = load(CLEAN + "Total,,5,\n", keep_lines=(4,))
    assert rows[-1]["id"] == "Total"


def test_sparse_rows_at_either_end_are_rows(load):
    rows, reading = load("Ann,,\nBob,1,2\nCy,,\n", columns=("a", "b", "c"))
    assert [row["a"] for row in rows] == ["Ann", "Bob", "Cy"]
    assert reading.notes == []


def test_a_subtotal_among_the_rows_is_pointed_out(load):
    _, reading = load("region,n\nnorth,1\nSubtotal,1\nsouth,2\n")
    assert "line 3 as a row" in reading.notes[0]


def test_the_wrong_number_of_names_is_refused(load):
    with pytest.raises(UsageError, match="names 2 columns, but line 1 has 4"):
        load(BODY, columns=("a", "b"))


def test_a_name_may_be_one_of_its_own_values(load):
    assert load("id,Other\n1,Other\n")[0] == [{"id": 1, "Other": "Other"}]


def test_years_as_names_need_confirming(load):
    with pytest.raises(UsageError, match="--skip 0"):
        load("region,2023\nnorth,1\n")
    assert load("region,2023\nnorth,1\n", skip=0)[0] == [{"region": "north", "2023": 1}]


def test_awkward_names_and_values_stay_text(load):
    value = "x'); DROP TABLE t; --"
    rows, _ = load(f'capital-gain,order,"a""b",Größe,\n1,{value},"two\r\n""lines""",a\0b,5\n')
    names = ["capital-gain", "order", 'a"b', "Größe", "column_5"]
    assert rows == [dict(zip(names, [1, value, 'two\r\n"lines"', "a\0b", 5], strict=True))]


def test_a_repeated_name_gets_a_number(load):
    rows, reading = load("score,sex,Score,score_2,score\n1,f,2,3,4\n")
    assert rows == [{"score": 1, "sex": "f", "Score_3": 2, "score_2": 3, "score_4": 4}]
    assert reading.notes[0] == "Column 3 repeats the name 'Score', and is called Score_3."


def test_a_row_renames_no_column(load):
    rows = "k,column_3,,\n1,2,,5\n"
    assert load(rows, skip=0)[0][0].items() <= load(rows + "1,2,7,5\n", skip=0)[0][0].items()


def test_a_doubt_is_seen_below_many_words(load, monkeypatch):
    monkeypatch.setattr(type_evidence, "SURELY_TEXT", 7)
    monkeypatch.setattr(cell_store, "BATCH_ROWS", 4)
    content = "k;x\n" + "".join(f"1;{cell}\n" for cell in [*"abcdefghijklmnop", "1.000"])
    assert load(content, decimal="comma")[1].columns[1].doubt == "--decimal"


def test_every_column_that_needs_an_option_is_named_at_once(load):
    with pytest.raises(UsageError, match=r"(?s)'x', line 3.*'y', line 3.*'day', line 2"):
        load("id;x;y;day\n1;428887,27;2,14;03/04/2024\n2;429068.51;2.15;\n")


def test_no_code_page_is_suggested_for_cyrillic(load):
    with pytest.raises(UsageError, match="--encoding") as refusal:
        load("город;возраст\nПлющ;31\n".encode("cp1251"))
    assert not re.search("cyrillic|1251|koi", str(refusal.value) + refusal.value.details)


def test_a_header_alone_is_an_empty_table(load):
    rows, reading = load(HEADER)
    assert rows == []
    assert [column.name for column in reading.columns] == ["id", "name", "amount", "day"]


def test_a_long_cell_is_kept_whole(load):
    text = 'ü"' * 400_000
    assert load('a,b\n1,"' + text.replace('"', '""') + '"\n')[0] == [{"a": 1, "b": text}]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_an_accent_far_down_decides_the_encoding(load, encoding):
    rows, reading = load((MANY + "1,é,2\n").encode(encoding))
    assert (rows[-1]["b"], reading.encoding) == ("é", encoding)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("cell", ["Karabük", "Ø", "•", "€€€", "ACME™", "ÉÉ", "é charset=cp1252"])
def test_a_short_or_odd_file_keeps_its_text(load, cell, encoding):
    rows, reading = load(f"name\n{cell}\n".encode(encoding))
    assert (rows, reading.encoding) == ([{"name": cell}], encoding)
