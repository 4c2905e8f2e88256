"""A loaded column is refused where one row decided what the others count as, and has a way out."""

import pytest

from diffgen.errors import DataError
from tests.support import COLUMNS

AMOUNT = {"type": "real", "min": 0, "max": 2000, "otherwise": "missing"}
DAYS = {"type": "date", "min": "2025-01-01", "max": "2025-12-31", "otherwise": "missing"}


def release(site, cells, column, **options):
    site.load("x;rich\n" + "".join(f"{cell};no\n" for cell in cells), **options)
    columns = {"rich": COLUMNS["rich"]}
    if column == "person":
        return site.release(
            name="t", source="t", columns=columns, unit={"column": "x", "max_rows": 1}
        )
    return site.release(name="t", source="t", columns={"x": column} | columns)


@pytest.mark.parametrize(
    ("cells", "column", "remedy", "options"),
    [
        (["$1", "$2", "€3"], AMOUNT, "--text x", {"text": ("x",)}),
        (["1.10", "2.5"], {"values": ["1.1", "1.10", "2.5"]}, "--text x", {"text": ("x",)}),
        (["1,000", "2,000,000"], "person", "--text x", {"text": ("x",)}),
    ],
)
def test_a_doubt_is_refused_for_free_and_an_option_settles_it(site, cells, column, remedy, options):
    with pytest.raises(DataError, match=f"depends on the other rows.*{remedy}"):
        release(site, cells, column)
    assert site.charges() == []
    assert release(site, cells, column, **options)["charged"]


@pytest.mark.parametrize(
    ("cells", "column"),
    [
        (["$1,200.50", "$2", "N"], AMOUNT),
        (["1.234,5", "2,5"], AMOUNT),
        (["14/03/2025", "03/04/2025", "?"], DAYS),
        (["02116", "2116", "E11.9"], {"values": ["02116", "2116", "E11.9"]}),
        (["17", "18.0"], "person"),
        (["P-001", "P-002"], "person"),
    ],
)
def test_ordinary_columns_raise_no_doubt(site, cells, column):
    assert release(site, cells, column)["charged"]
