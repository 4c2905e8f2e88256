"""Reading in blocks, and judging values by their shape, change nothing but the time."""

import random

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from diffgen.errors import UsageError
from warehouse.loading import Options, decoding, delimited, load_file, type_evidence
from warehouse.storage.database import open_warehouse

ROWS = [f"{i},{'xyz'[i % 3]},{i % 7}.5" for i in range(700)]
ODD_LINES = [
    *("", "  ", ",,", '"","",""', " ,\t,\xa0", "a,b,c", "\ufeffa, b ,c", '"a","b","c"', "a,x,1"),
    *(",x,", "1,x", "1,x,2,3", "1,x,2,", "Total,,5", " SUBTOTAL ,x,5", "Source: us", "\ufeff1,x,2"),
    *('1,"x,y",2', '1,"x""y",2', '1, "x,y",2', '1,"x" ,2', '1,"x"y,2', '1,x"y,2', '1,"x,2'),
    *('1,"x\ny",2', '1,"x\r\ny",2', '1,"x,2\n2,y",3', "1,x\r2,y,3", "1,x,2\r3,y,4", "1,'x,y',2"),
    *("1,x\\,y,2", '1,"x\\"y",2', "1, e\u0301\xa0,2", "1,x\0,2", "1,x\u2028y\x85z,2", "1,NA,null"),
]


def outcome(warehouse, path, options):
    try:
        reading = load_file(warehouse, path, "t", "replace", options)
    except UsageError as error:
        return str(error), error.details
    return (
        reading,
        warehouse.rows("FROM t"),
        warehouse.rows("SELECT file_digest FROM private.loads"),
    )


@pytest.mark.parametrize(
    ("end", "options"),
    [("\n", {}), ("\r\n", {"drop_lines": (400,)}), ("\r", {"quote": "backslash"})],
)
def test_blocks_read_as_lines_do(tmp_path, monkeypatch, end, options):
    monkeypatch.setattr(decoding, "FIRST_PIECE", 600)
    monkeypatch.setattr(decoding, "PIECE", 600)
    split, rng, path, blocks = delimited.plain_rows, random.Random(end), tmp_path / "f", []

    def counted(*arguments):
        blocks.append(split(*arguments))
        return blocks[-1]

    with open_warehouse(tmp_path / "w.duckdb", create=True) as warehouse:
        for odd in ODD_LINES:
            place = rng.choice([rng.randrange(300, 700), rng.randrange(300, 700), 700])
            path.write_bytes(end.join(["a,b,c", *ROWS[:place], odd, *ROWS[place:]]).encode())
            found = []
            for way in (counted, lambda *_: None):
                monkeypatch.setattr(delimited, "plain_rows", way)
                found.append(outcome(warehouse, path, Options(**options)))
            assert found[0] == found[1], odd
    assert sum(map(bool, blocks)) > len(ODD_LINES)


FIGURES = st.one_of(
    st.from_regex(r"[-+($]?[0-9]{1,20}([.,][0-9]{1,18})?[-)€]?", fullmatch=True),
    st.from_regex(r"[0-9]{1,3}([., ][0-9]{3}){1,3}([.,][0-9]{1,2})?(e[0-9]{1,3})?", fullmatch=True),
    st.from_regex(
        r"[0-2]02[34]-[01][0-3]-[0-3][019]( [0-2][04]:[056]0:[06]0(\+0[01]:00)?)?", fullmatch=True
    ),
    st.sampled_from(["?", "0", "00", "0.0", "14.03.2024", "1.2.3", "\ufdd01.5", "\uff11\uff12"]),
)


@settings(max_examples=150)
@given(st.lists(FIGURES, min_size=1, max_size=5, unique=True))
def test_shapes_tell_what_values_do(values):
    by_shape = type_evidence.gather_evidence([pa.array(values)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(type_evidence, "_examples", lambda cells: ((v, 1) for v in cells.to_pylist()))
        assert type_evidence.gather_evidence([pa.array(values)]) == by_shape
