"""Everything that a source must pass before a claim on it is charged."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from expectations.source import CheckedSource, check_source
from warehouse.database import Warehouse
from warehouse.days import check_days
from warehouse.encoding import SourceColumn
from warehouse.engines import open_engine
from warehouse.ledger import Claim, DayReading
from warehouse.loading.doubts import refuse_doubts
from warehouse.sources import find_table, has_declared_types


@dataclass(frozen=True)
class CheckedClaim:
    """`types` are the source's columns, if the steward declared their types."""

    source: CheckedSource
    days: DayReading
    types: Mapping[str, SourceColumn] | None


@contextmanager
def check_claim(warehouse: Warehouse, claim: Claim) -> Iterator[CheckedClaim]:
    """The snapshot lasts as long as the context."""
    spec = claim.spec
    refuse_doubts(warehouse, spec)
    with open_engine(warehouse, spec, claim.span) as engine:
        source = check_source(engine, spec, claim.span)
        days = check_days(warehouse, claim, source.snapshot)
        declared = not spec._keys.read and has_declared_types(
            warehouse, find_table(warehouse, spec.source)
        )
        yield CheckedClaim(source, days, source.snapshot.found if declared else None)
