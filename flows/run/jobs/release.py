"""A release: noisy marginals of a source, and synthetic rows that are drawn from them."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from diffgen.schema.calendar import Span
from diffgen.schema.group_names import labels
from diffgen.spec import Spec
from flows.run.arguments import AnySpec, as_spec
from flows.run.jobs.counting import CountingData, CountingJob
from warehouse.ledger.claim import Claim
from warehouse.storage.database import Warehouse

if TYPE_CHECKING:
    from warehouse.releases.output import Output
    from warehouse.releases.versions import StoredRelease


def release_job(spec: AnySpec) -> "ReleaseJob":
    return ReleaseJob(as_spec(spec))


@dataclass(frozen=True)
class ReleaseJob(CountingJob):
    """The job that publishes all of a spec's columns, by the spec's own method."""

    kind = command = "release"
    name_suffix = ""
    runs_on_schedule = True

    @property
    def method(self) -> str:
        return self.spec.method

    def claim(
        self, warehouse: Warehouse, key: str | None, period: str | None, scheduled_for: datetime
    ) -> Claim:
        """The synthetic rows of a period must be dated inside it."""
        claim = super().claim(warehouse, key, period, scheduled_for)
        return replace(claim, spec=claim.spec.within(claim.span), has_synthetic_rows=True)

    def needs_floor(self, warehouse: Warehouse, source: str, span: Span | None) -> bool:
        return True

    def measure(self, spec: Spec, data: CountingData) -> "Output":
        # These bring in pandas, which `diffgen plan` does without.
        from diffgen.methods.release import draw_release
        from warehouse.releases.output import of_release

        return of_release(draw_release(spec, data.counter), data.row_types)

    @classmethod
    def receipt_fields(cls, stored: "StoredRelease") -> dict[str, Any]:
        columns = stored.spec.columns
        cut = {columns[a.column].name: list(labels(columns[a.column], a)) for a in stored.cut}
        return {"cut": cut}

    @classmethod
    def how_to_review(cls, name: str, version: int) -> str:
        return f"Read `diffgen report {name} --version {version}`"
