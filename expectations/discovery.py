"""Everything that a source must pass before a discovery on it is charged."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import pandas as pd

from diffgen.errors import DataError, UsageError
from diffgen.spec import Spec
from diffgen.spec.partial import Partial
from expectations.summaries import validate
from expectations.verdicts import Verdict, as_rows, failures, none_of
from warehouse.drafting.brief import Brief, make_brief, refuse_to_assume_rows
from warehouse.ledger.budgets import read_budgets
from warehouse.ledger.charges import DayReading
from warehouse.ledger.claim import Claim
from warehouse.ledger.doubts import kept_as_text, refuse_doubts_before_domains
from warehouse.sources.catalog import base_tables, find_table, load_records, types_are_public
from warehouse.sources.engine import find_columns, reading
from warehouse.sources.opening import list_columns, open_engine
from warehouse.sources.profiler import SqlProfiler
from warehouse.storage.database import Warehouse

_LIST = "List the columns to discover in a partial spec for --from, as in `columns: [age, ward]`."


@dataclass(frozen=True)
class CheckedDiscovery:
    brief: Brief
    profiler: SqlProfiler
    verdicts: list[Verdict]
    days: DayReading = field(default_factory=DayReading)


@contextmanager
def check_discovery(
    warehouse: Warehouse, claim: Claim, partial: Partial
) -> Iterator[CheckedDiscovery]:
    """The tallies last as long as the context."""
    spec, brief = claim.spec, _brief(warehouse, claim, partial)
    names, person = [wish.name for wish in brief.wishes], spec.unit.person
    refuse_doubts_before_domains(warehouse, spec, names)
    with open_engine(warehouse, spec, None, names, claim.places) as engine:
        profiler, columns = SqlProfiler(engine), engine.columns()
        who = find_columns(columns, [person])[person] if person else None
        found = find_columns(columns, names)
        for name in [name for name, column in found.items() if column.family == "other"]:
            raise DataError(f"The type of {name!r} is not text, a number or a date. {_LIST}")
        with reading(engine, spec.source):
            nobody = profiler.take(found, brief.wishes, who)
        if not (brief.declared or partial.open_names):
            _refuse_row_as_header(spec, profiler)
        yield CheckedDiscovery(brief, profiler, _check_people(spec.source, person, nobody))


def _brief(warehouse: Warehouse, claim: Claim, partial: Partial) -> Brief:
    spec, columns = claim.spec, list_columns(warehouse, claim.spec)
    if not partial.open_names:
        _refuse_json_keys(warehouse, spec)
    if "unit" not in partial.keys and not read_budgets(warehouse.connection)[claim.source].charges:
        refuse_to_assume_rows(columns)
    brief = make_brief(
        partial,
        columns,
        kept_as_text(warehouse, spec),
        is_declared=types_are_public(warehouse, spec),
    )
    if not brief.wishes:
        raise UsageError(
            f"{spec.source} has no column to discover: each is stated, declared or left out. "
            "`diffgen init` drafts the declared ones."
        )
    if not spec.delta and all(wish.kind == "category" for wish in brief.wishes):
        raise UsageError("Only a δ can find categories. Add `--delta 1e-7`, or list the values.")
    return brief


def _refuse_json_keys(warehouse: Warehouse, spec: Spec) -> None:
    """Unless the steward lists the columns, all their names are published. Some may be data."""
    tables = [] if spec.read else base_tables(warehouse, find_table(warehouse, spec.source))
    loads = [load for table in tables for load in load_records(warehouse, table.comment)]
    if any("json" in load["format"] for load in loads):
        raise UsageError(
            f"{spec.source} came from JSON, where one row can add a column, and a discovery "
            f"publishes the columns' names. {_LIST}"
        )


def _refuse_row_as_header(spec: Spec, profiler: SqlProfiler) -> None:
    if sum(profiler.holds(name, name) for name in profiler.tallies) > 1:
        raise DataError(
            f"The column names of {spec.source} are also among its values, so they may be "
            "someone's row. If its file has no header, load it again with --columns. Or else: "
            + _LIST
        )


def _check_people(source: str, person: str | None, nobody: int) -> list[Verdict]:
    if person is None:
        return []
    summaries = pd.DataFrame({"subject": [person], "nobody": [nobody]})
    verdicts = validate("values", summaries, {"every row has a person": none_of("nobody")})
    if failed := failures(verdicts):
        raise DataError(
            f"{source} failed its checks: {failed}. Mend those rows, or leave them out in a view.",
            details=f"  {person}: {nobody:,} rows name nobody.",
            checks=as_rows(verdicts),
        )
    return verdicts
