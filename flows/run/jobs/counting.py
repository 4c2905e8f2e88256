"""The part that releases, queries and trees share: they count rows over a spec's public domain.

`diffgen plan` makes a claim, and must start without pandas. So what needs it is imported late.
"""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from diffgen.spec import Spec
from flows.run.callbacks import tell_steward
from flows.run.jobs.job import CheckedInput, Job
from warehouse.ledger.claim import Claim
from warehouse.storage.database import Warehouse

if TYPE_CHECKING:
    from diffgen.privacy.counting import Counter
    from warehouse.releases.output import Output
    from warehouse.sources.public_tables import PublicTable


@dataclass(frozen=True)
class CountingData:
    """The true counts of each table's snapshot, and the SQL types of its released rows."""

    counters: "Sequence[Counter]"
    row_types: Sequence[Mapping[str, str]]
    public_tables: "Mapping[str, PublicTable]"

    @property
    def counter(self) -> "Counter":
        """That of a job which reads one table."""
        (only,) = self.counters
        return only


class CountingJob(Job[CountingData]):
    """A job that checks its source against the spec, and then measures it through a `Counter`."""

    @contextmanager
    def check(self, warehouse: Warehouse, claim: Claim) -> Iterator[CheckedInput[CountingData]]:
        """A recurring spec leaves faulty rows and `min_rows` to the noisy readiness test."""
        from expectations.claim import check_claim
        from flows.run.readiness import prepare_readiness_test

        with check_claim(warehouse, claim, exactly=not claim.spec.is_recurring) as checked:
            readiness = prepare_readiness_test(warehouse, claim, checked.sources)
            data = CountingData(
                checked.root.snapshot.counters(), checked.types, claim.public_tables
            )
            for note in checked.notes:
                tell_steward(f"For you alone: {note}")
            yield CheckedInput(data, tuple(checked.verdicts), checked.days, readiness)

    def draw(self, spec: Spec, data: CountingData) -> "Output":
        """Measure, and say of each sum that it leaves out any row with a stray value.

        That is for a recurring spec with no `otherwise`. A sum's own advice covers a stated one.
        """
        from diffgen.synthesis.totals import past_the_bounds

        output = self.measure(spec, data)
        advice = [
            past_the_bounds(own.columns[place])
            for own in spec.table_specs
            for place in own.domain.summed
            if own.columns[place] in own.lenient_columns
        ]
        return replace(output, advice=[*output.advice, *advice])

    @abstractmethod
    def measure(self, spec: Spec, data: CountingData) -> "Output":
        """Run the private algorithm at the ε of `spec`."""
