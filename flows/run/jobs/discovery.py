"""A discovery: a spec's categories and bounds, found privately from a table that has no spec."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from diffgen.errors import UsageError
from diffgen.methods.discovery.method import discover
from diffgen.privacy.budget import Cost
from diffgen.privacy.meter import Meter
from diffgen.spec import Spec
from diffgen.spec.epsilon_delta import exact, in_words
from diffgen.spec.names import is_variable
from diffgen.spec.partial import AnyPartial, Partial, read_partial
from expectations.discovery import CheckedDiscovery, check_discovery
from flows.run.callbacks import tell_steward
from flows.run.cron import check_schedule
from flows.run.jobs.job import HIDDEN, CheckedInput, Job, with_paths_only
from flows.run.receipt import Receipt
from warehouse.drafting.discovered_spec import write_spec
from warehouse.drafting.name_hints import release_name
from warehouse.drafting.yaml_writer import local_lines
from warehouse.ledger.budgets import read_budgets
from warehouse.ledger.charges import source_name
from warehouse.ledger.claim import Claim
from warehouse.releases.output import Output, of_discovery
from warehouse.releases.versions import StoredRelease
from warehouse.sources.request import Source
from warehouse.storage.database import Warehouse
from warehouse.storage.names import canonical_name, name_parts

# Stands in a published step for a column whose name must not be published.
UNNAMED = "a column that was left out"


def discovery_job(
    table: str,
    epsilon: str | float,
    delta: str | float | None = None,
    *,
    unit: str | None = None,
    label: str | None = None,
    partial: AnyPartial = None,
    postgres: str | None = None,
) -> "DiscoveryJob":
    if "://" in table:
        raise UsageError("Name a table. For Postgres, put its address in a variable: --postgres.")
    given = {
        "source": canonical_name(table) if postgres else table,
        "unit": unit if unit in (None, "row") else {"column": unit},
        "label": label,
        "read": None if postgres is None else {"postgres": postgres, "table": table},
    }
    stated = read_partial(partial, release_name(name_parts(table)[-1]), given)
    return _job_for(stated, epsilon, delta)


def _job_for(partial: Partial, epsilon: str | float, delta: str | float | None) -> "DiscoveryJob":
    outline = partial.outline
    check_schedule(outline.name, outline.schedule)
    if outline.read and outline.read.spark:
        raise UsageError("A discovery does not run on Spark. Take `spark` out of `read` for it.")
    person = outline.unit.person
    keys = {
        "name": outline.name,
        "source": outline.source,
        "epsilon": epsilon,
        "delta": delta,
        "unit": {"column": person} if person else "row",
        "read": partial.local.get("read"),
        "approval": outline.document.approval,
    }
    return DiscoveryJob(Spec.outline(keys, origin="The discovery"), partial)


@dataclass(frozen=True)
class DiscoveryJob(Job[CheckedDiscovery]):
    """The job that completes a `partial` spec from the data, and publishes the result as YAML.

    Its own `spec` has no columns and no period: it says whose budget pays, and how much.
    """

    kind = "discovery"
    command = "discover"
    name_suffix = "_query_domains"

    partial: Partial

    @property
    def method(self) -> str:
        return "discovery"

    @property
    def request(self) -> str:
        return "domains"

    @property
    def identity(self) -> object:
        return [self.partial.keys, list(self.partial.columns)]

    def with_defaults(self, warehouse: Warehouse) -> "DiscoveryJob":
        """A discovery that names no unit takes the one that its budget's first charge fixed."""
        if "unit" in self.partial.keys:
            return self
        budget = read_budgets(warehouse.connection).get(
            source_name(warehouse, Source.of(self.spec))
        )
        person = budget.charges[0]["unit_column"] if budget and budget.charges else None
        if person is None:
            return self
        epsilon, delta = exact(self.spec.epsilon), self.spec.document.delta
        return _job_for(self.partial.with_person(person), epsilon, delta)

    def claim(
        self, warehouse: Warehouse, key: str | None, period: str | None, scheduled_for: datetime
    ) -> Claim:
        """Its digest stays private, as the partial spec may name what the found one leaves out."""
        claim = super().claim(warehouse, key, period, scheduled_for)
        return replace(claim, publishes_digest=False, unit_is_an_option=True)

    @contextmanager
    def check(self, warehouse: Warehouse, claim: Claim) -> Iterator[CheckedInput[CheckedDiscovery]]:
        with check_discovery(warehouse, claim, self.partial) as checked:
            yield CheckedInput(checked, tuple(checked.verdicts), checked.days)

    def draw(self, spec: Spec, data: CheckedDiscovery) -> Output:
        plan, meter = data.plan, Meter(Cost(spec.epsilon), delta=spec.delta)
        found = discover(
            plan.to_discover,
            data.profiler,
            meter,
            choose_columns=bool(spec.delta) and plan.names_may_be_private,
            most_columns=plan.free_columns,
        )
        written = write_spec(plan, found, in_words(spec.epsilon, spec.delta))
        left_out = written.left_out
        steps = [
            replace(step, purpose=UNNAMED) if found.step_columns.get(n) in left_out else step
            for n, step in enumerate(meter.steps)
        ]
        if left_out:
            lines = "\n".join(f"  {name!r}: {why.reason}." for name, why in left_out.items())
            plan.keep_privately(lines)
            tell_steward(f"For you alone: these columns were left out.\n{lines}")
        return of_discovery(written.text, written.outcomes, steps, written.advice)

    def with_local_keys(self, receipt: Receipt) -> Receipt:
        """Add to the receipt's `spec` the keys that are never published, such as `read`."""
        if receipt.spec is None:
            return receipt
        return replace(receipt, spec=receipt.spec + local_lines(self.partial.local))

    @classmethod
    def spec_of_call(cls, parameters: Mapping[str, Any]) -> Spec:
        asked = {k: v for k, v in parameters.items() if k not in ("warehouse", "key")}
        return discovery_job(**asked).spec

    @classmethod
    def redact(cls, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """A connection string may be given by mistake for the table, or for its variable's name."""
        shown = super().redact(parameters)
        if shown.get("postgres") is not None and not is_variable(shown["postgres"]):
            shown["postgres"] = HIDDEN
        if "://" in str(shown.get("table")):
            shown["table"] = HIDDEN
        return with_paths_only(shown, "partial", "table")

    @classmethod
    def receipt_fields(cls, stored: StoredRelease) -> dict[str, Any]:
        return {"spec": stored.found_spec}
