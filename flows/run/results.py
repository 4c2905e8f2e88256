"""The values that each stage hands to the next. All that is private in them is sealed."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from diffgen.measurements.steps import Step
from diffgen.privacy.budget import Cost
from diffgen.schema.calendar import Span
from expectations.verdicts import Verdict
from flows.run.jobs.job import CheckedInput, Job
from flows.run.session import JobSession
from flows.run.state import Sealed
from warehouse.ledger.claim import Claim
from warehouse.ledger.readiness import PaidTest
from warehouse.ledger.series import Payment
from warehouse.releases.output import Output


@dataclass(frozen=True)
class ValidatedJob:
    """A job with its claim and its checked input, which can be read until `resources` close."""

    job: Job[Any]
    claim: Claim
    checked: CheckedInput[Any]
    resources: ExitStack


@dataclass(frozen=True)
class DrawPermit:
    """The right to draw noise once for a validated job. Only a committed charge makes one.

    `budget` is what the run may spend, and its readiness `tests` have had a share of that.
    """

    payment: Payment
    validated: ValidatedJob
    budget: Cost
    tests: tuple[PaidTest, ...]


@dataclass(frozen=True)
class PaidOutput:
    """The noisy output of a draw, with what paid for it, and the run's whole `budget`."""

    payment: Payment
    claim: Claim
    budget: Cost
    output: Output


@dataclass(frozen=True)
class Stored:
    """The result of `store`: a version in the warehouse. An earlier run's has `charged` false."""

    session: JobSession
    release_id: int
    span: Span | None
    charged: bool
    verdicts: tuple[Verdict, ...] = ()


@dataclass(frozen=True)
class Planned:
    """The result of `plan`: what the run asks of its budget.

    `stored` is the earlier result that answers this run, if there is one. Then publish that.
    """

    session: JobSession
    source: str
    period: str | None
    stored: Stored | None
    claim: Sealed[Claim]


@dataclass(frozen=True)
class Validated:
    """The result of `validate`: the checks that the source passed, and its sealed snapshot."""

    session: JobSession
    verdicts: tuple[Verdict, ...]
    validated: Sealed[ValidatedJob]


@dataclass(frozen=True)
class Charged:
    """The result of `charge`: the ledger's new entry, the budget after it, and a permit to draw.

    In a series, the run took this `part` of the charge, and `epsilon` and `delta` are the whole.
    """

    session: JobSession
    verdicts: tuple[Verdict, ...]
    charge_id: int
    epsilon: Fraction
    permit: Sealed[DrawPermit]
    delta: Fraction = Fraction(0)
    budget: dict[str, Any] = field(default_factory=dict, repr=False)
    charges: list[dict[str, Any]] = field(default_factory=list, repr=False)
    test_charge_ids: tuple[int, ...] = ()
    part: int | None = None


@dataclass(frozen=True)
class Drawn:
    """The result of `draw`: the steps that spent the charge, and their sealed output."""

    session: JobSession
    verdicts: tuple[Verdict, ...]
    steps: tuple[Step, ...]
    paid: Sealed[PaidOutput]


@dataclass(frozen=True)
class Checked:
    """The result of `check_output`: an output that may be stored."""

    session: JobSession
    verdicts: tuple[Verdict, ...]
    paid: Sealed[PaidOutput]
