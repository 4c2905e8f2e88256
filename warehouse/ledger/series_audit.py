"""Prove from the audit tables that no series had more than its parts."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from diffgen.privacy.budget import Cost, fit_charge, fit_part
from warehouse.ledger.amounts import amount, step_cost
from warehouse.ledger.series import Payment, Row, Series

# The fields in which a release must equal the charge of its series.
_AS_CHARGED = ("source", "epsilon_exact", "delta_exact")


def series_problems(
    ledger: Mapping[int, Row],
    entries: Sequence[Row],
    releases: Sequence[Row],
    steps: Mapping[int, list[Cost]],
) -> list[str]:
    """A sentence for each break in: steps ≤ their part's entries ≤ ρ / N, and ρ fits (ε, δ).

    `releases` are those that have a part, or whose charge is a series'.
    """
    every = {number: Series(row) for number, row in ledger.items() if row.get("series") is not None}
    found = [
        f"the series of charge {number} has more to divide than was charged for all time"
        for number, series in every.items()
        if not _is_paid_for(series)
    ]
    parts = defaultdict[Payment, list[Row]](list)
    for entry in entries:
        parts[Payment.of(entry)].append(entry)
    for (number, part), own in parts.items():
        title, series = f"part {part} of charge {number}", every.get(number)
        if series is None or part not in range(1, series.size + 1):
            found.append(f"{title} is none of the parts that were charged")
        elif sum(not entry["is_test"] for entry in own) > 1:
            found.append(f"{title} was drawn on more than once")
        elif not fit_part(list(map(step_cost, own)), series.part):
            found.append(f"{title} took more than an equal part")
    sharing = Counter(map(Payment.of, releases))
    for release in releases:
        number, payment = release["release_id"], Payment.of(release)
        own, charge = parts.get(payment, []), ledger.get(payment.charge_id, {})
        if (
            all(entry["is_test"] for entry in own)
            or sharing[payment] > 1
            or any(release.get(key) != charge.get(key) for key in _AS_CHARGED)
        ):
            found.append(f"release {number} has no part of its own that matches it")
        elif not fit_part(steps[number], Cost.total(map(step_cost, own))):
            found.append(f"the steps of release {number} spend more than its part")
    return found


def _is_paid_for(series: Series) -> bool:
    charge = series.charge
    charged = amount(charge, "epsilon"), amount(charge, "delta")
    covers_all_time = charge["period_start"] is None
    return covers_all_time and series.size > 0 and fit_charge([step_cost(charge)], *charged)
