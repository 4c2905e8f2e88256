"""Set and show the cap on the ε and δ that each source may spend, and renew a series."""

from collections.abc import Sequence
from typing import Any

from diffgen.errors import UsageError
from diffgen.spec.epsilon_delta import exact_delta, in_words, parse_delta, parse_epsilon
from flows.run.arguments import AnyPath, warehouse_path
from flows.run.callbacks import tell_steward
from flows.run.warehouse_access import hold_warehouse
from warehouse.ledger import charges, overlaps, parts
from warehouse.ledger.amounts import amount
from warehouse.ledger.anchor import anchor_problem, missing_anchor
from warehouse.ledger.budgets import Budget, read_budgets
from warehouse.releases.publish import catch_up
from warehouse.sources.catalog import find_table, look_up_table
from warehouse.storage.database import Warehouse
from warehouse.storage.names import canonical_name
from warehouse.storage.public_file import SUFFIX, open_public


def set_budget(
    table: str,
    epsilon: str | float,
    *,
    delta: str | float | None = None,
    external: bool = False,
    separate: str | Sequence[str] = (),
    warehouse: AnyPath = None,
) -> dict[str, Any]:
    """Cap the ε and δ that a source may ever spend. Without `delta`, the cap on δ becomes 0.

    An `external` source is what a spec's `read` names. `separate` is as in `separate_budget`.
    """
    cap, delta_cap = parse_epsilon(epsilon), parse_delta(0 if delta is None else delta)
    with hold_warehouse(warehouse, create=external) as held:
        source = _source_name(held, table, external)
        apart, known = _source_names(held, separate), read_budgets(held.connection)
        before = known.get(source)
        overlaps.check_separable(held, source, apart)
        if before is None or before.owner != source:
            _refuse_second_budget(held, source, set(known) - apart)
        charges.set_cap(held, source, cap, delta_cap)
        if apart:
            overlaps.declare_separate(held, source, apart, charges.today())
        notes = _still_overlapping(held, source)
        if delta is None and before and before.delta_cap:
            was = exact_delta(before.delta_cap)
            notes.append(
                f"The cap on δ was {was} and is now 0, so a spec with a `delta` will be refused. "
                f"To keep it, run this again with `--delta {was}`."
            )
        return _publish_and_describe(held, source) | {"notes": notes}


def share_budget(
    table: str, other: str, *, external: bool = False, warehouse: AnyPath = None
) -> dict[str, Any]:
    """Join the budget of another source that holds the same people."""
    with hold_warehouse(warehouse, create=external) as held:
        source = _source_name(held, table, external)
        charges.share(held, source, _source_name(held, other, False))
        return _publish_and_describe(held, source) | {"notes": _still_overlapping(held, source)}


def separate_budget(
    table: str, others: str | Sequence[str], *, warehouse: AnyPath = None
) -> dict[str, Any]:
    """Declare that no person is both in a source and in these, though they read the same table.

    The declaration is published, and lasts. The source's caps stay as they are.
    """
    with hold_warehouse(warehouse) as held:
        if not (apart := _source_names(held, others)):
            raise UsageError(f"Name the source that {table} is separate from.")
        source = _source_name(held, table, external=True)
        overlaps.declare_separate(held, source, apart, charges.today())
        return _publish_and_describe(held, source) | {"notes": _still_overlapping(held, source)}


def renew_series(name: str, *, warehouse: AnyPath = None) -> dict[str, Any]:
    """Let one more series follow the latest one of this release's name. It charges nothing itself.

    The next run that the latest cannot serve starts the new one, if the cap allows.
    """
    with hold_warehouse(warehouse) as held:
        source = parts.renew(held, name, charges.today())
        described, budget = (
            _publish_and_describe(held, source),
            read_budgets(held.connection)[source],
        )
        series = budget.latest_series(name)
        assert series
        cost = amount(series.charge, "epsilon"), amount(series.charge, "delta")
        notes = []
        if command := parts.command_to_afford(budget, *cost):
            notes.append(
                f"The cap has no room for another {in_words(*cost)}, so a series like the last "
                f"would be refused. To allow it, run `{command}`."
            )
        return described | {"notes": notes}


def budgets(*, warehouse: AnyPath = None) -> list[dict[str, Any]]:
    """Each source's caps, what it has spent, and what is left. `doubt` says why not to trust it."""
    if (path := warehouse_path(warehouse)).name.endswith(SUFFIX):
        with open_public(path) as public:
            return _described(read_budgets(public), None)
    with hold_warehouse(warehouse, to_read=True) as held:
        doubt = missing_anchor(held) or anchor_problem(held)
        if doubt:
            tell_steward(f"These figures cannot be trusted: {doubt}")
        return _described(read_budgets(held.connection), doubt)


def _described(known: dict[str, Budget], doubt: str | None) -> list[dict[str, Any]]:
    return [budget.describe(source) | {"doubt": doubt} for source, budget in known.items()]


def _source_name(warehouse: Warehouse, text: str, external: bool) -> str:
    if found := look_up_table(warehouse, text):
        return found.name
    name = canonical_name(text)
    is_known = external or name in read_budgets(warehouse.connection)
    return name if is_known else find_table(warehouse, text).name


def _source_names(warehouse: Warehouse, texts: str | Sequence[str]) -> set[str]:
    listed = [texts] if isinstance(texts, str) else texts
    return {_source_name(warehouse, text, external=False) for text in listed}


def _refuse_second_budget(warehouse: Warehouse, source: str, others: set[str]) -> None:
    if found := overlaps.overlapping_in_warehouse(warehouse, source, others):
        raise UsageError(overlaps.explain(source, found, has_cap=False))


def _still_overlapping(warehouse: Warehouse, source: str) -> list[str]:
    """A cap can always be changed, and a view of several tables is settled one at a time."""
    known = read_budgets(warehouse.connection)
    other_budgets = set(known) - set(known[source].members)
    if found := overlaps.overlapping_in_warehouse(warehouse, source, other_budgets):
        why = overlaps.explain(source, found, has_cap=True)
        return [f"{why} Until then its releases are refused."]
    return []


def _publish_and_describe(warehouse: Warehouse, source: str) -> dict[str, Any]:
    catch_up(warehouse)
    return read_budgets(warehouse.connection)[source].describe(source)
