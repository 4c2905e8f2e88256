"""Everything that a source must pass before a claim on it is charged."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from diffgen.errors import DataError
from expectations.own_suite import OwnSuite
from expectations.rows import check_size
from expectations.source import CheckedSource, check_source
from warehouse.ledger.charges import DayReading
from warehouse.ledger.claim import Claim
from warehouse.ledger.days import check_days
from warehouse.ledger.doubts import refuse_doubts
from warehouse.releases.column_types import published_types
from warehouse.sources.opening import open_engine
from warehouse.sources.snapshot import Snapshot
from warehouse.storage.database import Warehouse

# Each floating-point family holds every whole number below this.
_WHOLE_UP_TO = {"double": 2**53, "single": 2**24}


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
        # Postgres infers no type from a cell.
        if not spec.in_postgres:
            _refuse_rounded(source.snapshot)
        yield CheckedClaim(source, days, types)


def _refuse_rounded(snapshot: Snapshot) -> None:
    """One blank makes pandas write whole numbers as floats, which would recode the long ones."""
    spec, found = snapshot.spec, snapshot.found
    if (person := spec.unit.person) and (ids := found[person]).family in _WHOLE_UP_TO:
        # A NaN names nobody.
        is_long = f"abs({ids.cell}) >= {_WHOLE_UP_TO[ids.family]} AND NOT isnan({ids.cell})"
        if snapshot.source_rows(is_long):
            raise DataError(
                f"{person!r} holds floating-point numbers that are too long to tell people apart. "
                "Write it as integers or as text."
            )
    for column in spec.columns:
        is_float = found[column.name].family in _WHOLE_UP_TO
        if is_float and not column.scale and not column.matcher.exact_as_floats:
            raise DataError(
                f"{column.name!r} holds floating-point numbers, which cannot tell its longest "
                "categories from their neighbours. Write it as integers or as text."
            )
