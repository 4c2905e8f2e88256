"""Free runs that publish nothing: evaluate a release, or simulate releases of a public table."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from diffgen.errors import UsageError
from diffgen.methods.release import draw_release
from diffgen.privacy.frame import FrameCounter
from diffgen.schema import limits
from diffgen.schema.axes import Axis
from diffgen.schema.calendar import Span
from diffgen.spec import Spec
from diffgen.spec.document import Read
from expectations.source import check_source
from flows.run.arguments import AnyEpsilon, AnyPath, AnySpec, as_spec
from flows.run.callbacks import show_progress
from flows.run.warehouse_access import hold_warehouse
from flows.steward.averages import group_averages, overall_averages
from flows.steward.pairs import column_errors, compare_pairs
from flows.steward.skill import COMMON_CLASSES, Skill, pooled_classes, skill
from warehouse.ledger.budgets import read_budgets
from warehouse.ledger.charges import source_name
from warehouse.releases.versions import StoredRelease, find_release
from warehouse.sources.catalog import find_table
from warehouse.sources.duck import DuckEngine
from warehouse.sources.excerpt import Excerpt, clamped_averages, read_excerpt
from warehouse.sources.opening import open_engine
from warehouse.storage import sql
from warehouse.storage.database import Warehouse
from warehouse.storage.status import HELD, PUBLISHED

MOST_ROWS = 200_000
FEWEST_ROWS = 20
HELD_OUT = 0.25
SIMULATED = ("0.05", "0.1", "0.25", "0.5", "1", "2", "4")


def evaluate(
    name: str, *, holdout: str | None = None, version: int | None = None, warehouse: AnyPath = None
) -> dict[str, Any]:
    """How a release does on real rows. `name` is the release's, or the path of its spec."""
    given = as_spec(name) if name.lower().endswith((".yaml", ".yml")) else None
    name, read = (given.name, given.read) if given else (name, None)
    with hold_warehouse(warehouse) as held:
        stored = find_release(held.connection, name, version, among=(PUBLISHED, HELD))
        places = "FROM private.readings WHERE charge_id = ? AND location <> ''"
        if not read and held.rows(places, stored.row["charge_id"]):
            raise UsageError(
                f"{name} was read from outside the warehouse. Give the path of its spec in place "
                "of its name, as only that has the `read` key."
            )
        return _evaluate(held, stored, holdout, read)


def simulate(
    spec: AnySpec, table: str, *, epsilon: AnyEpsilon = None, warehouse: AnyPath = None
) -> dict[str, Any]:
    """Utility against ε. The table must be public, so one that has a budget is refused."""
    with hold_warehouse(warehouse) as held, show_progress(f"Simulating releases of {table}"):
        return _simulate(held, as_spec(spec, epsilon), table)


def _on_table(
    spec: Spec,
    table: str,
    read: Read | None = None,
    *,
    per_row: bool = False,
    lenient: bool = False,
) -> Spec:
    spec = spec.by_row() if per_row else spec
    columns, rules = spec.columns, spec.domain.rules
    if lenient:
        columns = tuple(
            replace(c, otherwise="drop") if c.otherwise == "fail" else c for c in columns
        )
        rules = tuple(replace(rule, otherwise="drop") for rule in spec.domain.checked_rules)
    return replace(
        spec.with_domain(replace(spec.domain, columns=columns, rules=rules)),
        source=table,
        document=spec.document.model_copy(update={"read": read}),
    )


def _most_rows(spec: Spec) -> int:
    return min(MOST_ROWS, limits.sample_rows(len(spec.columns)))


def _read(warehouse: Warehouse, spec: Spec, span: Span | None = None) -> tuple[Excerpt, list[str]]:
    """A sample of the source that fits in memory, and notes on how it was read."""
    with open_engine(warehouse, spec, span) as engine:
        # A period's release left out the rows with no date.
        checked = check_source(engine, spec, span, exactly=span is None)
        snapshot, notes = checked.snapshot, checked.notes
        total = int(snapshot.counter().counts([(Axis.whole(0, spec.columns[0]),)])[0].sum())
        rate = _most_rows(spec) / max(1, total)
        with snapshot.reading():
            rows = read_excerpt(engine, spec.schema, rate, snapshot.in_period)
            notes += _clamping_notes(clamped_averages(snapshot))
    if spec.domain.checked_rules:
        rows = rows.take(
            np.flatnonzero(FrameCounter.of_codes(spec.domain, rows.codes, rows.numbers)[1])
        )
    if len(rows) < FEWEST_ROWS:
        within = f" in {span.label}" if span else ""
        raise UsageError(f"{spec.source} has too few usable rows{within} to judge a release by.")
    if rate < 1:
        notes.append(f"The real figures are from a sample of {len(rows):,} of {total:,} rows.")
    return rows, notes


