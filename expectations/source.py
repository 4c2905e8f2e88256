"""Before the charge: the source has the spec's columns, domains and rules."""

import re
from dataclasses import dataclass
from difflib import get_close_matches

import pandas as pd

from diffgen.domain.calendar import Span
from diffgen.domain.columns import Column
from diffgen.domain.matching import ZONED, fold
from diffgen.domain.spelling import nearest
from diffgen.errors import DataError, SpecError
from diffgen.spec import Spec
from expectations.own_suite import OwnSuite
from expectations.summaries import validate
from expectations.taxonomies import check_taxonomies
from expectations.verdicts import Checks, Verdict, as_rows, failures, none_of
from warehouse.sources.cell_sql import SourceColumn, readable_families
from warehouse.sources.engine import Engine, find_columns
from warehouse.sources.snapshot import Faults, Snapshot

_RULES = {"drop": "dropped", "missing": "read as missing", "clamp": "clamped"}


@dataclass(frozen=True)
class CheckedSource:
    """`notes` hold true counts, and are for the steward alone."""

    snapshot: Snapshot
    verdicts: list[Verdict]
    notes: list[str]


def check_source(
    engine: Engine, spec: Spec, span: Span | None, own: OwnSuite | None = None
) -> CheckedSource:
    verdicts = check_taxonomies(spec)
    if failed := failures(verdicts):
        raise SpecError(f"The taxonomies of {spec.name} are unsound: {failed}.")
    found, schema_verdicts = _check_schema(engine.columns(), spec, span)
    snapshot = Snapshot(engine, spec, found, span)
    own_verdicts = own.check(snapshot) if own else []
    faults = snapshot.take()
    notes = [
        f"{column.name}: {rows:,} row{'s' * (rows > 1)} outside the domain "
        f"{'were' if rows > 1 else 'was'} {_RULES[column.otherwise]}."
        for column in spec.columns
        if (rows := faults.outside[column.name]) and column.otherwise != "fail"
    ]
    notes += [
        f"`{rule.text}`: {rows:,} row{'s' * (rows > 1)} broke it, and "
        f"{'were' if rows > 1 else 'was'} dropped."
        for rule, rows in faults.broken.items()
        if rows and rule.otherwise == "drop"
    ]
    verdicts += schema_verdicts + _check_values(snapshot, faults) + _check_rules(spec, faults)
    return CheckedSource(snapshot, verdicts + own_verdicts, [*engine.notes, *notes])


def check_size(snapshot: Snapshot) -> list[Verdict]:
    """The message gives neither the rows nor `min_rows`."""
    spec, least = snapshot.spec, snapshot.spec.document.min_rows
    if not least:
        return []
    summaries = pd.DataFrame(
        {"subject": [spec.source], "lacking": [max(0, least - snapshot.size())]}
    )
    verdicts = validate("size", summaries, {"there are `min_rows` rows": none_of("lacking")})
    if failures(verdicts):
        within = f" for {snapshot.span.label}" if snapshot.span else ""
        raise DataError(
            f"{spec.source} holds fewer rows{within} than the spec's `min_rows`. Once the rest are "
            "loaded, a later run can release them.",
            details=f"  It holds {snapshot.size():,}{within}, and `min_rows` is {least:,}.",
            checks=as_rows(verdicts),
        )
    return verdicts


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


def _check_values(snapshot: Snapshot, faults: Faults) -> list[Verdict]:
    spec = snapshot.spec
    strict = {column.name: column for column in spec.columns if column.otherwise == "fail"}
    rows = [{"subject": n, "outside": faults.outside[n] * (n in strict)} for n in spec.column_names]
    checks = {"values lie within the taxonomy or bounds": none_of("outside")}
    details = []
    if spec.unit.person:
        rows.append({"subject": spec.unit.person, "nobody": faults.without_person})
        checks["every row has a person"] = none_of("nobody")
        if faults.without_person:
            details.append(f"  {spec.unit.person}: {faults.without_person:,} rows name nobody.")
    if spec.period and snapshot.span:
        rows.append({"subject": spec.period.column, "undated": faults.without_date})
        checks["every row has a date"] = none_of("undated")
        if faults.without_date:
            details.append(f"  {spec.period.column}: {faults.without_date:,} rows have no date.")
    verdicts = validate("values", pd.DataFrame(rows).fillna(0), checks)
    if failed := failures(verdicts):
        for name in verdicts[0].failing:
            details.append(f"  {name}: {faults.outside[name]:,} rows")
            details += [_stray(strict[name], *stray) for stray in snapshot.strays(name)]
        raise DataError(
            f"{spec.source} failed its checks: {failed}. Mend the data, declare the values, or "
            "set `missing` or `otherwise` on the column.",
            details="\n".join(details),
            checks=as_rows(verdicts),
        )
    return verdicts


def _check_rules(spec: Spec, faults: Faults) -> list[Verdict]:
    strict = {f"`{r.text}`": rows for r, rows in faults.broken.items() if r.otherwise == "fail"}
    if not strict:
        return []
    summaries = pd.DataFrame({"subject": list(strict), "broken": list(strict.values())})
    verdicts = validate("rules", summaries, {"no row breaks a rule": none_of("broken")})
    if failed := failures(verdicts):
        raise DataError(
            f"{spec.source} failed its checks: {failed}. Mend the data or the rule, or write it as "
            "`{check: ..., otherwise: drop}`.",
            details="\n".join(f"  {text}: {strict[text]:,} rows" for text in verdicts[0].failing),
            checks=as_rows(verdicts),
        )
    return verdicts


def _stray(column: Column, value: str | None, rows: int) -> str:
    if not (value and value.strip()):
        hint = "declare it with `missing: []`"
    elif scale := column.scale:
        hint = f"the spec allows {column.kind}s in {scale.describe(0, len(scale.edges) - 1)}"
        if column.kind == "date" and re.fullmatch(ZONED, fold(value)):
            hint += f", and takes the day in {column.timezone} unless `timezone` names another zone"
    else:
        close = get_close_matches(value[:200], column.values, n=3, cutoff=0.3) or column.values[:3]
        hint = f"nearest declared: {', '.join(map(repr, close))}"
    return f"    {'NULL' if value is None else repr(value[:200])} in {rows:,} rows; {hint}"
