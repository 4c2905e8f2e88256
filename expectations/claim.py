"""Run every check that a source must pass before a claim on it is charged."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace

from diffgen.spec import Spec
from expectations.own_suite import OwnSuite
from expectations.rows import Leniency, check_size
from expectations.source import CheckedSource, check_source
from expectations.taxonomies import require_sound_taxonomies
from expectations.verdicts import Verdict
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
from warehouse.source_checks.respelled_ids import refuse_respelled_ids
from warehouse.source_checks.rounded_numbers import refuse_rounded_numbers
from warehouse.sources.coded_rows import KEYS
from warehouse.sources.engine import Engine
from warehouse.sources.opening import open_engines
from warehouse.sources.request import ReadRequest
from warehouse.storage.database import Warehouse


@dataclass(frozen=True)
class CheckedClaim:
    """A claim's `sources` once they have passed, with what the charge and the release need to know.

    There is one for each table, the root's first. `days` is how its rows were dated, and `types`
    has for each table the SQL types that a release's rows will have.
    """

    sources: Sequence[CheckedSource]
    verdicts: list[Verdict]
    days: DateInterpretation
    types: Sequence[Mapping[str, str]]

    @property
    def root(self) -> CheckedSource:
        return self.sources[0]

    @property
    def notes(self) -> list[str]:
        return [note for source in self.sources for note in source.notes]


@contextmanager
def check_claim(
    warehouse: Warehouse, claim: Claim, *, exactly: bool = True
) -> Iterator[CheckedClaim]:
    """Read and check a claim's sources. Their snapshots last as long as the context.

    Unless `exactly`, faulty rows and `min_rows` are left to the readiness test.
    """
    spec, specs = claim.spec, claim.spec.table_specs
    types = [published_types(warehouse.connection, claim, own) for own in specs]
    suite = OwnSuite.read(spec.expectations) if spec.expectations else None
    requests = [ReadRequest.of(spec, claim.span, suite.names if suite else ())]
    requests += [ReadRequest.of(own) for own in specs[1:]]
    for own, request in zip(specs, requests, strict=True):
        refuse_recurring_on_discovered_bounds(warehouse, request, own.document.columns)
    locations = [source.location for source in claim.sources]
    with open_engines(warehouse, requests, locations) as engines:
        sources, verdicts = list[CheckedSource](), list[Verdict]()
        with engines[0].one_moment() if spec.has_tables else nullcontext():
            for own, engine, request in zip(specs, engines, requests, strict=True):
                parent = sources[spec.schema.parent_of(own.position)] if own.position else None
                _refuse_misreadings(warehouse, engine, request, own, parent)
                found = require_sound_taxonomies(spec.name, own.columns)
                leniency = None if exactly else Leniency(own.lenient_columns, own.lenient_rules)
                sources.append(
                    check_source(engine, request, None if parent else suite, leniency, parent)
                )
                verdicts += _of_table(own, [*found, *sources[-1].verdicts])
        root = sources[0].snapshot
        verdicts += check_size(root, spec.document.min_rows) if exactly else []
        days = check_period_days(warehouse, claim.source, root)
        for engine, request in zip(engines, requests, strict=True):
            refuse_rounded_numbers(engine, request)
        yield CheckedClaim(sources, verdicts, days, types)


def _refuse_misreadings(
    warehouse: Warehouse,
    engine: Engine,
    request: ReadRequest,
    spec: Spec,
    parent: CheckedSource | None,
) -> None:
    parent_keys = parent.snapshot.request.temporary(KEYS) if parent else None
    refuse_case_duplicates(warehouse, request)
    refuse_inferred_types(warehouse, engine, request, parent_keys)
    refuse_respelled_ids(warehouse, engine, request, parent_keys)
    refuse_outgrown_dates(warehouse, engine, request, spec.document.columns)
    refuse_truncated_sums(warehouse, engine, request, spec.document.columns)
    refuse_ambiguous_columns(warehouse, request)


def _of_table(spec: Spec, verdicts: list[Verdict]) -> list[Verdict]:
    """In a tree, each verdict says which table it is of."""
    if not spec.domain.relatives:
        return verdicts
    return [replace(own, check=f"{spec.table.name}: {own.check}") for own in verdicts]
