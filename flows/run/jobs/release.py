"""A release: noisy marginals of a source, and synthetic rows that are drawn from them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from math import comb
from typing import TYPE_CHECKING, Any

from diffgen.errors import SpecError
from diffgen.schema.calendar import Span
from diffgen.schema.group_names import labels
from diffgen.spec import Spec
from diffgen.spec.names import LINKS_SUFFIX
from diffgen.spec.public_tables import with_public_keys
from flows.run.arguments import AnySpec, as_spec
from flows.run.jobs.counting import CountingData, CountingJob
from flows.run.jobs.job import CheckedInput, claimed_source
from warehouse.ledger.claim import Claim
from warehouse.ledger.overlaps import refuse_private
from warehouse.sources.public_tables import PublicTable, read_public_table
from warehouse.sources.request import Source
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
        spec, public = with_public_tables(warehouse, claim.spec)
        try:
            spec = spec.within(claim.span)
        except SpecError as error:
            if period:
                raise
            raise SpecError(
                f"{error} That is the last complete period, which is the default. Name another "
                "with `--period`, or widen the spec's dates."
            ) from None
        return replace(claim, spec=spec, has_synthetic_rows=True, public_tables=public)

    def needs_floor(self, warehouse: Warehouse, source: str, span: Span | None) -> bool:
        return True

    @contextmanager
    def check(self, warehouse: Warehouse, claim: Claim) -> Iterator[CheckedInput[CountingData]]:
        """Also load the algorithm, so that a broken installation fails before the charge."""
        import diffgen.methods.release  # noqa: F401

        with super().check(warehouse, claim) as checked:
            yield checked

    def measure(self, spec: Spec, data: CountingData) -> "Output":
        # These bring in pandas, which `diffgen plan` does without.
        from diffgen.methods.release import draw_release
        from warehouse.releases.output import of_release

        return of_release(draw_release(spec, *data.counters), data.row_types, data.public_tables)

    @classmethod
    def receipt_fields(cls, stored: "StoredRelease") -> dict[str, Any]:
        columns = stored.spec.columns
        cut = {columns[a.column].name: list(labels(columns[a.column], a)) for a in stored.cut}
        return {"cut": cut} | {name: stored.row.get(name) for name in ("verdict", "margin_factor")}

    @classmethod
    def how_to_review(cls, name: str, version: int) -> str:
        return f"Read `diffgen report {name} --version {version}`"

    @staticmethod
    def describe_contents(stored: "StoredRelease") -> str:
        """A sentence on what a published version holds."""
        rows = [f"{own.row_count:,} in {_table_name(own, '_rows')}" for own in stored.tables]
        others = len(stored.records("tables")) - len(rows)
        listed = ", ".join(rows).replace(" in ", " synthetic rows in ", 1)
        return f"{listed}, and {others} more tables."

    @staticmethod
    def describe_accuracy(stored: "StoredRelease") -> list[str]:
        """Sentences on how far to trust a published version, from what was published with it."""
        spec, links, lines = stored.spec, stored.layout.links, []
        if stored.capped_at:
            lines.append(
                f"It counts at most {stored.capped_at} of each person's rows, so people with "
                'more are under-counted. "True" below means true of the rows that were counted.'
            )
        if weight := spec.table.weight:
            lines.append(
                f"For figures of the population, weight the rows by {weight}. The noisy tables "
                "and the verdicts are of the sample, with no weights."
            )
        if stored.row.get("margin_factor") is None:
            lines.append("A figure from the rows has no margin, as there are no replicates.")
        else:
            lines.append("`diffgen ask` gives any figure from the rows with its 95% margin.")
        if links is not None and (pairs := comb(len(spec.columns), 2)):
            kept = sum(link.verdict == "kept" for link in links)
            lines.append(
                f"A check confirmed {kept:,} of {pairs:,} pairs of columns as close to the true "
                f"ones{', and the rest may or may not be' * (kept < pairs)}. "
                f"{_table_name(stored, LINKS_SUFFIX)} says which."
            )
        lines.append(
            f"Each _noisy_count of {_table_name(stored)} is within ±{stored.row['error_margin']:,}"
            " of the true count, 95 times in 100. No figure counts rows that the spec drops."
        )
        return lines


def with_public_tables(warehouse: Warehouse, spec: Spec) -> tuple[Spec, dict[str, PublicTable]]:
    """Read a spec's public tables, and give their keys to the columns that refer to them."""
    tables = {}
    for name, keys in (spec.document.public_tables or {}).items():
        source = Source.of_public(spec, name)
        private = (claimed_source(warehouse, Source.of(own)) for own in spec.table_specs)
        refuse_private(warehouse, name, claimed_source(warehouse, source), private)
        tables[name] = read_public_table(warehouse, source, keys.key)
    return with_public_keys(spec, {name: own.labels for name, own in tables.items()}), tables


def _table_name(stored: "StoredRelease", suffix: str = "") -> str:
    return f"released.{stored.row['name']}_v{stored.row['version']}{stored.prefix}{suffix}"
