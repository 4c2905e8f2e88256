"""The stored format can change: migrations repeat safely, and format 1 keeps its meaning."""

import itertools
import json
import os
import signal
import zlib

import duckdb
import pytest

from diffgen.errors import UsageError
from diffgen.spec.document import ColumnKeys, Document, PeriodKeys
from tests.support import COLUMNS, MONTHLY, Site, exit_code, make_spec
from warehouse.ledger import chain
from warehouse.ledger.requests import request_digest
from warehouse.storage import audit_schema
from warehouse.storage.formats import grids_1, migrations

# One column for each way in which format 1 made a grid.
GRIDS = {
    "few": {"type": "integer", "min": 18, "max": 90},
    "wide": {"type": "integer", "min": -5000, "max": 10**9},
    "real": {"type": "real", "min": -0.25, "max": 12345.6},
    "tiny": {"type": "real", "min": 0, "max": 0.001},
    "widths": {"type": "integer", "min": 3, "max": 100, "bands": {"widths": [20, 5]}},
    "edges": {"type": "real", "min": 0, "max": 1, "bands": {"edges": [0.25, 1]}},
    "days": {"type": "date", "min": "2024-01-15", "max": "2024-06-30"},
    "months": {"type": "date", "min": "2001-01-15", "max": "2024-06-30"},
    "quarters": {"type": "date", "min": "1950-01-15", "max": "2024-06-30"},
    "years": {"type": "date", "min": "1500-01-15", "max": "2024-06-30"},
    "weeks": {"type": "date", "min": "2020-12-20", "max": "2021-02-01", "calendar": ["week"]},
    "nested": {"type": "date", "min": "2020-12-20", "max": "2022-02-01"}
    | {"calendar": ["year", "quarter", "month"]},
    "rich": COLUMNS["rich"],
}


class Watched:
    """A connection that tells `after` the number of each call that it has finished."""

    def __init__(self, connection, after):
        self.connection, self.after, self.numbers = connection, after, itertools.count(1)

    def __getattr__(self, name):
        def call(*arguments):
            result = getattr(self.connection, name)(*arguments)
            self.after(next(self.numbers))
            return result

        return call


def die_migrating(folder, calls):
    with duckdb.connect(Site(folder).path) as connection:
        migrations.migrate(
            Watched(connection, lambda n: n == calls and os.kill(os.getpid(), signal.SIGKILL))
        )


def files_after_each_call(site):
    """A checksum of what is on disk, which is all that a kill leaves, by the call's number."""
    found = {}

    def note(number):
        files = sorted(site.folder.glob(f"{site.path.name}*"))
        found[number] = tuple(zlib.crc32(file.read_bytes()) for file in files)

    with duckdb.connect(site.path) as connection:
        migrations.migrate(Watched(connection, note))
    return found


def state(site):
    with site.opened() as warehouse:
        tables = warehouse.rows("SELECT schema, name, column_names FROM (SHOW ALL TABLES)")
        kept = (t for t in tables if t["schema"] in ("audit", "private") and t["name"] != "secret")
        assert len(warehouse.rows("FROM private.secret")) == 1
        return tables, [
            warehouse.rows(f"FROM {t['schema']}.{t['name']} ORDER BY ALL") for t in kept
        ]


@pytest.mark.parametrize("start", ["format 1", "empty"])
@pytest.mark.slow
def test_kill_9_after_every_statement(tmp_path, start):
    def fresh(name):
        (tmp_path / name).mkdir()
        return Site(tmp_path / name) if start == "empty" else Site.of_format(tmp_path / name, 1)

    site = fresh("whole")
    on_disk, whole = files_after_each_call(site), state(site)
    assert len(on_disk) > 4 * len(migrations.MIGRATIONS)
    # Of the calls that leave the same bytes, one stands for all: the last, deepest in its step.
    distinct = {files: calls for calls, files in on_disk.items()}.values()
    assert len(distinct) > len(migrations.MIGRATIONS)
    for calls in distinct:
        site = fresh(str(calls))
        assert exit_code(die_migrating, site.folder, calls) == -signal.SIGKILL
        assert state(site) == whole, calls


def test_migrations_lead_to_the_published_tables(site):
    for table in audit_schema.AUDIT_TABLES:
        described = site.sql(f"DESCRIBE audit.{table}")
        assert {
            r["column_name"]: r["column_type"] for r in described
        } == audit_schema.audit_columns(table)


def test_a_further_step_keeps_the_chain_and_publishes_by_name(site, monkeypatch):
    site.release()
    added = "ALTER TABLE audit.ledger ADD COLUMN later DOUBLE"
    monkeypatch.setattr(
        migrations, "MIGRATIONS", (*migrations.MIGRATIONS, migrations.Migration(2, "+", added))
    )
    monkeypatch.setitem(
        audit_schema.AUDIT_TABLES, "ledger", f"later DOUBLE, {audit_schema.AUDIT_TABLES['ledger']}"
    )
    site.release()
    assert site.problems() == []
    assert site.public("FROM audit.ledger") == site.sql("FROM audit.ledger")
    monkeypatch.undo()
    with pytest.raises(UsageError, match="later diffgen"):
        site.problems()


def digest_of(**keys):
    return request_digest(make_spec(**keys), "people", None, None, None)


def test_a_later_key_enters_the_digest_only_when_it_is_set():
    """The figure is what format 1 gave, when none of the later keys existed."""
    assert digest_of(period=MONTHLY).startswith("f43551c5a1ba7c26")
    assert {"sql_type", "timezone"} < ColumnKeys.model_fields.keys()
    assert "since" in PeriodKeys.model_fields
    typed = COLUMNS | {"age": COLUMNS["age"] | {"sql_type": "SMALLINT"}}
    changes = [{}, {"columns": typed}, {"period": MONTHLY | {"since": "2024-01-03"}}]
    assert len({digest_of(**{"period": MONTHLY} | change) for change in changes}) == 3


def test_a_new_key_with_a_default_changes_no_digest():
    class Later(Document):
        later_key: str = "none"

    def digest(**keys):
        spec = make_spec()
        object.__setattr__(spec, "document", Later(**dict(spec.document), **keys))
        return request_digest(spec, "people", None, None, None)

    assert digest() == digest_of() != digest(later_key="required")


@pytest.mark.parametrize(
    ("method", "digest"), [("paper", "6d3355e7d6a339f0"), ("adaptive", "f391a7ba28a1be96")]
)
def test_the_grids_of_format_1_are_frozen(method, digest):
    """The digests are of the grids that format 1's own code built."""
    document = json.loads(make_spec(columns=GRIDS, method=method).to_json())
    assert chain.digest(grids_1.grid(document)).startswith(digest)
