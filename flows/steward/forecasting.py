"""Forecast a question's margins at several ε, by releasing a public stand-in for the source.

Nothing true is read, nothing is charged, and nothing is written.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import duckdb
import numpy as np
from scipy.optimize import isotonic_regression

from diffgen.errors import UsageError
from diffgen.methods.release import draw_release
from diffgen.privacy.budget import Cost, release_budget, with_budget
from diffgen.spec import Spec
from diffgen.spec.epsilon_delta import LARGEST, parse_epsilon
from flows.run.arguments import AnyEpsilon, AnyPath, AnySpec, as_spec, warehouse_path
from flows.run.callbacks import show_progress
from flows.steward.samples import lenient_counters
from flows.steward.stand_in_source import StandInSource, find_stand_in
from warehouse.asking.answering import Answer, answer
from warehouse.asking.in_memory import open_release
from warehouse.storage import sql as quoting
from warehouse.storage.public_file import public_path

# The multiples of the spec's ε that are tried beside it, at one release apiece.
MULTIPLES = (Fraction(1, 4), Fraction(1, 2), 2, 4)

# A row of an answer: the text of its other columns, and how many rows before it have the same.
RowKey = tuple[str, int]


def forecast(
    spec: AnySpec,
    sql: str,
    *,
    epsilons: Sequence[str | float] | None = None,
    epsilon: AnyEpsilon = None,
    period: str | None = None,
    expected_rows: int | None = None,
    warehouse: AnyPath = None,
) -> dict[str, Any]:
    """The margins that `ask` would give for this SQL, at the spec's ε and at each of `epsilons`.

    Each of `figures` has its `group`, its `name`, its `value` in the stand-in, and a margin for
    each ε. That is None where the figure would be missing, or nothing would bound it.
    """
    spec = as_spec(spec, epsilon)
    if not spec.replicates:
        raise UsageError(
            f"{spec.name} has `replicates: 0` or a column named `_replicate`, so its rows would "
            "have no margins."
        )
    if expected_rows is not None and expected_rows < 1:
        raise UsageError("`expected_rows` must be at least 1.")
    if isinstance(epsilons, str | float | int):
        raise UsageError("`epsilons` is a list, as in [0.5, 2].")
    others = map(parse_epsilon, epsilons) if epsilons else (spec.epsilon * k for k in MULTIPLES)
    tried = sorted({spec.epsilon, *others})
    stand_in = find_stand_in(spec, public_path(warehouse_path(warehouse)), period, expected_rows)
    return {
        "sql": sql,
        "epsilon": float(spec.epsilon),
        "epsilons": list(map(float, tried)),
        "rows": stand_in.total,
        "earlier_release": stand_in.earlier,
        "figures": forecast_figures(stand_in, sql, tried),
        "assumed": [*stand_in.assumed, *_caveats(stand_in)],
    }


def forecast_figures(
    stand_in: StandInSource, sql: str, tried: Sequence[Fraction]
) -> list[dict[str, Any]]:
    """Release the stand-in at each of these rising ε, and ask each release."""
    # The stand-in is the one version that there is, and the one period.
    name = stand_in.spec.name
    query = re.sub(rf"(?i)\b{re.escape(name)}_(?:v\d+|periods)(\w*_rows)\b", rf"{name}\1", sql)
    counters = lenient_counters(stand_in.spec, stand_in.private_tables)
    public = stand_in.spec.document.public_tables or ()
    answers, powers = list[Answer | None](), dict[str, float]()
    for own in tried:
        with show_progress(f"Releasing a stand-in at ε={float(own):g}"):
            release = draw_release(spec_at_scale(stand_in, own), *counters)
            release.public_tables = {table: stand_in.related[table] for table in public}
            if release.noisy_total.is_noise:
                answers.append(None)
                continue
            with open_release(release) as connection:
                found = _with_figures(answer(connection, query, as_objects=True))
                if stand_in.scale > 1 and own == tried[-1]:
                    powers = _powers(connection, stand_in.spec, query, found)
            answers.append(found)
    if (last := answers[-1]) is None:
        raise UsageError(
            f"A release of {stand_in.total:,} rows would be all noise, even at "
            f"ε={float(tried[-1]):g}. Try a larger ε, or more rows."
        )
    return _figures(last, answers, {own: float(stand_in.scale) ** k for own, k in powers.items()})


def spec_at_scale(stand_in: StandInSource, epsilon: Fraction) -> Spec:
    """The spec at this ε. To count each row `scale` times is to divide the noise by that."""
    budget = release_budget(spec := replace(stand_in.spec, epsilon=epsilon))
    scale = min(Fraction(stand_in.scale), Fraction(LARGEST) / budget.epsilon)
    return with_budget(spec, Cost(budget.epsilon * scale, budget.rho * scale**2))


def _with_figures(found: Answer) -> Answer:
    if not found.margins:
        raise UsageError(
            "The question has no figure to put a margin on. Ask the released rows for a count, a "
            "sum, an average or another aggregate."
        )
    return found


def _rows_by_key(found: Answer) -> dict[RowKey, dict[Any, Any]]:
    rows, seen = {}, Counter[str]()
    for row in found.frame.to_dict("records"):
        group = repr(_group(found, row))
        rows[group, seen[group]] = row
        seen[group] += 1
    return rows


def _group(found: Answer, row: dict[Any, Any]) -> dict[str, Any]:
    figures = {*found.margins, *found.margins.values()}
    return {name: value for name, value in row.items() if name not in figures}


def _powers(
    connection: duckdb.DuckDBPyConnection, spec: Spec, query: str, once: Answer
) -> dict[str, float]:
    """The power of the number of rows that each figure grows with: 1 for a sum, 0 for a mean.

    It is found by asking again with each row twice, and so leaves the connection's rows doubled.
    """
    for own in spec.table_specs:
        table = quoting.name("released", f"{spec.name}_v1{own.prefix}_rows")
        ids = ", ".join(f"-{name} AS {name}" for name in map(quoting.name, own.table.ids.names))
        copied = f"* REPLACE ({ids})" if ids else "*"
        connection.execute(f"INSERT INTO {table} SELECT {copied} FROM {table}")
    before, after = map(_rows_by_key, (once, answer(connection, query, as_objects=True)))
    powers = {}
    for name in once.margins:
        pairs = [(row[name], after[key][name]) for key, row in before.items() if key in after]
        ratios = [abs(float(new) / float(old)) for old, new in pairs if old and new]
        if ratios := list(filter(math.isfinite, ratios)):
            powers[name] = round(2 * math.log2(np.median(ratios))) / 2
        else:
            # Nothing but zeros. Whole ones are taken for counts.
            powers[name] = float(all(isinstance(old, int) for old, _ in pairs))
    return powers


def _figures(
    last: Answer, answers: Sequence[Answer | None], factors: dict[str, float]
) -> list[dict[str, Any]]:
    """The groups and values are those of the `last` answer, which is nearest to the stand-in's.

    A release that is all noise has no answer.
    """
    keyed = [_rows_by_key(own) if own else {} for own in answers]
    figures = []
    for key, row in keyed[-1].items():
        for name, margin in last.margins.items():
            factor, value = factors.get(name, 1), row[name]
            margins = [
                own[key][margin] * factor if own.get(key, {}).get(name) is not None else math.inf
                for own in keyed
            ]
            if isinstance(value, int):
                value = round(value * factor)
            elif value is not None:
                value = float(value) * factor if math.isfinite(value) else None
            group = _group(last, row)
            figures.append(
                {"group": group, "name": name, "value": value, "margins": _falling(margins)}
            )
    return figures


def _falling(margins: Sequence[float]) -> list[float | None]:
    """Each margin is from one release, so one that rises with ε is pooled with its neighbour."""
    known = np.isfinite(pooled := np.array(margins, dtype=float))
    pooled[known] = isotonic_regression(pooled[known], increasing=False).x
    return [float(own) if math.isfinite(own) else None for own in pooled]


def _caveats(stand_in: StandInSource) -> list[str]:
    """In which direction the forecast is likely to err. benchmarks/forecast.py measures it."""
    if stand_in.has_guessed_sizes:
        caveats = [
            "That is a guess, and margins depend on it: real ones can be ten times narrower if "
            "nearly all have one row, and far wider if some have many more. A forecast from a "
            "release of this spec is much closer."
        ]
        if not stand_in.earlier:
            caveats.append(
                "Values and the sizes of groups are made up too, so read a margin beside its value."
            )
    elif stand_in.earlier and stand_in.related:
        caveats = [
            "Those rows lack the links that their release lost, so the forecast is likely to be "
            "too hopeful."
        ]
    elif stand_in.earlier:
        caveats = [
            "Those rows lack the links that their release lost, so they were given random ones. "
            "The forecast may still be too hopeful: real margins can be up to twice as wide."
        ]
    else:
        caveats = [
            "Its values, and the sizes of its groups, are made up too, so read a margin beside its "
            "value. The forecast is likely to be too hopeful: real margins can be three times as "
            "wide, most of all in rare groups, and those of amounts far wider or narrower."
        ]
    if stand_in.scale > 1:
        caveats.append(
            f"To be quick, {len(stand_in.rows):,} rows stood for all, with noise and figures "
            "scaled to match. That overstates the margins that are narrowest, or of small groups. "
            "A threshold on a count or a sum, as in HAVING, is not scaled."
        )
    if stand_in.spec.period:
        caveats.append("The forecast is of one period.")
    return caveats
