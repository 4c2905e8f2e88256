"""`recover` mends what was changed by hand, or says that it cannot."""

import pytest

from diffgen.errors import DiffgenError
from tests.support import STAGES
from warehouse.ledger.recovery import recover

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _one_release(start_with):
    start_with({})


def test_a_dropped_table_stops_a_release_for_free_and_comes_back(site):
    rows = site.sql("FROM released.people_v1_rows")
    site.sql("DROP TABLE released.people_v1_rows")
    with pytest.raises(DiffgenError, match=r"people_v1_rows was removed.*diffgen recover"):
        site.release()
    assert site.charges() == ["1"]
    assert "Mended: released.people_v1_rows was removed" in site.cli("recover")
    assert site.sql("FROM released.people_rows") == rows
    assert site.release()["version"] == 2
    assert site.problems() == []


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE released.people_v1 SET _count = _count + 1",
        "ALTER TABLE released.people_v1 DROP COLUMN _count",
        "DROP VIEW released.people",
        "DROP SCHEMA released CASCADE",
        "UPDATE audit.ledger SET epsilon_exact = '0.1'",
        "DELETE FROM audit.steps",
        "DROP TABLE audit.tables",
    ],
)
def test_an_edit_is_mended(site, edit):
    site.sql(edit)
    with site.opened() as warehouse:
        assert recover(warehouse).mended
        assert recover(warehouse).mended == []
    assert (site.problems(), site.charges()) == ([], ["1"])


def test_a_charge_that_was_never_published_is_kept(site):
    site.release(stages=STAGES[:3], epsilon=2)
    site.sql("DROP TABLE released.people_v1_cut")
    site.cli("recover")
    assert (site.problems(), site.charges()) == ([], ["1", "2"])


def test_what_the_public_file_lacks_is_not_claimed(site):
    site.release(stages=STAGES[:-1])
    site.sql("DROP TABLE released.people_v2_rows")
    said = site.cli("recover", code=1)
    assert "people_v2_rows was removed" in said
    assert "holds all" not in said
