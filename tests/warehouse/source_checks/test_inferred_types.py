"""Of two tables whose inferred types differ by one row, the one that misfits is refused."""

from contextlib import nullcontext

import pandas as pd
import pytest

from diffgen.errors import DataError
from flows import steward
from tests.support import COLUMNS

DAYS = {"type": "date", "min": "2025-01-01", "max": "2025-12-31"}


@pytest.mark.parametrize(
    ("cells", "column", "fits_typed"),
    [
        (["yes", "no"], {"values": ["no", "yes"]}, False),
        (["yes", "no"], {"values": ["false", "true"]}, True),
        (["14/03/2025", "15/03/2025"], DAYS, True),
    ],
)
def test_one_of_the_two_tables_is_refused(site, cells, column, fits_typed):
    def release(name, *more):
        file = site.folder / f"{name}.csv"
        file.write_text("x,n\n" + "".join(f"{cell},1\n" for cell in [*cells * 20, *more]))
        site.sql(f"CREATE TABLE {name} AS SELECT x, 'no' AS rich FROM '{file}'")
        steward.set_budget(name, 1, warehouse=site.path)
        columns = {"x": column | {"otherwise": "missing"}, "rich": COLUMNS["rich"]}
        return site.release(name=name, source=name, columns=columns)

    fitting, other = ([], ["refused"]) if fits_typed else (["refused"], [])
    assert release("a", *fitting)["charged"]
    with pytest.raises(DataError, match="one row may have decided that type"):
        release("b", *other)


@pytest.mark.parametrize(
    "times",
    [("15/01/2025", "14/03/2025"), ("2025-01-15 09:30:00 CET", "2025-01-15 09:00:00 UTC")],
)
def test_one_person_with_most_of_the_rows_cannot_change_the_others_order(site, times):
    days = [f"{who},{day}" for who in range(20) for day in times]
    file = site.folder / "t.csv"
    file.write_text("\n".join(["who,at", *days, *["99,unknown"] * 100]))
    site.sql(f"CREATE TABLE t AS SELECT *, 'no' AS rich FROM '{file}'")
    steward.set_budget("t", 1, warehouse=site.path)
    columns = {"who": {"type": "key"}, "rich": COLUMNS["rich"]}
    with pytest.raises(DataError, match="one row may have decided that type"):
        site.release(
            name="t",
            source="t",
            unit={"column": "who"},
            order_by="at",
            columns=columns,
            method="adaptive",
        )


@pytest.mark.parametrize(
    ("time", "is_refused"),
    [
        *((time, True) for time in ("9:05:00+10", "00:30:00 CET", "24:00:00")),
        *((time, False) for time in ("9:05:00", "00:30:00+01:00", "00:30:00 Mars")),
    ],
)
def test_one_time_whose_day_would_move_once_it_is_typed_is_refused(site, time, is_refused):
    """The table also has a column named as an alias in the check might be."""
    cells = ["2025-03-14 12:00:00"] * 20 + [f"2025-03-14 {time}"]
    site.sql(f"CREATE TABLE t AS SELECT unnest({cells}) AS x, 'no' AS rich, 1 AS v")
    steward.set_budget("t", 1, warehouse=site.path)
    refusal = pytest.raises(DataError, match="one row may have decided that type")
    with refusal if is_refused else nullcontext():
        site.release(name="t", source="t", columns={"x": DAYS, "rich": COLUMNS["rich"]})


def test_a_parquet_column_that_took_anothers_name_is_refused(site):
    site.load(pd.DataFrame([{"Rich": "no"}, {"rich": "yes"}]))
    with pytest.raises(DataError, match="but for case"):
        site.release(name="t", source="t", columns={"rich": COLUMNS["rich"] | {"missing": []}})
