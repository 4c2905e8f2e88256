"""A discovery: a spec's categories and bounds, found privately from a table that has no spec."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from diffgen.errors import BudgetError, UsageError
from diffgen.methods.discovery.method import discover
from diffgen.privacy.budget import Cost
from diffgen.privacy.meter import Meter
from diffgen.spec import Spec
from diffgen.spec.epsilon_delta import exact, in_words
from diffgen.spec.names import is_variable
from diffgen.spec.partial import AnyPartial, Partial, read_partial
from diffgen.spec.partial_tree import PartialTree
from expectations.discovery import CheckedDiscovery, check_discovery
from flows.run.callbacks import tell_steward
from flows.run.cron import check_schedule
from flows.run.jobs.job import HIDDEN, CheckedInput, Job, with_paths_only
from flows.run.receipt import Receipt
from warehouse.drafting.discovered_spec import with_local_keys, write_spec
from warehouse.drafting.discovery_tree import ADVICE_TO_CHOOSE, Linked, lacks_links, link_tables
from warehouse.drafting.name_hints import release_name
from warehouse.ledger.budgets import read_budgets
from warehouse.ledger.charges import missing_commands, source_name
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
    single: bool = False,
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
    if single and stated.related.get("tables"):
        raise UsageError(f"{stated.origin} has `tables`, and --single is for one table alone.")
    return _job_for(Linked(stated), epsilon, delta, single=single)


def _job_for(
    linked: Linked, epsilon: str | float, delta: str | float | None, *, single: bool
) -> "DiscoveryJob":
    """Until its links are known, the job of a tree is that of its root."""
    partial, outline = linked.partial, linked.partial.outline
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
    keys |= {} if lacks_links(partial) else PartialTree.of(partial).joining_keys()
    return DiscoveryJob(Spec.outline(keys, origin="The discovery"), linked, single)


@dataclass(frozen=True)
class DiscoveryJob(Job[CheckedDiscovery]):
    """The job that completes a partial spec from the data, and publishes the result as YAML.

    Its own `spec` has no period, and no columns but the keys that join its tables: it says whose
    budget pays, and how much. Unless it is `single`, it covers the tables below its source too.
    """

    kind = "discovery"
    command = "discover"
    name_suffix = "_query_domains"

    linked: Linked
    single: bool

    @property
    def partial(self) -> Partial:
        return self.linked.partial

    @property
    def method(self) -> str:
        return "discovery"

    @property
    def request(self) -> str:
        return "domains"

    @property
    def identity(self) -> object:
        root, *below = PartialTree.of(self.partial).partials.values()
        others = [root.joins, root.related, *([own.keys, list(own.columns)] for own in below)]
        return [root.keys, list(root.columns), *(others if root.joins or root.related else ())]

    def with_defaults(self, warehouse: Warehouse) -> "DiscoveryJob":
        """Find the tables' links. A lone table with no unit takes the one that its budget has."""
        linked = self.linked
        budget = read_budgets(warehouse.connection).get(
            source_name(warehouse, Source.of(self.spec))
        )
        if not self.single:
            linked = link_tables(warehouse, linked.partial, budget)
        person = budget.charges[0]["unit_column"] if budget and budget.charges else None
        is_open = "unit" not in linked.partial.keys and not linked.partial.related.get("tables")
        if person and is_open:
            linked = replace(linked, partial=linked.partial.with_person(person))
        if linked == self.linked:
            return self
        epsilon, delta = exact(self.spec.epsilon), self.spec.document.delta
        return _job_for(linked, epsilon, delta, single=self.single)

    def claim(
        self, warehouse: Warehouse, key: str | None, period: str | None, scheduled_for: datetime
    ) -> Claim:
        """Its digest stays private, as the partial spec may name what the found one leaves out."""
        claim = super().claim(warehouse, key, period, scheduled_for)
        commands = missing_commands(read_budgets(warehouse.connection), claim)
        if commands and self.linked.is_proposed:
            raise BudgetError(
                f"A discovery of {self.spec.source} covers the tables below it too, and protects "
                "each of its rows with all that lies below that row. Related tables share one "
                f"budget. Run {', and '.join(f'`{own}`' for own in commands)}. "
                f"{ADVICE_TO_CHOOSE}"
            )
        return replace(claim, publishes_digest=False, unit_is_an_option=True)

    @contextmanager
    def check(self, warehouse: Warehouse, claim: Claim) -> Iterator[CheckedInput[CheckedDiscovery]]:
        with check_discovery(warehouse, claim, self.linked) as checked:
            for note in (*self.linked.notes, *checked.notes):
                tell_steward(f"For you alone: {note}")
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
        return replace(receipt, spec=with_local_keys(receipt.spec, self.partial))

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
