"""An error in mid-stream of a snapshot's codes quotes no cell, and a full disk shows as one."""

import duckdb
import pytest

from diffgen.errors import DataError
from warehouse.sources.coded_rows import CodedRows
from warehouse.sources.duckdb_engine import DuckDBEngine
from warehouse.sources.engine import redacted_errors


def store_codes_until(failure):
    engine = DuckDBEngine(duckdb.connect(config={"threads": 1}), "t")
    code = f"CASE WHEN range = 3000000 THEN {failure} ELSE 1 END"
    engine.materialize("t", f"SELECT {code} AS c0 FROM range(4000000)", only_to_store=True)
    with redacted_errors(engine, "t"):
        engine.store_codes(CodedRows("t", ("c0",), ()), of_people=False)


def test_a_late_error_is_redacted():
    with pytest.raises(DataError, match="raised an error as it was read") as refusal:
        store_codes_until("CAST('secret' || range AS INTEGER)")
    assert "secret" in refusal.value.details
    assert "secret" not in str(refusal.value)


def test_a_full_disk_is_not_blamed_on_the_source():
    with pytest.raises(OSError, match="No space left"):
        store_codes_until("error('No space left on device')")
