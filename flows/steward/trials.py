"""Free runs that publish nothing: evaluate a release, or simulate releases of a public table."""

from dataclasses import replace
from typing import Any

import numpy as np

from diffgen.domain import limits
from diffgen.domain.axes import Codes
from diffgen.errors import UsageError
from diffgen.methods.releasing import draw_tables
from diffgen.privacy.frame import FrameCounter
from diffgen.results.release import Release
from diffgen.spec import Spec
from expectations.source import check_source
from flows.arguments import AnyEpsilon, AnyPath, AnySpec, as_spec, opened
from flows.audience import AUDIENCE
from flows.steward.skill import column_errors, majority, skill
from warehouse.ledger.budgets import read_budgets
from warehouse.ledger.charges import source_name
from warehouse.releases.versions import StoredRelease, find_release
from warehouse.sources.catalog import find_table
from warehouse.sources.opening import open_engine
from warehouse.storage.database import Warehouse

MOST_ROWS = 200_000
FEWEST_ROWS = 20
HELD_OUT = 0.25
SIMULATED = ("0.05", "0.1", "0.25", "0.5", "1", "2", "4")


def evaluate(
    name: str, *, holdout: str | None = None, version: int | None = None, warehouse: AnyPath = None
) -> dict[str, Any]:
    """How a release does on real rows. `name` is the release's, or the path of its spec."""
    name = as_spec(name).name if name.lower().endswith((".yaml", ".yml")) else name
    with opened(warehouse) as held, AUDIENCE.get().working(f"Training classifiers on {name}"):
        return _evaluate(held, find_release(held.connection, name, version), holdout)


def simulate(
    spec: AnySpec, table: str, *, epsilon: AnyEpsilon = None, warehouse: AnyPath = None
) -> dict[str, Any]:
    """Utility against ε. The table must be public, so one that has a budget is refused."""
    with opened(warehouse) as held, AUDIENCE.get().working(f"Simulating releases of {table}"):
        return _simulate(held, as_spec(spec, epsilon), table)


def _on_table(spec: Spec, table: str, *, per_row: bool = False, lenient: bool = False) -> Spec:
    spec = spec.by_row() if per_row else spec
    columns = spec.columns
    if lenient:
        columns = tuple(
            replace(c, otherwise="drop") if c.otherwise == "fail" else c for c in columns
        )
    return replace(
        spec,
        source=table,
        domain=replace(spec.domain, columns=columns),
        document=spec.document.model_copy(update={"read": None}),
    )


def _read(warehouse: Warehouse, spec: Spec) -> tuple[Codes, list[str]]:
    with open_engine(warehouse, spec) as engine:
        checked = check_source(engine, spec, None)
        counter = checked.snapshot.counter()
        total = int(counter.counts([(spec.label_axis,)])[0].sum())
        most = min(MOST_ROWS, limits.STORED_VALUES // len(spec.columns))
        codes = counter.sample(most / max(1, total))
    if len(codes) < FEWEST_ROWS:
        raise UsageError(f"{spec.source} has too few usable rows to judge a classifier by.")
    return codes, checked.notes


def _split(codes: Codes) -> tuple[Codes, Codes]:
    order = np.random.default_rng(0).permutation(len(codes))
    held = round(HELD_OUT * len(codes))
    return codes[order[held:]], codes[order[:held]]


def _coded(spec: Spec, rows: Any) -> Codes:
    return FrameCounter.of(
        rows, _on_table(spec, spec.source, per_row=True, lenient=True).domain
    ).codes


def _evaluate(warehouse: Warehouse, stored: StoredRelease, holdout: str | None) -> dict[str, Any]:
    spec = stored.spec
    source, notes = _read(warehouse, _on_table(spec, spec.source, per_row=True, lenient=True))
    train, test = _split(source)
    if holdout:
        if find_table(warehouse, holdout).name == stored.row["source"]:
            raise UsageError(f"{holdout} is the source itself. Load rows that it does not hold.")
        train = source
        test, notes = _read(warehouse, _on_table(spec, holdout, per_row=True, lenient=True))
    released = _coded(spec, warehouse.connection.execute(f"FROM {stored.table('_rows')}").df())
    return {
        "name": stored.row["name"],
        "version": stored.row["version"],
        "private": True,
        "held_out": bool(holdout),
        "floor": vars(majority(spec, train, test)),
        "release": vars(skill(spec, released, test)),
        "ceiling": vars(skill(spec, train, test)),
        "column_error": column_errors(spec, released, source),
        "notes": notes,
    }


def _simulate(warehouse: Warehouse, spec: Spec, table: str) -> dict[str, Any]:
    name = find_table(warehouse, table).name
    try:
        own = source_name(warehouse, spec)
    except UsageError:
        own = None
    if name == own or name in read_budgets(warehouse.connection):
        raise UsageError(
            f"{name} is a private source. Choosing ε or a spec by how it does there spends privacy "
            "that no ledger sees. Simulate on a public table, such as old or made-up data."
        )
    train, test = _split(_read(warehouse, _on_table(spec, table))[0])
    counter = FrameCounter(np.asfortranarray(train), np.arange(len(train)))
    points: list[dict[str, Any]] = []
    for trial in sorted([spec, *map(spec.with_epsilon, SIMULATED)], key=lambda s: s.epsilon):
        if points and points[-1]["epsilon"] == float(trial.epsilon):
            continue
        release = Release(trial, *draw_tables(trial, counter))
        rows = _coded(spec, release.rows(min(release.total, MOST_ROWS)))
        error = float(np.mean(list(column_errors(spec, rows, train).values())))
        points.append(
            {"epsilon": float(trial.epsilon), **vars(skill(spec, rows, test)), "error": error}
        )
    return {
        "table": name,
        "rows": len(train),
        "floor": vars(majority(spec, train, test)),
        "ceiling": vars(skill(spec, train, test)),
        "points": points,
    }
