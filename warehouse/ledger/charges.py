"""Set caps and commit charges. Rows are only ever added, and nothing is refunded."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from fractions import Fraction

from diffgen.errors import BudgetError, UsageError
from diffgen.privacy.budget import Cost
from diffgen.spec.epsilon_delta import exact, exact_delta
from warehouse.ledger import chain
from warehouse.ledger.amounts import charge_fields, cost_fields
from warehouse.ledger.anchor import require_whole_history
from warehouse.ledger.bindings import check_bindings, read_elsewhere, record_locations
from warehouse.ledger.budgets import Budget, read_budgets
from warehouse.ledger.claim import Claim
from warehouse.ledger.overlaps import budget_command
from warehouse.ledger.parts import add_entry, series_for, series_in
from warehouse.ledger.readiness import PaidTest, cost_of, open_tests
from warehouse.ledger.series import DRAWS, Payment, Series
from warehouse.ledger.units import child_sources
from warehouse.sources.catalog import find_table
from warehouse.sources.request import Source
from warehouse.storage.audit_schema import FORMAT_VERSION
from warehouse.storage.database import Warehouse
from warehouse.storage.names import canonical_name, fold_name


@dataclass(frozen=True)
class DateInterpretation:
    """How a charge's rows were given their days. It follows from true data, and stays private.

    `clock` says whether days were as written, or came from instants in the period's time zone. The
    others are how `load` read dates such as 03/04/25. None is for what did not arise.
    """

    clock: str | None = None
    date_order: str | None = None
    first_year: int | None = None


def today() -> date:
    """Today's date in UTC, which is all that the public file says of when something was done."""
    return datetime.now(UTC).date()


def source_name(warehouse: Warehouse, source: Source) -> str:
    """The one spelling of a source that its budget is kept under."""
    return canonical_name(source.name) if source.read else find_table(warehouse, source.name).name


def set_cap(
    warehouse: Warehouse, source: str, cap: Fraction, delta: Fraction = Fraction(0)
) -> None:
    """Give a source a budget of its own, or change its caps."""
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
    ours, theirs = ({c["unit_column"] for c in b.charges} if b else set() for b in (own, joined))
    if theirs and not ours <= theirs:
        raise UsageError(f"{source} and {other} were charged for different privacy units.")
    _record(warehouse, {"source": source, "shares": joined.owner})


def _refuse_leaving(budget: Budget | None, source: str) -> None:
    if budget and budget.owner != source and budget.charges:
        raise UsageError(
            f"{source} shares the budget of {budget.owner}, and leaving it would hand spent ε "
            f"back. To change the cap, run {_raise_cap_command(budget)}."
        )


def _record(warehouse: Warehouse, entry: dict[str, object]) -> None:
    with warehouse.transaction():
        number = chain.next_id(warehouse, "budget")
        warehouse.insert("audit.budgets", {"entry": number, "set_on": today()} | entry)
        chain.append(warehouse, "budget", number)


def check_affordable(warehouse: Warehouse, claim: Claim) -> Budget:
    """Return the claim's budget, or refuse the claim if that cannot pay for it."""
    require_whole_history(warehouse)
    check_bindings(warehouse, claim)
    budgets = read_budgets(warehouse.connection)
    if claim.children and (commands := missing_commands(budgets, claim)):
        raise BudgetError(
            f"Related tables share one budget, and those of {claim.spec.name} do not yet. Run "
            f"{', and '.join(f'`{command}`' for command in commands)}."
        )
    budget = budgets.get(claim.source)
    if budget and series_in(budget, claim):
        return budget
    asked = claim.spec.epsilon - cost_of(open_tests(warehouse, claim)).epsilon
    left = budget.left_for(claim.source, claim.charged_span) if budget else Fraction(0)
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
        f"{_refusal(budget, claim)}: "
        f"{amounts}, under a cap of {exact(budget.cap)}. "
        + (
            f"Lower `epsilon` to {exact(left)} or less, or raise"
            if left
            else "To release more, raise"
        )
        + f" the cap with {_raise_cap_command(budget)}."
    )


def missing_commands(budgets: Mapping[str, Budget], claim: Claim) -> list[str]:
    """The commands that would give all of a claim's sources one budget."""
    root, *children = claim.sources
    budget, caps = budgets.get(root.name), ["EPSILON", *["--delta", "D"] * bool(claim.spec.delta)]
    commands = [] if budget else [budget_command(root.name, caps, external=root.is_external)]
    return commands + [
        budget_command(own.name, ["--shares", root.name], external=own.is_external)
        for own in children
        if not (budget and own.name in budget.members)
    ]


def _check_delta(budget: Budget, claim: Claim) -> None:
    asked, left = claim.spec.delta, budget.left_for(claim.source, claim.charged_span, "delta")
    if asked <= left:
        return
    command = f"`diffgen budget set {budget.owner} {exact(budget.cap)} --delta D`"
    if not budget.delta_cap:
        raise BudgetError(
            f"The spec asks for δ={exact_delta(asked)}, and the budget of {budget.owner} allows no "
            f"δ. Remove `delta` from the spec to release with pure ε, or allow some with {command}."
        )
    raise BudgetError(
        f"{_refusal(budget, claim)}: "
        f"asked δ={exact_delta(asked)}, left {exact_delta(left)}, shortfall "
        f"{exact_delta(asked - left)}, under a cap of {exact_delta(budget.delta_cap)}. "
        f"{'Lower or remove' if left else 'Remove'} `delta` in the spec, or raise the cap with "
        f"{command}."
    )