def _clamping_notes(averages: dict[str, tuple[float, float]]) -> list[str]:
    return [
        f"{name}: its real figures above are clamped, as a release's are. Clamping takes its "
        f"average from {true:.4g} to {clamped:.4g}. Wider bounds would keep that."
        for name, (true, clamped) in averages.items()
        if abs(clamped - true) > abs(true) / 100
    ]


def _synthetic(warehouse: Warehouse, spec: Spec, rows: str | pd.DataFrame) -> Excerpt:
    """Released rows, from a table or a frame, read just as real ones are."""
    with warehouse.connection.cursor() as cursor:
        cursor.execute(f"USE {sql.name(warehouse.catalog)}")
        if not isinstance(rows, str):
            cursor.register("diffgen_simulated", rows)
            rows = "diffgen_simulated"
        try:
            return read_excerpt(DuckEngine(cursor, rows), spec.by_row().schema)
        finally:
            cursor.execute("RESET preserve_insertion_order")


def _split(rows: Excerpt) -> tuple[Excerpt, Excerpt]:
    order = np.random.default_rng(0).permutation(len(rows))
    held = round(HELD_OUT * len(rows))
    return rows.take(order[held:]), rows.take(order[:held])


def _evaluate(
    warehouse: Warehouse, stored: StoredRelease, holdout: str | None, read: Read | None
) -> dict[str, Any]:
    spec, period = stored.spec, stored.row["period"]
    span = Span.parse(period, spec.period.every) if spec.period and period else None
    name, working = stored.row["name"], show_progress
    with working(f"Reading the real rows of {spec.source}"):
        source, notes = _read(
            warehouse, _on_table(spec, spec.source, read, per_row=True, lenient=True), span
        )
    if holdout:
        if find_table(warehouse, holdout).name == stored.row["source"]:
            raise UsageError(f"{holdout} is the source itself. Load rows that it does not hold.")
        train = source
        with working(f"Reading the held-out rows of {holdout}"):
            test, remarks = _read(warehouse, _on_table(spec, holdout, per_row=True, lenient=True))
        notes += [f"{holdout}: {remark}" for remark in remarks]
    else:
        train, test = _split(source)
    if spec.unit.person:
        notes.append(
            "The real figures count all of a person's rows, and the release at most "
            f"{spec.table.max_rows}."
        )
    with working(f"Reading the rows of {name}"):
        released = _synthetic(warehouse, spec, stored.first_rows)
    with working("Comparing counts and averages"):
        compared = {
            "column_error": column_errors(spec.domain, released, source),
            "pairs": compare_pairs(spec.domain, released, source),
            "averages": overall_averages(spec.domain, released, source),
            "group_averages": group_averages(spec.domain, released, source),
        }

    def learnt(rows: Excerpt, whose: str) -> Skill | None:
        if spec.label is None:
            return None
        with working(f"Learning to predict {spec.label} from {whose}"):
            return skill(spec, rows, test)

    return {
        "name": name,
        "version": stored.row["version"],
        "private": True,
        "held_out": bool(holdout),
        "label": spec.label,
        "floor": skill(spec, train, test, guess=True),
        "release": learnt(released, "the release"),
        "ceiling": learnt(train, "the real rows"),
        **compared,
        "notes": notes + _label_notes(spec),
    }


def _label_notes(spec: Spec) -> list[str]:
    if not pooled_classes(spec):
        return []
    return [
        f"{spec.label} has many values, so the classifier tells apart its {COMMON_CLASSES} "
        "commonest, and the rest as one."
    ]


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
    counter = FrameCounter.of_codes(spec.domain, train.codes, train.numbers)[0]
    points: list[dict[str, Any]] = []
    for trial in sorted([spec, *map(spec.with_epsilon, SIMULATED)], key=lambda s: s.epsilon):
        if points and points[-1]["epsilon"] == float(trial.epsilon):
            continue
        release = draw_release(trial, counter)
        rows = _synthetic(warehouse, spec, release.rows(min(release.total, _most_rows(spec))))
        pairs = compare_pairs(spec.domain, rows, train)
        averages = group_averages(spec.domain, rows, train)
        points.append(
            {
                "epsilon": float(trial.epsilon),
                **(skill(spec, rows, test) or {}),
                "error": float(np.mean(list(column_errors(spec.domain, rows, train).values()))),
                "pair_error": pairs and pairs["error"],
                "average_error": averages and averages["error"],
            }
        )
    return {
        "table": name,
        "rows": len(train),
        "floor": skill(spec, train, test, guess=True),
        "ceiling": skill(spec, train, test),
        "points": points,
        "notes": _label_notes(spec),
    }
