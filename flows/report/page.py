"""Fill the report's template."""

import math
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined

from diffgen.domain.axes import labels
from diffgen.domain.cost import exact_delta
from diffgen.results.frames import full_cut
from diffgen.results.release import Release
from flows.report import figures
from flows.report.examples import example_queries
from warehouse.ledger.amounts import amount
from warehouse.ledger.budgets import read_budgets
from warehouse.releases.versions import StoredRelease


def render(stored: StoredRelease, public_file: str) -> str:
    spec, row, tables = stored.spec, stored.row, stored.measurements()
    cut: list[dict[str, Any]] = [
        {
            "name": column.name,
            "values": [value or "missing" for value in labels(column, axis)],
            "tree": column.taxonomy and figures.taxonomy_picture(column.taxonomy.root, axis),
        }
        for column, axis in zip(spec.columns, full_cut(spec.domain, stored.cut), strict=True)
    ]
    budget = read_budgets(stored.connection)[row["source"]]
    delta, steps = amount(row, "delta"), stored.records("steps")
    template = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    ).from_string((files(__package__) / "page.html").read_text("utf-8"))
    return template.render(
        release=row,
        person=spec.unit.person,
        max_rows=spec.unit.max_rows,
        total=Release(spec, tables, ()).total,
        odds=_odds(row["epsilon"]),
        delta=exact_delta(delta) if delta else None,
        rho=sum(step.get("rho") or 0 for step in steps),
        all_odds=_odds(float(budget.spent)),
        advice=(row["advice"] or "").splitlines(),
        split=[column for column in cut if len(column["values"]) > 1],
        whole=[column["name"] for column in cut if len(column["values"]) == 1],
        distributions={
            column.name: bars
            for i, column in enumerate(spec.columns)
            if (bars := figures.distribution(spec, tables, i))
        },
        partners=dict(zip(spec.column_names, figures.partners(spec, tables), strict=True)),
        steps=figures.step_runs(steps),
        step_kinds=figures.step_kinds(spec, tables, steps),
        budget=budget.describe(row["source"]),
        charges=len(budget.charges),
        history=figures.budget_history(budget, row["charge_id"]),
        tables=[table["table_name"] for table in stored.records("tables")],
        queries=example_queries(stored, tables),
        public_file=public_file,
    )


def _odds(epsilon: float) -> str:
    return f"{math.exp(epsilon):,.2f}" if epsilon < 10 else f"10^{epsilon / math.log(10):,.1f}"
