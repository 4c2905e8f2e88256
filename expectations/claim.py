"""Run every check that a source must pass before a claim on it is charged."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

from expectations.own_suite import OwnSuite
from expectations.rows import Leniency, check_size
from expectations.source import CheckedSource, check_source
from expectations.taxonomies import require_sound_taxonomies
from warehouse.ledger.charges import DateInterpretation
from warehouse.ledger.claim import Claim
from warehouse.releases.column_types import published_types
from warehouse.source_checks.ambiguous_columns import (
    refuse_ambiguous_columns,
    refuse_case_duplicates,
)
from warehouse.source_checks.discovered_bounds import (
    refuse_outgrown_dates,
    refuse_recurring_on_discovered_bounds,
    refuse_truncated_sums,
)
from warehouse.source_checks.inferred_types import refuse_inferred_types
from warehouse.source_checks.period_days import check_period_days
from warehouse.source_checks.rounded_numbers import refuse_rounded_numbers
from warehouse.sources.opening import open_engine
from warehouse.sources.request import ReadRequest
from warehouse.storage.database import Warehouse


@dataclass(frozen=True)
class CheckedClaim:
    """A claim's source once it has passed, with what the charge and the release need to know.

    `days` is how its rows were dated, and `types` are the SQL types that a release's rows will
    have.
    """

    source: CheckedSource
    days: DateInterpretation
    types: Mapping[str, str]


@contextmanager
def check_claim(
    warehouse: Warehouse, claim: Claim, *, exactly: bool = True
) -> Iterator[CheckedClaim]:
    """Read and check a claim's source. Its snapshot lasts as long as the context.

    Unless `exactly`, faulty rows and `min_rows` are left to the readiness test.
    """
    spec = claim.spec
    types = published_types(warehouse.connection, claim)
    own = OwnSuite.read(spec.expectations) if spec.expectations else None
    request = ReadRequest.of(spec, claim.span, own.names if own else ())
    leniency = None if exactly else Leniency(spec.lenient_columns, spec.lenient_rules)
    refuse_recurring_on_discovered_bounds(warehouse, request, spec.document.columns)
    with open_engine(warehouse, request, claim.location) as engine:
        refuse_case_duplicates(warehouse, request)
        refuse_inferred_types(warehouse, engine, request)
        refuse_outgrown_dates(warehouse, engine, request, spec.document.columns)
        refuse_truncated_sums(warehouse, engine, request, spec.document.columns)
        refuse_ambiguous_columns(warehouse, request)
        verdicts = require_sound_taxonomies(spec.name, spec.columns)
        source = check_source(engine, request, own, leniency)
        verdicts += source.verdicts
        verdicts += check_size(source.snapshot, spec.document.min_rows) if exactly else []
        days = check_period_days(warehouse, claim.source, source.snapshot)
        refuse_rounded_numbers(engine, request)
        yield CheckedClaim(replace(source, verdicts=verdicts), days, types)
