"""Set caps and commit charges. Rows are only ever added, and nothing is refunded."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from fractions import Fraction

from diffgen.domain.calendar import Span
from diffgen.domain.cost import exact, exact_delta
from diffgen.errors import BudgetError, SpecError, UsageError
from diffgen.spec import Spec
from warehouse.ledger import chain
from warehouse.ledger.amounts import charge_fields
from warehouse.ledger.anchor import require_whole_history
from warehouse.ledger.budgets import Budget, read_budgets
from warehouse.sources.catalog import find_table
from warehouse.storage.database import Warehouse
from warehouse.storage.names import canonical_location, canonical_name, fold_name
from warehouse.storage.schema import FORMAT_VERSION


@dataclass(frozen=True)
class Claim:
    """What a run asks of a budget. `digest` stands for the whole request, to tie it to its key.

    `places` say where an outside source lives. The first is its own name.
    """

    spec: Spec
    source: str
    kind: str
    name: str
    method: str
    request: str | None
    purpose: str
    span: Span | None
    key: str | None
    digest: str
    places: tuple[str, ...]

    @property
    def place(self) -> str:
        return self.places[0] if self.places else ""


@dataclass(frozen=True)
class DayReading:
    """How a charge's rows got their days. It follows from true data, and stays private.

    `clock` says whether days were as written, or came from instants in the period's time zone. The
    others are how `load` read dates such as 03/04/25. None is for what did not arise.
    """

    clock: str | None = None
    date_order: str | None = None
    first_year: int | None = None


def today() -> date:
    return datetime.now(UTC).date()


def source_name(warehouse: Warehouse, spec: Spec) -> str:
    return canonical_name(spec.source) if spec.read else find_table(warehouse, spec.source).name


def set_cap(
    warehouse: Warehouse, source: str, cap: Fraction, delta: Fraction = Fraction(0)
) -> None:
    require_whole_history(warehouse)
    _refuse_leaving(read_budgets(warehouse.connection).get(source), source)
    _record(warehouse, {"source": source, **charge_fields(cap, delta)})


def share(warehouse: Warehouse, source: str, other: str) -> None:
    """Join another source's budget, bringing along whatever this one has spent."""
    require_whole_history(warehouse)
    budgets = read_budgets(warehouse.connection)
    if other not in budgets:
        raise UsageError(
            f"{other} has no budget to share. Run `diffgen budget set {other} EPSILON`."
        )
    own, joined = budgets.get(source), budgets[other]
    if source == joined.owner:
        raise UsageError(f"{source} holds that budget already, so it cannot share it with itself.")
    if own and own.owner == joined.owner:
        return
    _refuse_leaving(own, source)
    if len({c["unit_column"] for c in (*(own.charges if own else ()), *joined.charges)}) > 1:
        raise UsageError(f"{source} and {other} were charged for different privacy units.")
    _record(warehouse, {"source": source, "shares": joined.owner})


def _refuse_leaving(budget: Budget | None, source: str) -> None:
    if budget and budget.owner != source and budget.charges:
        raise UsageError(
            f"{source} shares the budget of {budget.owner}, and leaving it would hand spent ε "
            f"back. To change the cap, run {_raising(budget)}."
        )


def _record(warehouse: Warehouse, entry: dict[str, object]) -> None:
    with warehouse.transaction():
        number = chain.next_id(warehouse, "budget")
        warehouse.insert("audit.budgets", {"entry": number, "set_on": today()} | entry)
        chain.append(warehouse, "budget", number)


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


def check_affordable(warehouse: Warehouse, claim: Claim) -> Budget:
    require_whole_history(warehouse)
    check_bindings(warehouse, claim)
    budget, asked = read_budgets(warehouse.connection).get(claim.source), claim.spec.epsilon
    left = budget.left_for(claim.source, claim.span) if budget else Fraction(0)
    if budget and asked <= left:
        _check_delta(budget, claim)
        return budget
    amounts = f"asked {exact(asked)}, left {exact(left)}, shortfall {exact(asked - left)}"
    if budget is None:
        options = " --delta D" if claim.spec.delta else ""
        options += " --external" if claim.spec.read else ""
        raise BudgetError(
            f"{claim.source} has no budget: {amounts}. "
            f"Set one with `diffgen budget set {claim.source} EPSILON{options}`."
        )
    raise BudgetError(
        f"The budget of {budget.owner} refused{' ' + claim.span.label if claim.span else ''}: "
        f"{amounts}, under a cap of {exact(budget.cap)}. "
        + (
            f"Lower `epsilon` to {exact(left)} or less, or raise"
            if left
            else "To release more, raise"
        )
        + f" the cap with {_raising(budget)}."
    )


