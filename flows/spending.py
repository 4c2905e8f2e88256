"""The flows that spend budget. Each runs alone or as a subflow, and returns a receipt.

`spec` is a file's path or a `Spec`. `warehouse` defaults to DIFFGEN_WAREHOUSE, and then to
./warehouse.duckdb. The same `key` again serves the stored result, free. A failure raises a
`DiffgenError` whose text is safe to log.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from prefect import get_run_logger

from diffgen.errors import UsageError
from diffgen.spec.partial import AnyPartial
from flows import monitoring, tasks
from flows.arguments import AnyEpsilon, AnyPath, AnySpec, as_spec
from flows.audience import AUDIENCE
from flows.guarding import spending_flow
from flows.run.discovering import with_local_keys
from flows.run.receipt import Receipt, take_news


def spend(opening: AbstractContextManager[tasks.Session]) -> Receipt:
    with opening as session, _told_of_a_stop(session):
        planned = tasks.plan(session)
        stored = planned.stored
        if stored is None:
            validated = tasks.validate(planned)
            charged = tasks.charge(validated)
            drawn = tasks.draw(charged)
            checked = tasks.check_output(drawn)
            stored = tasks.store(checked)
        receipt = tasks.publish(stored)
        news = session.guard(
            "announce", lambda: take_news(session.held.read().warehouse, receipt.name, receipt)
        )
    AUDIENCE.get().done(receipt)
    monitoring.report_success(receipt, news)
    return receipt


@contextmanager
def _told_of_a_stop(session: tasks.Session) -> Iterator[None]:
    """A signal, or a cancel in the UI, leaves word in the run's log of what it cost."""
    try:
        yield
    except BaseException as stop:
        if not isinstance(stop, Exception):
            AUDIENCE.get().stopped()
            where = f" at {session.period}. For that period:" if session.period else "."
            get_run_logger().error("The run was stopped%s %s", where, session.held.read().news[-1])
        raise


@spending_flow("release")
def release(
    spec: AnySpec,
    warehouse: AnyPath = None,
    key: str | None = None,
    period: str | None = None,
    *,
    epsilon: AnyEpsilon = None,
) -> Receipt:
    """Check the source, charge its budget, and publish a new version."""
    job = tasks.release_job(as_spec(spec, epsilon))
    return spend(tasks.session(job, warehouse, key, period))


@spending_flow("query")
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
    job = tasks.query_job(as_spec(spec, epsilon), by, where, sum)
    return spend(tasks.session(job, warehouse, key, period))


@spending_flow("tree")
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
    settings = tasks.TreeSettings(algorithm, depth, criterion, max_size)
    job = tasks.tree_job(as_spec(spec, epsilon), settings)
    return spend(tasks.session(job, warehouse, key, period))


@spending_flow("discover")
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
) -> Receipt:
    """Find a table's domains privately. The receipt's `spec` is YAML that is safe to publish."""
    job = tasks.discovery_job(
        table, epsilon, delta, unit=unit, label=label, partial=partial, postgres=postgres
    )
    return with_local_keys(spend(tasks.session(job, warehouse, key)), job)
