"""Find the series that serves a claim, and take its parts. None is ever handed back.

A series keeps the terms of its charge, whatever the spec says later. Only `renew` lets another
begin under its name, so no edit and no schedule can charge one unasked.
"""

from datetime import date
from fractions import Fraction

from diffgen.errors import BudgetError, UsageError
from diffgen.privacy.budget import Cost, release_budget
from diffgen.spec.epsilon_delta import exact, exact_delta, in_words
from diffgen.spelling import nearest
from warehouse.ledger import chain
from warehouse.ledger.amounts import amount, cost_fields, step_cost
from warehouse.ledger.anchor import require_whole_history
from warehouse.ledger.budgets import Budget, read_budgets
from warehouse.ledger.claim import Claim
from warehouse.ledger.overlaps import budget_command
from warehouse.ledger.series import Row, Series
from warehouse.ledger.units import child_sources
from warehouse.storage.database import Warehouse


def series_for(warehouse: Warehouse, claim: Claim) -> Series | None:
    """The series that has a part for this claim. None if the claim needs a charge of its own."""
    budget = read_budgets(warehouse.connection).get(claim.source)
    return series_in(budget, claim) if budget else None


def series_in(budget: Budget, claim: Claim) -> Series | None:
    """As `series_for`, in the claim's budget."""
    if not (series := budget.latest_series(claim.name)):
        return None
    if not claim.spec.series:
        raise BudgetError(
            f"{claim.name} is released in series, and its spec now has no `series`, so this one "
            "release would be charged all of its ε. Put `series` back, or give it another `name`."
        )
    if not (obstacle := _obstacle(series, claim)):
        return series
    if series.is_renewed:
        return None
    raise BudgetError(f"{obstacle} {_how_to_start_another(budget, claim)}")


def warning_of_lost_parts(budget: Budget, claim: Claim) -> str | None:
    """For a claim that would start a series while the last one still has parts."""
    last = budget.latest_series(claim.name)
    if not (last and last.left) or series_in(budget, claim):
        return None
    return (
        f"The series of {claim.name} is renewed, and the spec has other terms. So this run starts "
        f"a new series, at a new charge, and gives up the last one's parts: {last.left} unused."
    )


def run_budget(warehouse: Warehouse, claim: Claim) -> Cost:
    """What a run may spend, its readiness tests included."""
    series = series_for(warehouse, claim) if claim.spec.series else None
    return series.part if series else release_budget(claim.spec)


def _obstacle(series: Series, claim: Claim) -> str | None:
    spec, charge = claim.spec, series.charge
    charged = amount(charge, "epsilon"), amount(charge, "delta")
    began = f"The series of {spec.name} was charged {in_words(*charged)} for {series.size}"
    began += " releases" if series.size > 1 else " release"
    if not series.left:
        return f"{began}, and has no part left."
    if (spec.epsilon, spec.delta, spec.series) != (*charged, series.size):
        return (
            f"{began}, and the spec now says {in_words(spec.epsilon, spec.delta)} for "
            f"{spec.series}. To use the {series.left} left, put `epsilon`, `delta` and `series` "
            "back."
        )
    if child_sources(claim) != charge["child_sources"]:
        return (
            f"{began} of other related tables than the spec now has. To use the {series.left} "
            "left, put `tables` back."
        )
    return None


def _how_to_start_another(budget: Budget, claim: Claim) -> str:
    spec = claim.spec
    said = (
        f"To start another series, at a further {in_words(spec.epsilon, spec.delta)}, run "
        f"`diffgen budget renew {spec.name}`"
    )
    if command := command_to_afford(budget, spec.epsilon, spec.delta):
        said += f", and raise the cap with `{command}`"
    return f"{said}."


def command_to_afford(budget: Budget, epsilon: Fraction, delta: Fraction) -> str | None:
    """The command that gives the caps just enough room for such a series, if they lack it."""
    cap = max(budget.cap, budget.spent + epsilon)
    delta_cap = max(budget.delta_cap, budget.delta_spent + delta)
    if (cap, delta_cap) == (budget.cap, budget.delta_cap):
        return None
    caps = [exact(cap), *["--delta", exact_delta(delta_cap)] * bool(delta_cap)]
    return budget_command(budget.owner, caps, external=False)


def add_entry(
    warehouse: Warehouse, series: Series, claim: Claim, test: Cost | None, on: date
) -> Row:
    """Record a readiness `test` in the next part, or else the draw that takes the rest of it."""
    tested = Cost.total(map(step_cost, series.open_tests))
    entry = {
        "entry": chain.next_id(warehouse, "part"),
        "charge_id": series.charge["charge_id"],
        "part": series.used + 1,
        "is_test": bool(test),
        "purpose": "readiness test for " * bool(test) + claim.purpose,
        **cost_fields(test or series.part - tested),
        "period_start": claim.span and claim.span.start,
        "period_end": claim.span and claim.span.end,
        "taken_on": on,
    }
    warehouse.insert("audit.parts", entry)
    chain.append(warehouse, "part", entry["entry"])
    return entry


def renew(warehouse: Warehouse, name: str, on: date) -> str:
    """Let one more series follow the latest of this name, and return that one's source.

    It adds an entry that repeats the source's last one, so the caps stay as they are.
    """
    require_whole_history(warehouse)
    every = {
        own.charge["name"]: own
        for budget in read_budgets(warehouse.connection).values()
        for own in budget.series
    }
    if not (series := every.get(name.lower())):
        raise UsageError(
            f"No series of {name!r} has begun. The first release of a spec with `series` begins "
            f"one, and needs no renewal.{nearest(name, list(every))}"
        )
    source: str = series.charge["source"]
    if not series.is_renewed:
        last = warehouse.rows("FROM audit.budgets WHERE source = ? ORDER BY entry", source)[-1]
        with warehouse.transaction():
            number = chain.next_id(warehouse, "budget")
            entry = {"entry": number, "set_on": on, "renews": series.charge["charge_id"]}
            warehouse.insert("audit.budgets", last | entry)
            chain.append(warehouse, "budget", number)
    return source
