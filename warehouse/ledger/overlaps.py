"""Keep the same rows from being charged to two budgets, through a view or a second name.

Two sources overlap if they read one table or file. They must then share a budget, unless the
steward has declared that they hold different people. That declaration is published with the caps.
"""

import json
import shlex
from collections.abc import Collection, Iterable
from datetime import date

from diffgen.errors import SpecError, UsageError
from warehouse.ledger import chain, postgres_tables
from warehouse.ledger.anchor import require_whole_history
from warehouse.ledger.budgets import read_budgets
from warehouse.ledger.claim import Claim, ClaimedSource
from warehouse.sources.catalog import look_up_table
from warehouse.sources.postgres.identity import TableIdentity
from warehouse.storage.database import Warehouse
from warehouse.storage.names import canonical_location, join_name
from warehouse.storage.view_inputs import ViewInputs


def check_overlaps(warehouse: Warehouse, claim: Claim) -> None:
    """Refuse a claim on rows that another budget pays for."""
    budgets = read_budgets(warehouse.connection)
    members = budgets[claim.source].members if claim.source in budgets else ()
    other_budgets = set(budgets) - {*members, *(own.name for own in claim.children)}
    for own in claim.sources if other_budgets else ():
        others, same = _overlaps(warehouse, own, other_budgets)
        if same:
            raise SpecError(
                f"What `read` points at is charged to the source {min(same)}. Name that as "
                f"`source`, or run {_command(own.name, ['--shares', min(same)], external=True)}."
            )
        if others := others - separate_from(warehouse, own.name):
            has_cap = own.name in budgets
            raise SpecError(explain(own.name, others, has_cap=has_cap, external=own.is_external))


def refuse_private(
    warehouse: Warehouse, table: str, source: ClaimedSource, own: Iterable[ClaimedSource]
) -> None:
    """Refuse to publish as it is a `table` that reads rows for which a budget pays.

    The spec's `own` private sources are compared too, as no charge may have placed them yet.
    """
    private = overlapping(warehouse, source, set(read_budgets(warehouse.connection)))
    private |= {other.name for other in own if read_same_rows(warehouse, source, other)}
    if private:
        raise SpecError(
            f"{table} is listed under `public_tables`, and would be published with no noise. But "
            f"it reads {min(private)}, which is private. To release those rows, list them under "
            "`tables`. If that is a view which only joins this table in, take the join out of it."
        )


def read_same_rows(warehouse: Warehouse, first: ClaimedSource, second: ClaimedSource) -> bool:
    """Whether two sources read one table or file now, whatever has been charged or declared."""
    ours, theirs = first.location.postgres, second.location.postgres
    if ours and theirs:
        read = (theirs.table, *theirs.inputs)
        return any(ours.match(own, other) for own in ours.relatives for other in read)
    if ours or theirs:
        return False
    views = ViewInputs(warehouse.connection)
    return any(_is_among(path, _places(first, views)) for path in _places(second, views))


def _places(source: ClaimedSource, views: ViewInputs) -> set[str]:
    return {source.location.path} if source.location.path else views.of(source.name)


def _is_among(path: str, places: Iterable[str]) -> bool:
    """A folder's location is a prefix of those of its files, and so overlaps them."""
    return any(path.startswith(place) or place.startswith(path) for place in places)


def overlapping(warehouse: Warehouse, source: ClaimedSource, among: set[str]) -> set[str]:
    """Those of these sources that read any of the same rows, whatever has been declared."""
    return set.union(*_overlaps(warehouse, source, among), among & {source.name})


def _overlaps(
    warehouse: Warehouse, source: ClaimedSource, among: set[str]
) -> tuple[set[str], set[str]]:
    """Those of these sources that overlap it, and those that were charged for its very place."""
    name, location = source.name, source.location
    if location.postgres:
        charged = postgres_tables.charged_sources(warehouse, name, location.postgres)
        same = {other for other, is_this_table in charged.items() if is_this_table}
        others = set(charged) | _named_after_relatives(warehouse, location.postgres, among)
    else:
        recorded, views = _charged_locations(warehouse), ViewInputs(warehouse.connection)
        others = _sources_reading(_places(source, views), among, views, recorded)
        same = {other for other, path in recorded if path == location.path}
    return others & among, same & among


