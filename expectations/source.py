"""Before the charge: the source has the spec's columns, and its rows pass their exact checks."""

from dataclasses import dataclass

import pandas as pd

from diffgen.errors import DataError, SpecError
from diffgen.schema.calendar import Span
from diffgen.spec import Spec
from diffgen.spelling import nearest
from expectations.own_suite import OwnSuite
from expectations.rows import check_rows, notes_on_otherwise
from expectations.summaries import validate
from expectations.taxonomies import check_taxonomies
from expectations.verdicts import Checks, Verdict, as_rows, failures
from warehouse.sources.cell_sql import SourceColumn, readable_families
from warehouse.sources.engine import Engine, find_columns
from warehouse.sources.snapshot import Faults, Snapshot


@dataclass(frozen=True)
class CheckedSource:
    """`faults` and `notes` hold true counts, and are for the steward alone."""

    snapshot: Snapshot
    faults: Faults
    verdicts: list[Verdict]
    notes: list[str]


def check_source(
    engine: Engine,
    spec: Spec,
    span: Span | None,
    own: OwnSuite | None = None,
    *,
    exactly: bool = True,
) -> CheckedSource:
    """Unless `exactly`, a faulty row fails only where the spec says `otherwise: fail`."""
    verdicts = check_taxonomies(spec)
    if failed := failures(verdicts):
        raise SpecError(f"The taxonomies of {spec.name} are unsound: {failed}.")
    found, schema_verdicts = _check_schema(engine.columns(), spec, span)
    snapshot = Snapshot(engine, spec, found, span)
    own_verdicts = own.check(snapshot) if own else []
    faults = snapshot.take()
    verdicts += schema_verdicts + check_rows(snapshot, faults, exactly=exactly) + own_verdicts
    notes = [*engine.notes, *notes_on_otherwise(snapshot, faults)]
    return CheckedSource(snapshot, faults, verdicts, notes)


def _check_schema(
    columns: list[SourceColumn], spec: Spec, span: Span | None
) -> tuple[dict[str, SourceColumn], list[Verdict]]:
    needs: list[tuple[str, str]] = [(column.name, column.kind) for column in spec.columns]
    needs += [(spec.unit.person, "category")] if spec.unit.person else []
    needs += [(spec.period.column, "date")] if spec.period and span else []
    found = find_columns(columns, [name for name, _ in needs])
    summaries = pd.DataFrame(
        {
            "subject": [name for name, _ in needs],
            "found": [name if name in found else None for name, _ in needs],
            "reading": [f"{k} from {found[n].family}" if n in found else None for n, k in needs],
        }
    )
    readings = [f"{kind} from {family}" for _, kind in needs for family in readable_families(kind)]
    checks: Checks = {
        "the source has every column": ("ExpectColumnValuesToNotBeNull", {"column": "found"}),
        "column types fit the spec": (
            "ExpectColumnValuesToBeInSet",
            {"column": "reading", "value_set": sorted(set(readings))},
        ),
    }
    verdicts = validate("schema", summaries, checks)
    if failed := failures(verdicts):
        known = [column.name for column in columns]
        details = [
            f"  {name}: no such column.{nearest(name, known)}" for name in verdicts[0].failing
        ]
        details += [
            f"  {name}: its type is {found[name].type_name}." for name in verdicts[1].failing
        ]
        raise DataError(
            f"{spec.source} failed its checks: {failed}.",
            details="\n".join(details),
            checks=as_rows(verdicts),
        )
    return found, verdicts
