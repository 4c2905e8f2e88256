"""A series: one charge of (ε, δ) that pays for N releases, each with an equal part of it.

`audit.ledger` has the charge, and `audit.parts` has an entry for each use of a part: any readiness
tests, and then one draw. Parts are taken in order, so only the latest can still be open. A stop
leaves its part open for the next try, whichever period that is for.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from diffgen.privacy.budget import Cost
from diffgen.spec.epsilon_delta import exact, exact_delta
from warehouse.ledger.amounts import amount, step_cost

Row = dict[str, Any]

# Each payment for a draw, with the version that it stored, if any. It needs the current format.
DRAWS = """(
    SELECT paid.*, release_id, flow_run_id FROM (
        SELECT charge_id, NULL AS part, name, source, purpose, period_start, period_end
        FROM audit.ledger WHERE series IS NULL AND test_for IS NULL
        UNION ALL
        SELECT charge_id, part, name, source, p.purpose, p.period_start, p.period_end
        FROM audit.parts p JOIN audit.ledger USING (charge_id) WHERE NOT is_test
    ) paid LEFT JOIN audit.releases r
    ON r.charge_id = paid.charge_id AND r.part IS NOT DISTINCT FROM paid.part
)"""


class Payment(NamedTuple):
    """What paid for one draw: a charge, or one `part` of a series' charge."""

    charge_id: int
    part: int | None = None

    @classmethod
    def of(cls, row: Row) -> "Payment":
        return cls(row["charge_id"], row.get("part"))


@dataclass(frozen=True)
class Series:
    """A series' row of `audit.ledger`, and its rows of `audit.parts`, oldest first.

    Once it `is_renewed`, the next run that it cannot serve may start another. It `has_ended` when
    one has, and any parts that it had left are then lost.
    """

    charge: Row
    entries: tuple[Row, ...] = ()
    is_renewed: bool = False
    has_ended: bool = False

    @property
    def size(self) -> int:
        return int(self.charge["series"])

    @property
    def part(self) -> Cost:
        """What each release may spend, by the ρ that was recorded with the charge."""
        return step_cost(self.charge) / self.size

    @property
    def open_tests(self) -> list[Row]:
        """The readiness tests in the latest part, unless a draw has closed it."""
        latest = [entry for entry in self.entries if entry["part"] == self._latest_part]
        return latest if all(entry["is_test"] for entry in latest) else []

    @property
    def used(self) -> int:
        return self._latest_part - bool(self.open_tests)

    @property
    def left(self) -> int:
        return 0 if self.has_ended else max(self.size - self.used, 0)

    @property
    def _latest_part(self) -> int:
        return int(max((entry["part"] for entry in self.entries), default=0))

    def describe(self) -> Row:
        """The fields that commands print and export."""
        charge = self.charge
        return {
            **{key: charge[key] for key in ("name", "charge_id")},
            "epsilon_exact": exact(amount(charge, "epsilon")),
            "delta_exact": exact_delta(amount(charge, "delta")),
            "rho": charge["rho"],
            "parts": self.size,
            "parts_used": self.used,
            "parts_left": self.left,
            "renewed": self.is_renewed,
            "ended": self.has_ended,
        }


def series_among(
    charges: Sequence[Row], entries: Sequence[Row], settings: Sequence[Row]
) -> tuple[Series, ...]:
    """The series in these rows of `audit.ledger`, by those of `audit.parts` and `audit.budgets`."""
    opened = [charge for charge in charges if charge.get("series")]
    latest = {charge["name"]: charge["charge_id"] for charge in opened}
    renewed = {setting.get("renews") for setting in settings}
    return tuple(
        Series(
            charge,
            tuple(entry for entry in entries if entry["charge_id"] == charge["charge_id"]),
            is_renewed=charge["charge_id"] in renewed,
            has_ended=latest[charge["name"]] != charge["charge_id"],
        )
        for charge in opened
    )


def series_in_words(series: Row) -> str:
    """A sentence on what a described series has left."""
    name, parts, left = series["name"], series["parts"], series["parts_left"]
    if series["ended"]:
        return f"An earlier series of {name} used {series['parts_used']} of its {parts} parts."
    said = f"The series of {name} has {left or 'none'} of its {parts} parts left."
    return f"{said} It is renewed, so another may follow it." if series["renewed"] else said
