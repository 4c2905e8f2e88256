"""Simulate releases of a public table at a range of ε. Nothing is charged or published."""

from typing import Any

import numpy as np

from diffgen.errors import UsageError
from diffgen.methods.release import draw_release
from diffgen.spec import Spec
from flows.run.arguments import AnyEpsilon, AnyPath, AnySpec, as_spec
from flows.run.callbacks import show_progress
from flows.run.warehouse_access import hold_warehouse
from flows.steward.averages import group_averages
from flows.steward.pairs import column_errors, compare_pairs
from flows.steward.prediction import label_notes, score_prediction
from flows.steward.samples import (
    counter_of,
    read_real_rows,
    read_synthetic_rows,
    sample_size,
    spec_on_table,
    split_train_test,
)
from warehouse.ledger.budgets import read_budgets
from warehouse.ledger.charges import source_name
from warehouse.sources.catalog import find_table
from warehouse.sources.request import Source
from warehouse.storage.database import Warehouse

# Each is about twice the last. More would draw a smoother curve, at one release apiece.
SIMULATED_EPSILONS = ("0.05", "0.1", "0.25", "0.5", "1", "2", "4")


def simulate(
    spec: AnySpec, table: str, *, epsilon: AnyEpsilon = None, warehouse: AnyPath = None
) -> dict[str, Any]:
    """Utility against ε. The table must be public, so one that has a budget is refused."""
    with hold_warehouse(warehouse) as held, show_progress(f"Simulating releases of {table}"):
        return _simulate(held, as_spec(spec, epsilon), table)


def _simulate(warehouse: Warehouse, spec: Spec, table: str) -> dict[str, Any]:
    if spec.has_tables or spec.document.public_tables:
        raise UsageError(
            f"A simulation is of one table, and {spec.name} has several. `diffgen plan --ask SQL` "
            "forecasts a question's margins over them all."
        )
    name = find_table(warehouse, table).name
    try:
        own = source_name(warehouse, Source.of(spec))
    except UsageError:
        own = None
    if name == own or name in read_budgets(warehouse.connection):
        raise UsageError(
            f"{name} is a private source. Choosing ε or a spec by how it does there spends privacy "
            "that no ledger sees. Simulate on a public table, such as old or made-up data."
        )
    train, test = split_train_test(read_real_rows(warehouse, spec_on_table(spec, table)).rows)
    counter = counter_of(spec, train)
    points: list[dict[str, Any]] = []
    for at_epsilon in sorted(
        [spec, *map(spec.with_epsilon, SIMULATED_EPSILONS)], key=lambda s: s.epsilon
    ):
        if points and points[-1]["epsilon"] == float(at_epsilon.epsilon):
            continue
        release = draw_release(at_epsilon, counter)
        rows = read_synthetic_rows(
            warehouse, spec, release.rows(min(release.row_count, sample_size(len(spec.columns))))
        )
        pairs = compare_pairs(spec.domain, rows, train)
        averages = group_averages(spec.domain, rows, train)
        points.append(
            {
                "epsilon": float(at_epsilon.epsilon),
                **(score_prediction(spec.table, rows, test) or {}),
                "error": float(np.mean(list(column_errors(spec.domain, rows, train).values()))),
                "pair_error": pairs and pairs["error"],
                "average_error": averages and averages["error"],
            }
        )
    return {
        "table": name,
        "rows": len(train),
        "floor": score_prediction(spec.table, train, test, baseline=True),
        "ceiling": score_prediction(spec.table, train, test),
        "points": points,
        "notes": label_notes(spec.table),
    }
