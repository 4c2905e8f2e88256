"""A discovery as a job: what it asks for, and what it draws."""

from dataclasses import replace

from diffgen.errors import UsageError
from diffgen.methods.discovery.method import discover
from diffgen.privacy.budget import Cost
from diffgen.privacy.meter import Meter
from diffgen.spec import Spec
from diffgen.spec.epsilon_delta import exact, in_words
from diffgen.spec.partial import AnyPartial, Partial, read_partial
from flows.audience import AUDIENCE
from flows.cron import check_schedule
from flows.run.jobs import Job
from flows.run.receipt import Receipt
from warehouse.drafting.brief import Brief
from warehouse.drafting.discovered import write_spec
from warehouse.drafting.naming import release_name
from warehouse.drafting.writing import local_lines
from warehouse.ledger.budgets import read_budgets
from warehouse.ledger.charges import source_name
from warehouse.releases.output import Output, of_discovery
from warehouse.sources.profiler import SqlProfiler
from warehouse.storage.database import Warehouse
from warehouse.storage.names import canonical_name, name_parts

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
) -> Job:
    """Its spec has no columns and no period: it says whose budget pays, and how much."""
    if "://" in table:
        raise UsageError("Name a table. For Postgres, put its address in a variable: --postgres.")
    given = {
        "source": canonical_name(table) if postgres else table,
        "unit": unit if unit in (None, "row") else {"column": unit},
        "label": label,
        "read": None if postgres is None else {"postgres": postgres, "table": table},
    }
    stated = read_partial(partial, release_name(name_parts(table)[-1]), given)
    return _job(stated, epsilon, delta)


def with_fixed_unit(job: Job, warehouse: Warehouse) -> Job:
    """A discovery that names no unit takes the one that its budget's first charge fixed."""
    if not isinstance(job.asked, Partial) or "unit" in job.asked.keys:
        return job
    budget = read_budgets(warehouse.connection).get(source_name(warehouse, job.spec))
    person = budget.charges[0]["unit_column"] if budget and budget.charges else None
    if person is None:
        return job
    return _job(job.asked.with_person(person), exact(job.spec.epsilon), job.spec.document.delta)


def _job(stated: Partial, epsilon: str | float, delta: str | float | None) -> Job:
    outline = stated.outline
    check_schedule(outline)
    if outline.read and outline.read.spark:
        raise UsageError("A discovery does not run on Spark. Take `spark` out of `read` for it.")
    person = outline.unit.person
    keys: dict[str, object] = {
        "name": outline.name,
        "source": outline.source,
        "epsilon": epsilon,
        "delta": delta,
    }
    keys |= {"unit": {"column": person, "max_rows": 1} if person else "row"}
    keys |= {"read": stated.local.get("read"), "approval": outline.document.approval}
    return Job(
        Spec.outline(keys, origin="The discovery"),
        "discovery",
        "discovery",
        stated,
        "domains",
        [stated.keys, list(stated.columns)],
    )


def draw_discovery(spec: Spec, brief: Brief, profiler: SqlProfiler) -> Output:
    meter = Meter(Cost(spec.epsilon), delta=spec.delta)
    found = discover(
        brief.wishes,
        profiler,
        meter,
        with_max_rows=brief.partial.needs_max_rows,
        choose_columns=bool(spec.delta) and brief.names_may_be_private,
        room=brief.room,
    )
    written = write_spec(brief, found, in_words(spec.epsilon, spec.delta))
    steps = [
        replace(step, purpose=UNNAMED) if found.step_columns.get(n) in written.left_out else step
        for n, step in enumerate(meter.steps)
    ]
    if written.left_out:
        lines = "\n".join(f"  {name!r}: {why.reason}." for name, why in written.left_out.items())
        brief.keep_privately(lines)
        AUDIENCE.get().say(f"For you alone: these columns were left out.\n{lines}")
    return of_discovery(written.text, written.outcomes, steps, written.advice)


def with_local_keys(receipt: Receipt, job: Job) -> Receipt:
    """The stored spec is public, so it lacks the keys that never are, such as `read`."""
    assert isinstance(job.asked, Partial)
    if receipt.spec is None:
        return receipt
    return replace(receipt, spec=receipt.spec + local_lines(job.asked.local))
