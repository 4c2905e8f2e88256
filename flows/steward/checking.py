"""Check a source against its spec, and write those checks out for Great Expectations."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from diffgen.errors import DataError, UsageError
from diffgen.methods.readiness import FALSE_STOP, TEST_SHARE, ReadinessTest
from diffgen.privacy.budget import Cost, release_budget
from expectations.claim import check_claim
from expectations.data_docs import write_data_docs
from expectations.implied import implied_suite
from expectations.own_suite import OwnSuite
from expectations.verdicts import Verdict
from flows.run.arguments import AnyPath, AnySpec, as_spec
from flows.run.callbacks import show_progress
from flows.run.cron import check_schedule
from flows.run.jobs.release import release_job, with_public_tables
from flows.run.messages import cost_of_run
from flows.run.periods import choose_span
from flows.run.readiness import ReadinessInput, prepare_readiness_test
from flows.run.warehouse_access import hold_warehouse
from warehouse.ledger.bindings import check_bindings
from warehouse.sources.columns import find_columns
from warehouse.sources.opening import open_engine
from warehouse.sources.request import ReadRequest
from warehouse.storage.files import explaining_write_errors


@dataclass(frozen=True)
class Passed:
    """What `check` found in a source that passed. It is for the steward alone.

    `rows` is the true count of the source, or of its `period`. `notes` may hold other true values.
    """

    verdicts: list[Verdict]
    notes: list[str]
    period: str | None
    rows: int


def check(spec: AnySpec, *, period: str | None = None, warehouse: AnyPath = None) -> Passed:
    """Run all the checks that a release runs before its charge. A `DataError` says what failed.

    It is exact, so it also fails on a faulty row that a recurring release would leave out.
    """
    spec = as_spec(spec)
    check_schedule(spec.name, spec.schedule)
    with hold_warehouse(warehouse) as held, show_progress(f"Checking {spec.source}"):
        claim = release_job(spec).claim(held, None, period, datetime.now(UTC))
        check_bindings(held, claim)
        with (
            _noting_what_a_release_would_do(spec.is_recurring),
            check_claim(held, claim) as checked,
        ):
            verdicts, notes = checked.verdicts, checked.notes
            rows = checked.root.snapshot.size()
            readiness = prepare_readiness_test(held, claim, checked.sources)
    if readiness and (readiness.requirements.has_floor or readiness.requirements.min_rows):
        notes += _chance_of_a_stop(release_budget(spec), readiness)
    elif not rows:
        empty = claim.span.label if claim.span else spec.source
        notes.append(f"{empty} holds no rows, so a release of it would be charged for pure noise.")
    if spec.delta:
        notes.append(
            f"A release would spend {cost_of_run(spec)}, so it would not be pure "
            "ε. `diffgen plan` says whether the budget has that δ, and what it buys."
        )
    if not spec.document.reviewed:
        notes.append("The spec is an unreviewed draft.")
    return Passed(verdicts, notes, claim.span.label if claim.span else None, rows)


@contextmanager
def _noting_what_a_release_would_do(is_recurring: bool) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        if is_recurring and any(c["suite"] in ("values", "rules", "keys") for c in error.checks):
            error.details += (
                "\n  A release leaves such rows out, and stops only for many, or where the spec "
                "says `otherwise: fail`."
            )
        raise


def _chance_of_a_stop(budget: Cost, readiness: ReadinessInput) -> list[str]:
    test = ReadinessTest(budget * TEST_SHARE)
    chance = 1 - test.chance_of_passing(test.score(readiness.counts, readiness.requirements, 0))
    if chance <= FALSE_STOP:
        return []
    return [
        f"The readiness test would stop a first try with a chance of {chance:.2%}, as there are "
        "few rows for this ε and `min_rows`. With `min_rows: 0` no run is stopped for its size."
    ]


def write_suite(spec: AnySpec, file: str | Path, *, warehouse: AnyPath = None) -> list[str]:
    """Write the suite that a spec implies, and return what that cannot check. No row is read.

    A suite is of one table. So that of `orders` goes beside `suite.json`, as `suite_orders.json`.
    """
    spec, file = as_spec(spec), Path(file)
    if file.suffix.lower() != ".json":
        raise UsageError(f"{file.name} must end in .json.")
    written = [file.with_stem(file.stem + own.prefix).resolve() for own in spec.table_specs]
    if spec.expectations in written:
        raise UsageError(f"{file.name} is the spec's own `expectations`. Name another file.")
    notes = []
    with hold_warehouse(warehouse) as held:
        for own in with_public_tables(held, spec)[0].table_specs:
            request, path = ReadRequest.of(own), file.with_stem(file.stem + own.prefix)
            with open_engine(held, request) as engine:
                implied = implied_suite(
                    spec.name + own.prefix,
                    request,
                    find_columns(engine.columns(), request.checked_columns),
                )
            with explaining_write_errors(path):
                path.write_text(json.dumps(implied.suite.to_json_dict(), indent=2) + "\n")
            notes += [f"That of {own.table.name} is {path}."] * bool(own.position) + implied.gaps
    return notes


def write_docs(
    spec: AnySpec, folder: str | Path, *, period: str | None = None, warehouse: AnyPath = None
) -> Path:
    """Write Data Docs, whether the source passes or not, and return their first page.

    Those of a child table, such as `orders`, are in a folder inside, such as `_orders`.
    """
    spec = as_spec(spec)
    span = choose_span(spec.name, spec.period, period, datetime.now(UTC))
    pages = []
    with hold_warehouse(warehouse) as held, show_progress("Writing Data Docs"):
        for table in with_public_tables(held, spec)[0].table_specs:
            own = OwnSuite.read(table.expectations) if table.expectations else None
            request = ReadRequest.of(table, span, own.names if own else ())
            with open_engine(held, request) as engine:
                name, inside = spec.name + table.prefix, Path(folder, table.prefix)
                pages.append(write_data_docs(engine, name, request, own, inside))
    return pages[0]
