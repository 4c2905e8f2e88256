"""Fill the report's HTML template with the facts of one stored release."""

import json
import math
from typing import Any

import yaml

from diffgen.measurements.steps import SPARSE_VECTOR
from diffgen.schema.domain import full_cut
from diffgen.spec.epsilon_delta import exact_delta
from diffgen.synthesis.advice import all_noise_advice
from diffgen.synthesis.verdict import NO_REPLICATES
from flows.report import contents, figures, link_verdicts
from flows.report.display_names import group_names, shortened
from flows.report.examples import ask_command, example_queries
from flows.report.people import meanings
from flows.report.table_parts import TablePart, link_diagram
from flows.report.templates import page_template
from warehouse.ledger.amounts import amount
from warehouse.ledger.budgets import read_budgets
from warehouse.ledger.listing import list_charges
from warehouse.ledger.series import series_in_words
from warehouse.releases.output import sample_warning
from warehouse.releases.versions import StoredRelease
from warehouse.storage.status import HELD


def render(stored: StoredRelease, public_file: str) -> str:
    spec, row, parts = stored.spec, stored.row, list(map(TablePart, stored.tables))
    root, total = parts[0], stored.total
    cut: list[dict[str, Any]] = [
        {
            "name": column.name,
            "values": group_names(column, axis),
            "tree": column.taxonomy and figures.taxonomy_picture(column.taxonomy.root, axis),
        }
        for column, axis in zip(spec.columns, full_cut(spec.domain, stored.cut), strict=True)
    ]
    budget = read_budgets(stored.connection)[row["source"]]
    described = budget.describe(row["source"])
    delta, steps = amount(row, "delta"), stored.records("steps")
    noisy_total, people, links = root.noisy_total, root.people, root.links
    listed = {charge["charge_id"]: charge for charge in list_charges(stored.connection)}
    statuses = {number: charge["status"] for number, charge in listed.items()}
    history = [
        charge | {"purpose": listed[charge["charge_id"]]["purpose"]}
        for charge in figures.budget_history(budget, row["charge_id"], statuses)
    ]
    was_tested = any(step["mechanism"] == SPARSE_VECTOR for step in steps)
    # Formats 1 and 2 did not say that a release was all noise.
    warnings = [all_noise_advice(noisy_total)] if noisy_total.is_noise else []
    warnings += filter(None, [sample_warning(stored.row_count, total)])
    advice = [line for line in (row["advice"] or "").splitlines() if line not in warnings]
    return page_template("report").render(
        release=row,
        verdict=row.get("verdict"),
        has_margins=row.get("margin_factor") is not None,
        NO_REPLICATES=NO_REPLICATES,
        weight=spec.table.weight,
        shortened=shortened,
        is_held=stored.status == HELD,
        whole_spec=yaml.safe_dump(
            json.loads(row["spec"]), sort_keys=False, allow_unicode=True, default_flow_style=None
        ),
        person=spec.unit.person,
        capped_at=stored.capped_at,
        people=people and {"count": round(total / people.rows_each), "rows": people.rows_each},
        parts=parts,
        diagram=link_diagram(parts),
        is_tree=spec.has_tables,
        has_caps=any(part.people for part in parts),
        is_ordered=bool(spec.document.order_by),
        meanings=list(meanings(spec)),
        total=total,
        is_noise=noisy_total.is_noise,
        crossed=spec.column_names,
        left_out=list(
            contents.left_out(spec, row["period"], stored.capped_at, was_tested=was_tested)
        ),
        sums=[table for part in parts for table in part.sums],
        map=link_verdicts.link_map(spec.domain, links),
        tables=root.groups,
        odds=_odds(row["epsilon"]),
        delta=exact_delta(delta) if delta else None,
        rho=sum(step.get("rho") or 0 for step in steps),
        all_odds=_odds(float(budget.spent)),
        warnings=warnings,
        advice=list(dict.fromkeys(filter(None, advice))),
        split=[column for column in cut if len(column["values"]) > 1],
        whole=[column["name"] for column in cut if len(column["values"]) == 1],
        steps=figures.step_runs(steps),
        step_kinds=figures.step_kinds(
            ((p.lead, p.stored.spec.domain.view, own) for p in parts for own in p.measured), steps
        ),
        budget=described,
        series=next(
            (own for own in described["series"] if own["charge_id"] == row["charge_id"]), None
        ),
        series_left=list(map(series_in_words, described["series"])),
        charges=len(budget.charges),
        history=history,
        has_periods=any(charge["period_start"] for charge in budget.charges),
        table_names=[table["table_name"] for table in stored.records("tables")],
        queries=example_queries(stored, links),
        ask_command=ask_command(stored, public_file),
        public_file=public_file,
    )


def _odds(epsilon: float) -> str:
    """e^ε, the most by which one unit can change the chance of any outcome."""
    return f"{math.exp(epsilon):,.2f}" if epsilon < 10 else f"10^{epsilon / math.log(10):,.1f}"
