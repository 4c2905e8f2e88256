"""Hold each claim to what earlier charges fixed: a source's names, places, unit and periods."""

from diffgen.errors import SpecError
from warehouse.ledger import postgres_tables
from warehouse.ledger.budgets import read_budgets
from warehouse.ledger.claim import Claim
from warehouse.ledger.overlaps import check_overlaps
from warehouse.sources.catalog import find_table
from warehouse.storage.database import Warehouse
from warehouse.storage.names import canonical_location, fold_name
from warehouse.storage.view_inputs import ViewInputs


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
    check_overlaps(warehouse, claim)
    budget = budgets.get(claim.source)
    period = spec.period
    for charge in budget.charges if budget else ():
        if charge["unit_column"] != (spec.unit.person and fold_name(spec.unit.person)):
            unit = f"a person in {charge['unit_column']}" if charge["unit_column"] else "a row"
            remedy = "this spec has another. Change `unit` to match."
            if claim.unit_is_an_option:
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


def record_locations(warehouse: Warehouse, claim: Claim) -> None:
    """Tie the places that the newest charge reads to its source, in that charge's transaction.

    A view's are recorded too, since it may be dropped or redefined.
    """
    source, location = claim.source, claim.location
    if location.postgres:
        (newest,) = warehouse.rows("SELECT max(charge_id) AS id FROM audit.ledger")
        postgres_tables.record(warehouse, source, newest["id"], location.postgres)
        return
    read = {location.path}
    if not location.path:
        is_view = find_table(warehouse, source).is_view
        read = ViewInputs(warehouse.connection).of(source) if is_view else set()
    known = warehouse.rows("FROM private.locations WHERE source = ?", source)
    for place in sorted(read - {row["location"] for row in known}):
        warehouse.insert("private.locations", {"location": place, "source": source})


def read_elsewhere(warehouse: Warehouse, claim: Claim) -> set[int]:
    """The charges that are known to have read another place than this claim does."""
    rows = warehouse.rows("FROM private.readings WHERE location IS NOT NULL")
    if identity := claim.location.postgres:
        here = postgres_tables.charges_that_read(warehouse, identity)
        return {row["charge_id"] for row in rows} - here
    return {
        row["charge_id"]
        for row in rows
        if canonical_location(row["location"]) != claim.location.name
    }
