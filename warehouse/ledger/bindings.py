"""Hold each claim to what earlier charges fixed: a source's names, places, unit and periods."""

from diffgen.errors import SpecError
from diffgen.spec.names import table_suffix
from warehouse.ledger import postgres_tables
from warehouse.ledger.budgets import read_budgets
from warehouse.ledger.claim import Claim, ClaimedSource
from warehouse.ledger.overlaps import check_overlaps
from warehouse.ledger.series import Payment
from warehouse.ledger.units import check_unit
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
    _check_table_names(warehouse, claim)
    check_overlaps(warehouse, claim)
    budget = budgets.get(claim.source)
    check_unit(warehouse, claim, budget)
    period = spec.period
    for charge in budget.charges if budget else ():
        fixed = charge["period_column"], charge["period_timezone"]
        is_fixed = fixed[0] and charge["source"] == claim.source
        if period and is_fixed and fixed != (fold_name(period.column), period.timezone):
            raise SpecError(
                f"{claim.source} has its periods by {fixed[0]} in the time zone {fixed[1]}, "
                "for good. Change `period` to match."
            )


def _check_table_names(warehouse: Warehouse, claim: Claim) -> None:
    """`shop_orders_rows` belongs to a release named `shop_orders`, if there is one.

    That must not stop a release which was there first, whose versions keep their own names.
    """
    document, ours = claim.spec.document, claim.spec.name.lower()
    names = {row["name"] for row in warehouse.rows("SELECT DISTINCT name FROM audit.ledger")}
    for table in () if ours in names else (*(document.tables or ()), *claim.public_tables):
        if (taken := ours + table_suffix(table)) in names:
            raise SpecError(
                f"{table} would be published as {taken}_rows, which is a table of the release "
                f"{taken}. Give this spec another `name`."
            )


def record_locations(warehouse: Warehouse, source: ClaimedSource, charge_id: int) -> None:
    """Tie the places that a charge reads to their source, in that charge's transaction.

    A view's are recorded too, since it may be dropped or redefined.
    """
    name, location = source.name, source.location
    if location.postgres:
        postgres_tables.record(warehouse, name, charge_id, location.postgres)
        return
    read = {location.path}
    if not location.path:
        is_view = find_table(warehouse, name).is_view
        read = ViewInputs(warehouse.connection).of(name) if is_view else set()
    known = warehouse.rows("FROM private.locations WHERE source = ?", name)
    for place in sorted(read - {row["location"] for row in known}):
        warehouse.insert("private.locations", {"location": place, "source": name})


def read_elsewhere(warehouse: Warehouse, claim: Claim) -> set[Payment]:
    """The payments that are known to have read another place than this claim does."""
    rows, found = warehouse.rows("FROM private.readings WHERE location IS NOT NULL"), set[Payment]()
    for position, source in enumerate(claim.sources):
        if identity := source.location.postgres:
            here = postgres_tables.charges_that_read(warehouse, identity)
            found |= {Payment.of(row) for row in rows if row["charge_id"] not in here}
            continue
        for row in rows:
            read = [row["location"], *(row["child_locations"] or ())][position : position + 1]
            if list(map(canonical_location, read)) != [source.location.name]:
                found.add(Payment.of(row))
    return found