def overlapping_in_warehouse(warehouse: Warehouse, source: str, among: Collection[str]) -> set[str]:
    """Those sources that a table or view overlaps, and has not been declared separate from."""
    views = ViewInputs(warehouse.connection)
    others = _sources_reading(views.of(source), among, views, _charged_locations(warehouse))
    return others - separate_from(warehouse, source) - {source}


def explain(source: str, others: Collection[str], *, has_cap: bool, external: bool = False) -> str:
    """The message for a source that overlaps others, with the two commands that settle it."""
    listed = sorted(others)
    apart = [] if has_cap else ["EPSILON"]
    apart += [word for other in listed for word in ("--separate", other)]
    return (
        f"{source} reads rows that are also charged to the source {' and '.join(listed)}, so two "
        "budgets would pay for the same people. Join them with "
        f"{_command(source, ['--shares', listed[0]], external=external)}. Or, if no person is in "
        f"both, say so with {_command(source, apart, external=external)}."
    )


def separate_from(warehouse: Warehouse, source: str) -> set[str]:
    """The sources declared to hold none of this one's people, from either side."""
    found = set()
    for row in warehouse.rows("FROM audit.budgets WHERE separate_from IS NOT NULL"):
        listed = json.loads(row["separate_from"])
        if row["source"] == source:
            found.update(listed)
        elif source in listed:
            found.add(row["source"])
    return found


def check_separable(warehouse: Warehouse, source: str, others: Collection[str]) -> None:
    if source in others:
        raise UsageError(f"{source} cannot be separate from itself. Name the other source.")
    for other in set(others) - set(read_budgets(warehouse.connection)):
        raise UsageError(
            f"{other} has no budget to be separate from. Run `diffgen budget set {other} EPSILON`."
        )


def declare_separate(warehouse: Warehouse, source: str, others: Collection[str], on: date) -> None:
    """Add an entry that repeats the source's last one, with the declaration."""
    require_whole_history(warehouse)
    check_separable(warehouse, source, others)
    last = warehouse.rows("FROM audit.budgets WHERE source = ? ORDER BY entry DESC LIMIT 1", source)
    if not last:
        raise UsageError(f"{source} has no budget. Give its EPSILON too.")
    with warehouse.transaction():
        number = chain.next_id(warehouse, "budget")
        listed = json.dumps(sorted(others), ensure_ascii=False)
        entry = {"entry": number, "set_on": on, "separate_from": listed}
        warehouse.insert("audit.budgets", last[0] | entry)
        chain.append(warehouse, "budget", number)


def _charged_locations(warehouse: Warehouse) -> list[tuple[str, str]]:
    """Each pair of a source and a location that it has been charged for."""
    rows = warehouse.rows("FROM private.locations")
    return [(row["source"], canonical_location(row["location"])) for row in rows]


def _sources_reading(
    own: set[str], among: Collection[str], views: ViewInputs, recorded: Iterable[tuple[str, str]]
) -> set[str]:
    """The sources that read one of the `own` locations now, or did for a charge."""
    current = [(other, path) for other in among for path in views.of(other)]
    return {
        other for other, path in (*current, *recorded) if other in among and _is_among(path, own)
    }


def _named_after_relatives(
    warehouse: Warehouse, identity: TableIdentity, among: set[str]
) -> set[str]:
    """The uncharged sources that are named like a table which shares rows with this one.

    Until its first charge, only its name says which table an outside source's budget is for.
    """
    names = {
        name
        for address in identity.relatives
        if address != identity.table
        for name in (
            join_name([str(part) for part in address.name]),
            join_name([str(address.table_name)]),
        )
    }
    rows = warehouse.rows(
        "SELECT source FROM private.postgres_tables UNION SELECT source FROM private.locations"
    )
    unplaced = (among & names) - {row["source"] for row in rows}
    return {other for other in unplaced if not look_up_table(warehouse, other)}


def budget_command(source: str, words: list[str], *, external: bool) -> str:
    return f"diffgen budget set {shlex.join([source, *['--external'] * external, *words])}"


def _command(source: str, words: list[str], *, external: bool) -> str:
    return f"`{budget_command(source, words, external=external)}`"
