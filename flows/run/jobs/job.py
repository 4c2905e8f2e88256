"""The interface between the stages and a kind of job."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

from diffgen.schema.calendar import Span
from diffgen.spec import Spec
from flows.run.arguments import as_spec
from flows.run.periods import choose_span
from warehouse.ledger.charges import DateInterpretation, source_name
from warehouse.ledger.claim import Claim, ClaimedSource
from warehouse.ledger.requests import request_digest
from warehouse.ledger.series import DRAWS
from warehouse.sources.opening import locate_source
from warehouse.sources.request import Source
from warehouse.storage.database import Warehouse
from warehouse.storage.names import fold_name

if TYPE_CHECKING:
    from expectations.verdicts import Verdict
    from flows.run.readiness import ReadinessInput
    from warehouse.releases.output import Output
    from warehouse.releases.versions import StoredRelease

# What a job's `check` opens, and its `draw` reads. It gives access to true rows.
Data = TypeVar("Data")
# What Prefect's server is shown in place of a parameter's value.
HIDDEN = "<hidden>"


@dataclass(frozen=True)
class CheckedInput(Generic[Data]):
    """A source that has passed a job's checks, as `Job.check` hands it to the stages.

    `days` says how the rows' dates were read, for the ledger. With `readiness`, the run must pass
    the readiness test before it is charged.
    """

    data: Data
    verdicts: "tuple[Verdict, ...]"
    days: DateInterpretation = field(default_factory=DateInterpretation)
    readiness: "ReadinessInput | None" = None


@dataclass(frozen=True)
class Job(ABC, Generic[Data]):
    """A request to spend budget on a source, such as a release or a query.

    The stages call `claim`, `check` and `draw` in that order, and charge between the last two. The
    class methods serve where there is no job, but only a flow's parameters or a stored version.
    """

    # Stored as `audit.releases.kind`. It is also the name of the job's module.
    kind: ClassVar[str]
    # The name of the job's flow and command.
    command: ClassVar[str]
    # Follows the spec's name in the published name. No spec's own may hold `_query` or `_tree`.
    name_suffix: ClassVar[str]
    # Whether the same request is served its stored answer for free, even with no key.
    reuses_answers: ClassVar[bool] = False
    # Whether a schedule runs this kind, so that one late run can stand in for the missed ones.
    runs_on_schedule: ClassVar[bool] = False

    spec: Spec

    @property
    def name(self) -> str:
        """The name that the result is published under."""
        return self.spec.name + self.name_suffix

    @property
    @abstractmethod
    def method(self) -> str:
        """The algorithm, as `audit.releases` names it."""

    @property
    def request(self) -> str | None:
        """What was asked beyond the spec, in words that may be published."""
        return None

    @property
    def identity(self) -> object:
        """Whatever else tells two requests apart. Stored digests depend on its exact value."""
        return None

    def with_defaults(self, warehouse: Warehouse) -> Self:
        """The job with anything that it left open taken from the ledger."""
        return self

    def claim(
        self, warehouse: Warehouse, key: str | None, period: str | None, scheduled_for: datetime
    ) -> Claim:
        """What the job asks of its source's budget, worked out from public facts alone."""
        spec, source = self.spec, source_name(warehouse, Source.of(self.spec))
        span = choose_span(spec.name, spec.period, period, scheduled_for)
        label = span.label if span else None
        return Claim(
            spec=spec,
            source=source,
            kind=self.kind,
            name=self.name,
            method=self.method,
            request=self.request,
            # A charge is public whatever becomes of its answer, so it leaves out what was asked.
            purpose=f"{self.kind} {spec.name}" + (f" for {label}" if label else ""),
            span=span,
            key=key,
            digest=request_digest(spec, source, label, self.request, self.identity),
            location=locate_source(Source.of(spec)),
            has_floor=self.needs_floor(warehouse, source, span),
            children=tuple(_claimed_child(warehouse, own) for own in spec.table_specs[1:]),
        )

    def needs_floor(self, warehouse: Warehouse, source: str, span: Span | None) -> bool:
        """Whether a readiness test should stop the run when the source is nearly empty.

        A small ε sets a high floor. So by default there is one only where a load may be late: in a
        period for which nothing has been stored yet.
        """
        return span is not None and not warehouse.rows(
            f"SELECT 1 FROM {DRAWS} WHERE release_id IS NOT NULL "
            "AND source = ? AND period_start = ? AND period_end = ? LIMIT 1",
            source,
            span.start,
            span.end,
        )

    @abstractmethod
    def check(
        self, warehouse: Warehouse, claim: Claim
    ) -> AbstractContextManager[CheckedInput[Data]]:
        """Read the source once, and refuse all that can be foreseen to fail. Draw no noise.

        The data can be read for as long as the context lasts.
        """

    @abstractmethod
    def draw(self, spec: Spec, data: Data) -> "Output":
        """Run the private algorithm, and lay its result out as the tables to store.

        Spend the budget of this `spec`, not the job's own: a readiness test may have had a share.
        """

    @classmethod
    def spec_of_call(cls, parameters: Mapping[str, Any]) -> Spec:
        """The spec that the job's flow was called with, which names the run and its events."""
        return as_spec(parameters["spec"])

    @classmethod
    def redact(cls, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """The flow's parameters as the server may see them: no key, and a spec by its path."""
        shown = with_paths_only(parameters, "spec")
        if shown.get("key") is not None:
            shown["key"] = HIDDEN
        return shown

    @classmethod
    def receipt_fields(cls, stored: "StoredRelease") -> dict[str, Any]:
        """The fields of a published version's receipt that only this kind fills in."""
        return {}

    @classmethod
    def how_to_review(cls, name: str, version: int) -> str:
        """What an officer should read before deciding on a held version."""
        return f"Read released.{name}_v{version} in the warehouse"


def claimed_source(warehouse: Warehouse, source: Source) -> ClaimedSource:
    return ClaimedSource(source_name(warehouse, source), locate_source(source), bool(source.read))


def _claimed_child(warehouse: Warehouse, spec: Spec) -> ClaimedSource:
    path = tuple(fold_name(link.column) for link in spec.schema.links_to_root(spec.position))
    return replace(claimed_source(warehouse, Source.of(spec)), unit_path=path)


def with_paths_only(parameters: Mapping[str, Any], *names: str) -> dict[str, Any]:
    """A copy in which each named parameter, unless it is text or a path, shows only its type."""
    return dict(parameters) | {
        name: f"<{type(parameters[name]).__name__}>"
        for name in names
        if not isinstance(parameters.get(name), str | Path | None)
    }
