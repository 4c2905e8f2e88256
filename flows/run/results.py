"""What each stage hands to the next. All that is private in them is sealed."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from diffgen.measurements.steps import Step
from diffgen.privacy.counting import Counter
from diffgen.schema.calendar import Span
from expectations.claim import CheckedClaim
from expectations.discovery import CheckedDiscovery
from expectations.verdicts import Verdict
from flows.run.readiness import Trial
from flows.run.session import Sealed, Session
from warehouse.ledger.claim import Claim
from warehouse.releases.output import Output


@dataclass(frozen=True)
class Reading:
    """A claim and the snapshot of its source, which lasts until `resources` close.

    With a `trial`, the run must pass the readiness test before it is charged.
    """

    claim: Claim
    checked: CheckedClaim
    counter: Counter
    resources: ExitStack
    trial: Trial | None


@dataclass(frozen=True)
class Profiled:
    """As `Reading`, for a discovery."""

    claim: Claim
    checked: CheckedDiscovery
    resources: ExitStack
    trial: None = None


@dataclass(frozen=True)
class Permit:
    """The right to draw once. Only a committed charge makes one.

    `tests` has the ε of each readiness test that the run's own ε has paid for.
    """

    charge_id: int
    reading: Reading | Profiled
    tests: tuple[Fraction, ...]


@dataclass(frozen=True)
class PaidOutput:
    charge_id: int
    claim: Claim
    output: Output


@dataclass(frozen=True)
class Stored:
    """`charged` is false where an earlier run stored it."""

    session: Session
    release_id: int
    span: Span | None
    charged: bool
    verdicts: tuple[Verdict, ...] = ()


@dataclass(frozen=True)
class Planned:
    """`stored` is the earlier result that answers this run, if there is one. Then publish that."""

    session: Session
    source: str
    period: str | None
    stored: Stored | None
    claim: Sealed[Claim]


@dataclass(frozen=True)
class Validated:
    session: Session
    verdicts: tuple[Verdict, ...]
    reading: Sealed[Reading | Profiled]


@dataclass(frozen=True)
class Charged:
    session: Session
    verdicts: tuple[Verdict, ...]
    charge_id: int
    epsilon: Fraction
    permit: Sealed[Permit]
    delta: Fraction = Fraction(0)
    budget: dict[str, Any] = field(default_factory=dict, repr=False)
    charges: list[dict[str, Any]] = field(default_factory=list, repr=False)
    test_charge_ids: tuple[int, ...] = ()


@dataclass(frozen=True)
class Drawn:
    session: Session
    verdicts: tuple[Verdict, ...]
    steps: tuple[Step, ...]
    paid: Sealed[PaidOutput]


@dataclass(frozen=True)
class Checked:
    session: Session
    verdicts: tuple[Verdict, ...]
    paid: Sealed[PaidOutput]
