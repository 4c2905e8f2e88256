"""Everything that a source must pass before a claim on it is charged."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from expectations.own_suite import OwnSuite
from expectations.rounding import refuse_rounded
from expectations.rows import check_size
from expectations.source import CheckedSource, check_source
from warehouse.ledger.charges import DayReading
from warehouse.ledger.claim import Claim
from warehouse.ledger.days import check_days
from warehouse.ledger.doubts import refuse_doubts
from warehouse.releases.column_types import published_types
from warehouse.sources.opening import open_engine
from warehouse.storage.database import Warehouse


@dataclass(frozen=True)
class CheckedClaim:
    """`types` are the SQL types that a release's rows will have."""

    source: CheckedSource
    days: DayReading
    types: Mapping[str, str]


@contextmanager
def check_claim(
    warehouse: Warehouse, claim: Claim, *, exactly: bool = True
) -> Iterator[CheckedClaim]:
    """The snapshot lasts as long as the context.

    Unless `exactly`, faulty rows and `min_rows` are left to the readiness test.
    """
    spec = claim.spec
    types = published_types(warehouse.connection, claim)
    refuse_doubts(warehouse, spec)
    own = OwnSuite.read(spec.expectations) if spec.expectations else None
    with open_engine(warehouse, spec, claim.span, own.names if own else (), claim.places) as engine:
        source = check_source(engine, spec, claim.span, own, exactly=exactly)
        source.verdicts.extend(check_size(source.snapshot) if exactly else ())
        days = check_days(warehouse, claim, source.snapshot)
        refuse_rounded(engine, spec)
        yield CheckedClaim(source, days, types)