def _refusal(budget: Budget, claim: Claim) -> str:
    what = "a new series" if claim.spec.series else claim.span and claim.span.label
    return f"The budget of {budget.owner} refused{f' {what}' if what else ''}"


def _raise_cap_command(budget: Budget) -> str:
    """The command that changes the cap on ε, and keeps the one on δ."""
    delta = f" --delta {exact_delta(budget.delta_cap)}" if budget.delta_cap else ""
    return f"`diffgen budget set {budget.owner} EPSILON{delta}`"


def charge(warehouse: Warehouse, claim: Claim, days: DateInterpretation) -> Payment:
    """Commit the charge, or take a part of a series. Only after this returns may noise be drawn.

    Either is less the claim's open readiness tests.
    """
    check_affordable(warehouse, claim)
    with warehouse.transaction():
        if claim.spec.series:
            series = _series_to_draw_on(warehouse, claim)
            payment = Payment.of(add_entry(warehouse, series, claim, None, today()))
        else:
            tests = open_tests(warehouse, claim)
            fields = charge_fields(claim.spec.epsilon - cost_of(tests).epsilon, claim.spec.delta)
            own = {"purpose": claim.purpose, "tests": [test.charge_id for test in tests] or None}
            payment = Payment(_add_charge(warehouse, claim, {**fields, **own}))
        _record_reading(warehouse, claim, payment, days)
        if claim.key is not None:
            key = {"name": claim.name.lower(), "key": claim.key, "request_digest": claim.digest}
            warehouse.insert("private.keys", key | payment._asdict())
    return payment


def charge_test(
    warehouse: Warehouse, claim: Claim, days: DateInterpretation, cost: Cost
) -> PaidTest:
    """Commit the cost of a readiness test, which is part of a claim that is affordable whole."""
    check_affordable(warehouse, claim)
    with warehouse.transaction():
        if claim.spec.series:
            entry = add_entry(warehouse, _series_to_draw_on(warehouse, claim), claim, cost, today())
            test = PaidTest(entry["charge_id"], cost, entry["entry"])
        else:
            fields = charge_fields(cost.epsilon, Fraction(0))
            own = {"purpose": f"readiness test for {claim.purpose}", "test_for": claim.name.lower()}
            test = PaidTest(_add_charge(warehouse, claim, {**fields, **own}), cost)
        _record_reading(warehouse, claim, Payment(test.charge_id), days)
    return test


def _series_to_draw_on(warehouse: Warehouse, claim: Claim) -> Series:
    """The claim's series, which is charged whole if it has not begun."""
    if series := series_for(warehouse, claim):
        return series
    spec = claim.spec
    fields = cost_fields(Cost(spec.epsilon).concentrated(spec.delta))
    fields |= charge_fields(spec.epsilon, spec.delta)
    own = {"purpose": f"series of {spec.series} for {spec.name}", "series": spec.series}
    number = _add_charge(warehouse, claim, {**fields, **own})
    return Series(warehouse.rows("FROM audit.ledger WHERE charge_id = ?", number)[0])


def _add_charge(warehouse: Warehouse, claim: Claim, fields: Mapping[str, object]) -> int:
    spec, span, period = claim.spec, claim.charged_span, claim.spec.period
    number = chain.next_id(warehouse, "charge")
    row = {
        "charge_id": number,
        "source": claim.source,
        **fields,
        "name": spec.name.lower(),
        "unit_column": spec.unit.person and fold_name(spec.unit.person),
        "child_sources": child_sources(claim),
        "charged_on": today(),
        "format_version": FORMAT_VERSION,
    }
    if span and period:
        row |= {"period_column": fold_name(period.column), "period_timezone": period.timezone}
        row |= {"period_start": span.start, "period_end": span.end}
    warehouse.insert("audit.ledger", row)
    chain.append(warehouse, "charge", number)
    return number


def _record_reading(
    warehouse: Warehouse, claim: Claim, payment: Payment, days: DateInterpretation
) -> None:
    """Keep in private where a payment's rows were read, and how they were given their days."""
    for source in claim.sources:
        record_locations(warehouse, source, payment.charge_id)
    reading = {**payment._asdict(), "location": claim.location.name, **vars(days)}
    below = [source.location.name for source in claim.children]
    warehouse.insert("private.readings", reading | {"child_locations": below or None})


def release_for_key(warehouse: Warehouse, claim: Claim) -> int | None:
    """The release already stored under this claim's key, if there is one."""
    earlier = warehouse.rows(
        f"SELECT k.*, release_id FROM private.keys k LEFT JOIN {DRAWS} d "
        "ON d.charge_id = k.charge_id AND d.part IS NOT DISTINCT FROM k.part "
        "WHERE k.name = ? AND key = ?",
        claim.name.lower(),
        claim.key,
    )
    elsewhere = read_elsewhere(warehouse, claim)
    if any(
        row["request_digest"] != claim.digest or Payment.of(row) in elsewhere for row in earlier
    ):
        raise UsageError(
            f"This key was used for {claim.name} with a different spec, `read`, ε, δ or period. "
            "Restore those to get the stored release, or use a new key."
        )
    return next((row["release_id"] for row in earlier if row["release_id"]), None)
