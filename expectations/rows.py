"""Before the charge: whether the source's rows fit the spec, and what to say of those that do not.

An exact check stops at one faulty row. A run of a recurring spec checks exactly only where the spec
says `otherwise: fail`. It leaves other faulty rows out, and the readiness test counts them.
"""

import re
from collections.abc import Sequence
from difflib import get_close_matches

import pandas as pd

from diffgen.errors import DataError
from diffgen.schema.columns import Column
from diffgen.schema.matching import ZONED, fold
from diffgen.schema.rules.conditions import Rule
from expectations.summaries import validate
from expectations.verdicts import Verdict, as_rows, failures, none_of
from warehouse.sources.snapshot import Faults, Snapshot

_FATES = {"drop": "dropped", "missing": "read as missing", "clamp": "clamped"}


def check_rows(snapshot: Snapshot, faults: Faults, *, exactly: bool) -> list[Verdict]:
    """Which checks are made follows from the spec alone, as their verdicts reach Prefect."""
    spec = snapshot.spec
    columns = [column for column in spec.columns if column.otherwise == "fail"]
    rules = [rule for rule in faults.broken if rule.otherwise == "fail"]
    if not exactly:
        lenient = {column.name for column in spec.lenient_columns}
        columns = [column for column in columns if column.name not in lenient]
        rules = [rule for rule in rules if rule not in spec.lenient_rules]
    values = _check_values(snapshot, faults, columns, exactly) if columns or exactly else []
    return values + _check_rules(spec.source, faults, rules)


def check_size(snapshot: Snapshot) -> list[Verdict]:
    """The exact check of `min_rows`. The message gives neither that nor the rows."""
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


def notes_on_otherwise(snapshot: Snapshot, faults: Faults) -> list[str]:
    """True counts of the rows that the spec's own `otherwise` dealt with."""
    notes = [
        f"{column.name}: {_rows(rows)} outside the domain {_were(rows)} {_FATES[column.otherwise]}."
        for column in snapshot.spec.columns
        if (rows := faults.outside[column.name]) and column.otherwise != "fail"
    ]
    return notes + [
        f"`{rule.text}`: {_rows(rows)} broke it, and {_were(rows)} dropped."
        for rule, rows in faults.broken.items()
        if rows and rule.otherwise == "drop"
    ]


def describe_faults(snapshot: Snapshot, faults: Faults) -> list[str]:
    """Lines of true counts and values, for every fault that an exact check would stop at."""
    columns = [column for column in snapshot.spec.columns if column.otherwise == "fail"]
    rules = [rule for rule in faults.broken if rule.otherwise == "fail"]
    return _unplaced(snapshot, faults) + _strays(snapshot, faults, columns) + _broken(faults, rules)


def _check_values(
    snapshot: Snapshot, faults: Faults, strict: Sequence[Column], with_keys: bool
) -> list[Verdict]:
    """`with_keys` also asks that each row has its person and its date."""
    spec, names = snapshot.spec, {column.name for column in strict}
    rows = [{"subject": n, "outside": faults.outside[n] * (n in names)} for n in spec.column_names]
    checks = {"values lie within the taxonomy or bounds": none_of("outside")}
    if with_keys and spec.unit.person:
        rows.append({"subject": spec.unit.person, "nobody": faults.without_person})
        checks["every row has a person"] = none_of("nobody")
    if with_keys and spec.period and snapshot.span:
        rows.append({"subject": spec.period.column, "undated": faults.without_date})
        checks["every row has a date"] = none_of("undated")
    verdicts = validate("values", pd.DataFrame(rows).fillna(0), checks)
    if failed := failures(verdicts):
        raise DataError(
            f"{spec.source} failed its checks: {failed}. Mend the data, declare the values, or "
            "set `missing` or `otherwise` on the column.",
            details="\n".join(_unplaced(snapshot, faults) + _strays(snapshot, faults, strict)),
            checks=as_rows(verdicts),
        )
    return verdicts


def _check_rules(source: str, faults: Faults, strict: Sequence[Rule]) -> list[Verdict]:
    if not strict:
        return []
    summaries = pd.DataFrame(
        [{"subject": f"`{r.text}`", "broken": faults.broken[r]} for r in strict]
    )
    verdicts = validate("rules", summaries, {"no row breaks a rule": none_of("broken")})
    if failed := failures(verdicts):
        raise DataError(
            f"{source} failed its checks: {failed}. Mend the data or the rule, or write it as "
            "`{check: ..., otherwise: drop}`.",
            details="\n".join(_broken(faults, strict)),
            checks=as_rows(verdicts),
        )
    return verdicts


def _unplaced(snapshot: Snapshot, faults: Faults) -> list[str]:
    spec, lines = snapshot.spec, []
    if faults.without_person:
        lines.append(f"  {spec.unit.person}: {faults.without_person:,} rows name nobody.")
    if faults.without_date and spec.period:
        lines.append(f"  {spec.period.column}: {faults.without_date:,} rows have no date.")
    return lines


def _strays(snapshot: Snapshot, faults: Faults, columns: Sequence[Column]) -> list[str]:
    lines = []
    for column in columns:
        if rows := faults.outside[column.name]:
            lines.append(f"  {column.name}: {rows:,} rows")
            lines += [_stray(column, *stray) for stray in snapshot.strays(column.name)]
    return lines


def _broken(faults: Faults, rules: Sequence[Rule]) -> list[str]:
    return [f"  `{rule.text}`: {rows:,} rows" for rule in rules if (rows := faults.broken[rule])]


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"


def _were(count: int) -> str:
    return "was" if count == 1 else "were"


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
