"""Check before the charge that a tree's keys are unique, its references lead somewhere, and its
aggregates add up.

An exact check stops at one faulty row. A run of a recurring spec stops only for an orphan whose
reference says `otherwise: fail`. It leaves the other faulty rows out, and tells the steward.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from diffgen.errors import DataError
from expectations.rows import VALUE_CHARACTERS
from expectations.summaries import validate
from expectations.verdicts import Verdict, as_rows, failures, none_of
from warehouse.sources.family_snapshot import FamilySnapshot
from warehouse.sources.snapshot import RowFaults


def check_keys(snapshot: FamilySnapshot, faults: RowFaults, *, exactly: bool) -> list[Verdict]:
    """Return the verdicts, or raise if any fails. They name columns, and nothing that is true."""
    table, rows, remedies = snapshot.request.table, list[dict[str, object]](), list[str]()
    checks: dict[str, tuple[str, dict[str, Any]]] = {}
    if exactly and snapshot.key:
        rows.append({"subject": snapshot.key, "none": faults.without_key, "twice": faults.repeated})
        checks |= {"every row has a key": none_of("none"), "no key is repeated": none_of("twice")}
        remedies += ["Give each row a key of its own."] * bool(
            faults.without_key or faults.repeated
        )
    link = table.foreign_key
    if link and (link.otherwise == "fail" or (exactly and link.otherwise is None)):
        rows.append({"subject": link.column, "orphans": faults.orphans})
        checks[f"every row has a parent in {link.parent}"] = none_of("orphans")
        drop = f"Mend {link.column}, or give it `otherwise: drop` to leave such rows out."
        remedies += [drop] * bool(faults.orphans)
    if exactly and faults.mismatched:
        rows += [{"subject": a.column.name, "off": off} for a, off in faults.mismatched.items()]
        checks["a parent's counts and sums agree with its children"] = none_of("off")
        remedies += [aggregate.mismatch for aggregate, off in faults.mismatched.items() if off]
    if not checks:
        return []
    verdicts = validate("keys", pd.DataFrame(rows).fillna(0), checks)
    if failed := failures(verdicts):
        raise DataError(
            f"{snapshot.request.source.name} failed its checks: {failed}. {' '.join(remedies)}",
            details="\n".join(describe_key_faults(snapshot, faults)),
            checks=as_rows(verdicts),
        )
    return verdicts


def describe_key_faults(snapshot: FamilySnapshot, faults: RowFaults) -> list[str]:
    """Lines of true counts and keys, for the steward alone."""
    link, lines = snapshot.request.table.foreign_key, list[str]()
    if faults.without_key:
        lines.append(f"  {snapshot.key}: {faults.without_key:,} rows have no key.")
    if faults.repeated:
        lines.append(f"  {snapshot.key}: {faults.repeated:,} rows share their keys")
        lines += _examples(snapshot.repeated_keys())
    if link and faults.orphans and link.otherwise != "drop":
        lines.append(f"  {link.column}: {faults.orphans:,} rows have no parent in {link.parent}")
        lines += _examples(snapshot.orphaned_keys())
    return lines + [
        f"  {aggregate.column.name}: in {rows:,} rows it is not {aggregate.meaning}."
        for aggregate, rows in faults.mismatched.items()
        if rows
    ]


def notes_on_keys(snapshot: FamilySnapshot, faults: RowFaults) -> Iterator[str]:
    """Notes with the true counts of the rows that are left out for their parents' sake."""
    link = snapshot.request.table.foreign_key
    if link and faults.orphans and link.otherwise == "drop":
        yield f"rows with no parent in {link.parent} were dropped: {faults.orphans:,}."
    if link and faults.cut_off:
        yield (
            f"rows whose parent in {link.parent} is left out, or shares its key, were left out "
            f"too: {faults.cut_off:,}."
        )


def _examples(keys: Sequence[tuple[str | None, int]]) -> Iterator[str]:
    for key, rows in keys:
        yield f"    {'NULL' if key is None else repr(key[:VALUE_CHARACTERS])} in {rows:,} rows"
