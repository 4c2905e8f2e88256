"""The sentences about a run's result that the terminal and Prefect share."""

from collections.abc import Mapping
from typing import Any

from diffgen.spec import Spec
from diffgen.spec.epsilon_delta import in_words
from flows.run.jobs import job_class
from flows.run.receipt import Receipt
from flows.run.version_statuses import VersionStatus
from warehouse.ledger.series import series_in_words
from warehouse.storage.status import HELD, PUBLISHED


def title(receipt: Receipt) -> str:
    period = f" for {receipt.period}" if receipt.period else ""
    return f"{receipt.name} v{receipt.version}{period}"


def cost_of_run(spec: Spec) -> str:
    """What a run of this spec spends, as in `ε=1`."""
    whole = in_words(spec.epsilon, spec.delta)
    return f"1 part of a series of {spec.series} ({whole} in all)" if spec.series else whole


def cost_of_version(receipt: Receipt) -> str:
    whole, series = in_words(receipt.epsilon_exact, receipt.delta_exact), receipt.series
    return (
        f"part {series['part']} of a series of {series['parts']} ({whole} in all)"
        if series
        else whole
    )


def outcome_of(receipt: Receipt) -> str:
    cost = cost_of_version(receipt)
    if receipt.status == PUBLISHED:
        if receipt.charged:
            return f"Published {title(receipt)}, {'as' if receipt.series else 'at'} {cost}."
        return f"{title(receipt)} was already stored. Served the stored version. No ε was spent."
    if receipt.status == HELD:
        paid = f"It is {cost}" if receipt.series else f"{cost} was spent"
        paid = paid if receipt.charged else "It was already stored. No ε was spent"
        return f"{title(receipt)} is awaiting approval, and its tables are not published. {paid}."
    return f"{title(receipt)} was {receipt.status}, and stays unpublished. No ε was spent."


def how_to_decide(version: Receipt | VersionStatus) -> str:
    """What an officer does next about a version that is held."""
    read = job_class(version.kind).how_to_review(version.name, version.version)
    which = f"{version.name} --version {version.version}"
    return f"{read}, then run `diffgen approve {which} --by WHO`, or `diffgen reject`."


def budget_totals(budget: Mapping[str, Any]) -> list[str]:
    """The cap of a receipt's `budget`, and what is spent and left: of ε, and then of any δ."""
    amounts = "cap {cap_exact}, spent {spent_exact}, left {left_exact}".format(**budget)
    worst = f", on its dearest period, {budget['worst_period']}" if budget["worst_period"] else ""
    lines = [f"Budget of {budget['source']}: {amounts}{worst}."]
    if budget["delta_cap"] or budget["delta_spent"]:
        lines.append(
            f"Its δ: cap {budget['delta_cap_exact']}, spent {budget['delta_spent_exact']}, "
            f"left {budget['delta_left_exact']}."
        )
    return lines


def parts_left(budget: Mapping[str, Any]) -> list[str]:
    """What each running series of a receipt's `budget` has left."""
    return [series_in_words(series) for series in budget["series"] if not series["ended"]]


def all_that_is_left(budget: Mapping[str, Any]) -> str:
    return " ".join([*parts_left(budget), budget_left(budget)])


def budget_left(budget: Mapping[str, Any]) -> str:
    """What a receipt's `budget` has left, and for which periods."""

    def left(key: str) -> str:
        delta = f" (δ={budget[f'delta_{key}']})" if budget["delta_cap"] else ""
        return f"{budget[key]}{delta}"

    if budget.get("next_period"):
        return (
            f"Budget left: {left('left_for_period')} for {budget['period']}, and "
            f"{left('left_for_next_period')} for {budget['next_period']}."
        )
    scope = ", for all periods together" if budget.get("period") else ""
    if worst := budget["worst_period"]:
        scope = f" for {worst}, and {budget['left_for_new_period']} for a new period"
    return f"Budget left: {left('left_exact')}{scope}."
