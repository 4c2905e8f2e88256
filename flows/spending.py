"""The flows that spend budget. Each runs alone or as a subflow, and returns a receipt.

`spec` is a file's path or a `Spec`. `warehouse` defaults to DIFFGEN_WAREHOUSE, and then to
./warehouse.duckdb. The same `key` again serves the stored result, free. A failure raises a
`DiffgenError` whose text is safe to log.

Each flow makes a job, and `spend` takes it through the stages.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from diffgen.errors import UsageError
from diffgen.methods.trees.settings import TreeSettings
from diffgen.spec.partial import AnyPartial
from flows import tasks
from flows.orchestration import monitoring
from flows.orchestration.redaction import spending_flow
from flows.run.arguments import AnyEpsilon, AnyPath, AnySpec, as_spec
from flows.run.callbacks import current_callbacks
from flows.run.jobs.discovery import DiscoveryJob, discovery_job
from flows.run.jobs.query import QueryJob, query_job
from flows.run.jobs.release import ReleaseJob, release_job
from flows.run.jobs.tree import TreeJob, tree_job
from flows.run.receipt import Receipt
from flows.run.session import JobSession
from flows.run.stored_versions import take_unannounced


def spend(opening: AbstractContextManager[JobSession]) -> Receipt:
    """Take a session's job through every stage, and report the result to Prefect."""
    with opening as session, _reporting_interruption(session):
        planned = tasks.plan(session)
        stored = planned.stored
        if stored is None:
            validated = tasks.validate(planned)
            charged = tasks.charge(validated)
            drawn = tasks.draw(charged)
            checked = tasks.check_output(drawn)
            stored = tasks.store(checked)
        receipt = tasks.publish(stored)
        changed = session.guard(
            "announce", lambda: take_unannounced(session.state.read().warehouse, receipt)
        )
    current_callbacks().on_receipt(receipt)
    monitoring.report_success(receipt, changed)
    return receipt


@spending_flow(ReleaseJob)
def release(
    spec: AnySpec,
    warehouse: AnyPath = None,
    key: str | None = None,
    period: str | None = None,
    *,
    epsilon: AnyEpsilon = None,
) -> Receipt:
    """Check the source, charge its budget, and publish a new version."""
    job = release_job(as_spec(spec, epsilon))
    return spend(tasks.session(job, warehouse, key, period))


@spending_flow(QueryJob)
def query(
    spec: AnySpec,
    warehouse: AnyPath = None,
    key: str | None = None,
    period: str | None = None,
    *,
    by: str | Sequence[str] = (),
    epsilon: str | float,
    where: str | Sequence[str] = (),
    sum: str | None = None,
) -> Receipt:
    """Publish noisy counts, or a number's sum and mean. The same question again is free."""
    if epsilon is None:
        raise UsageError("Say what this query may spend, as in epsilon=0.1.")
    job = query_job(as_spec(spec, epsilon), by, where, sum)
    return spend(tasks.session(job, warehouse, key, period))


@spending_flow(TreeJob)
def tree(
    spec: AnySpec,
    warehouse: AnyPath = None,
    key: str | None = None,
    period: str | None = None,
    *,
    epsilon: AnyEpsilon = None,
    algorithm: str = "diffp-c45",
    depth: int = 5,
    criterion: str | None = None,
    max_size: int | None = None,
) -> Receipt:
    """Publish a private decision tree: its rules, a drawing, and SQL that scores rows."""
    settings = TreeSettings(algorithm, depth, criterion, max_size)
    job = tree_job(as_spec(spec, epsilon), settings)
    return spend(tasks.session(job, warehouse, key, period))


@spending_flow(DiscoveryJob)
def discover(
    table: str,
    warehouse: AnyPath = None,
    key: str | None = None,
    *,
    epsilon: str | float,
    delta: str | float | None = None,
    unit: str | None = None,
    label: str | None = None,
    partial: AnyPartial = None,
    postgres: str | None = None,
    single: bool = False,
) -> Receipt:
    """Find a table's domains privately. The receipt's `spec` is YAML that is safe to publish.

    It covers the tables below `table` too, unless it is `single`.
    """
    job = discovery_job(
        table,
        epsilon,
        delta,
        unit=unit,
        label=label,
        partial=partial,
        postgres=postgres,
        single=single,
    )
    return job.with_local_keys(spend(tasks.session(job, warehouse, key)))


@contextmanager
def _reporting_interruption(session: JobSession) -> Iterator[None]:
    try:
        yield
    except BaseException as stop:
        if not isinstance(stop, Exception):
            current_callbacks().on_interrupt()
            monitoring.report_interruption(session.period, session.state.read().outcome_so_far)
        raise
