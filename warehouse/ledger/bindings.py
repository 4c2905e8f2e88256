"""What a source's first charge fixes for good: its names, places, unit and period column."""

from diffgen.errors import SpecError
from warehouse.ledger.budgets import read_budgets
from warehouse.ledger.claim import Claim
from warehouse.storage.database import Warehouse
from warehouse.storage.names import canonical_location, fold_name


def check_bindings(warehouse: Warehouse, claim: Claim) -> None:
    """Refuse a spec that contradicts what earlier charges fixed for good."""
    spec, budgets = claim.spec, read_budgets(warehouse.connection)
    for earlier in warehouse.rows("SELECT DISTINCT name, source FROM audit.ledger"):
        ours, theirs = spec.name.lower(), earlier["name"]
        if ours == theirs and earlier["source"] != claim.source:
            raise SpecError(
                f"The name {spec.name} is bound to the source {earlier['source']}. "
                "Give this spec another `name`."
            )
        if ours.startswith(theirs + "_by_") or theirs.startswith(ours + "_by_"):
            raise SpecError(f"The name {spec.name} would collide with the tables of {theirs}.")
    budget = budgets.get(claim.source)
    for row in warehouse.rows("FROM private.locations"):
        is_ours = budget and row["source"] in budget.members
        if not is_ours and _overlap(canonical_location(row["location"]), claim.places):
            raise SpecError(
                f"What `read` points at is charged to the source {row['source']}. Name that as "
                f"`source`, or run `diffgen budget set {claim.source} --external --shares "
                f"{row['source']}`."
            )
    period = spec.period
    for charge in budget.charges if budget else ():
        if charge["unit_column"] != (spec.unit.person and fold_name(spec.unit.person)):
            unit = f"a person in {charge['unit_column']}" if charge["unit_column"] else "a row"
            remedy = "this spec has another. Change `unit` to match."
            if claim.kind == "discovery":
                remedy = f"this has another. Pass `--unit {charge['unit_column'] or 'row'}`."
            raise SpecError(
                f"The first charge on {charge['source']} fixed its privacy unit as {unit}, and "
                + remedy
            )
        fixed = charge["period_column"], charge["period_timezone"]
        is_fixed = fixed[0] and charge["source"] == claim.source
        if period and is_fixed and fixed != (fold_name(period.column), period.timezone):
            raise SpecError(
                f"{claim.source} has its periods by {fixed[0]} in the time zone {fixed[1]}, "
                "for good. Change `period` to match."
            )


def record_places(warehouse: Warehouse, claim: Claim) -> None:
    """Tie the places that a charge reads to its source, in the transaction of that charge."""
    known = warehouse.rows("FROM private.locations WHERE source = ?", claim.source)
    for place in sorted(set(claim.places) - {row["location"] for row in known}):
        warehouse.insert("private.locations", {"location": place, "source": claim.source})


def read_elsewhere(warehouse: Warehouse, claim: Claim) -> set[int]:
    """The charges that are known to have read another place than this claim does."""
    rows = warehouse.rows("FROM private.readings WHERE location IS NOT NULL")
    return {row["charge_id"] for row in rows if canonical_location(row["location"]) != claim.place}


def _overlap(known: str, places: tuple[str, ...]) -> bool:
    return any(known.startswith(place) or place.startswith(known) for place in places)