def _check_delta(budget: Budget, claim: Claim) -> None:
    asked, left = claim.spec.delta, budget.left_for(claim.source, claim.span, "delta")
    if asked <= left:
        return
    command = f"`diffgen budget set {budget.owner} {exact(budget.cap)} --delta D`"
    if not budget.delta_cap:
        raise BudgetError(
            f"The spec asks for δ={exact_delta(asked)}, and the budget of {budget.owner} allows no "
            f"δ. Remove `delta` from the spec to release with pure ε, or allow some with {command}."
        )
    raise BudgetError(
        f"The budget of {budget.owner} refused{' ' + claim.span.label if claim.span else ''}: "
        f"asked δ={exact_delta(asked)}, left {exact_delta(left)}, shortfall "
        f"{exact_delta(asked - left)}, under a cap of {exact_delta(budget.delta_cap)}. "
        f"{'Lower or remove' if left else 'Remove'} `delta` in the spec, or raise the cap with "
        f"{command}."
    )


def _raising(budget: Budget) -> str:
    """The command that changes the cap on ε, and keeps the one on δ."""
    delta = f" --delta {exact_delta(budget.delta_cap)}" if budget.delta_cap else ""
    return f"`diffgen budget set {budget.owner} EPSILON{delta}`"


def charge(warehouse: Warehouse, claim: Claim, days: DayReading) -> int:
    """Commit the charge. Only after this returns may noise be drawn."""
    check_affordable(warehouse, claim)
    spec, span, period = claim.spec, claim.span, claim.spec.period
    with warehouse.transaction():
        number = chain.next_id(warehouse, "charge")
        row = {
            "charge_id": number,
            "source": claim.source,
            **charge_fields(spec.epsilon, spec.delta),
            "purpose": claim.purpose,
            "name": spec.name.lower(),
            "unit_column": spec.unit.person and fold_name(spec.unit.person),
            "charged_on": today(),
            "format_version": FORMAT_VERSION,
        }
        if span and period:
            row |= {"period_column": fold_name(period.column), "period_timezone": period.timezone}
            row |= {"period_start": span.start, "period_end": span.end}
        warehouse.insert("audit.ledger", row)
        chain.append(warehouse, "charge", number)
        if claim.key is not None:
            key = {"name": claim.name.lower(), "key": claim.key, "request_digest": claim.digest}
            warehouse.insert("private.keys", key | {"charge_id": number})
        known = warehouse.rows("FROM private.locations WHERE source = ?", claim.source)
        for place in sorted(set(claim.places) - {row["location"] for row in known}):
            warehouse.insert("private.locations", {"location": place, "source": claim.source})
        reading = {"charge_id": number, "location": claim.place, **vars(days)}
        warehouse.insert("private.readings", reading)
    return number


def release_for_key(warehouse: Warehouse, claim: Claim) -> int | None:
    """The release already stored under this claim's key, if there is one."""
    earlier = warehouse.rows(
        "SELECT k.request_digest, charge_id, release_id FROM private.keys k "
        "LEFT JOIN audit.releases USING (charge_id) WHERE k.name = ? AND key = ?",
        claim.name.lower(),
        claim.key,
    )
    elsewhere = read_elsewhere(warehouse, claim)
    if any(
        row["request_digest"] != claim.digest or row["charge_id"] in elsewhere for row in earlier
    ):
        raise UsageError(
            f"This key was used for {claim.name} with a different spec, `read`, ε, δ or period. "
            "Restore those to get the stored release, or use a new key."
        )
    return next((row["release_id"] for row in earlier if row["release_id"]), None)


def read_elsewhere(warehouse: Warehouse, claim: Claim) -> set[int]:
    """The charges that are known to have read another place than this claim does."""
    rows = warehouse.rows("FROM private.readings WHERE location IS NOT NULL")
    return {row["charge_id"] for row in rows if canonical_location(row["location"]) != claim.place}


def _overlap(known: str, places: tuple[str, ...]) -> bool:
    return any(known.startswith(place) or place.startswith(known) for place in places)
