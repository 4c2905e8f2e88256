"""Random questions over the joins of related tables, and whether their margins hold.

Each groups a child table's rows by a column of one of its ancestors, and gives:

    count      the rows of the group
    share      the share of them that meet a condition on a column of their own
    avg, sum   of one of their numbers
    parents    how many of those ancestors have a row that meets the condition
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import duckdb
import numpy as np
import pandas as pd

from benchmarks.scorers.tables import Frames, TableLayout, layouts
from warehouse.asking.answering import Answer
from warehouse.storage import sql

KINDS = ("count", "share", "avg", "sum", "parents")
# A group is judged if it has so many real rows. A number is grouped at these quantiles.
LEAST_ROWS, QUANTILES = 50, (0.25, 0.5, 0.75)


def typed_tables(real: Frames, spec: dict) -> Frames:
    """Numbers and dates as such, categories as text, and missing as NA."""
    found = {}
    for name, table in layouts(spec).items():
        found[name] = rows = real[name].copy()
        for column, keys in table.spec["columns"].items():
            text = rows[column].astype("string")
            text = text.mask(text.isin([*keys.get("missing", []), ""]))
            is_number = "min" in keys or keys.keys() & {"count", "sum"}
            rows[column] = (
                pd.to_numeric(text).astype(float)
                if is_number and keys.get("type") != "date"
                else text
            )
    return found


def questions(real: Frames, spec: dict, count: int, seed: int = 0) -> Iterator[str]:
    """SQL in which `{0}` is the root table, `{1}` the next, and so on."""
    rng, tables = np.random.default_rng(seed), layouts(spec)
    names = list(tables)
    for _ in range(count):
        path = [str(rng.choice(names[1:]))]
        while tables[path[-1]].parent and (len(path) == 1 or rng.random() < 0.5):
            path.append(tables[path[-1]].parent)
        joins = "".join(
            f" JOIN {{{names.index(above)}}} t{k} ON t{k}.{sql.name(tables[above].key)} = "
            f"t{k - 1}.{sql.name(tables[below].link)}"
            for k, (below, above) in enumerate(pairwise(path), 1)
        )
        top, key, own = f"t{len(path) - 1}", sql.name(tables[path[-1]].key), real[path[0]]
        group = _group(top, real[path[-1]], tables[path[-1]], rng)
        condition = _condition(own, tables[path[0]], rng)
        figures = [
            "count(*) AS count",
            f"avg(CAST({condition} AS INTEGER)) AS share",
            f"count(DISTINCT {top}.{key}) FILTER ({condition}) AS parents",
        ]
        if numbers := [c for c in tables[path[0]].spec["columns"] if own[c].dtype == float]:
            number = f"t0.{sql.name(str(rng.choice(numbers)))}"
            figures += [f"avg({number}) AS avg", f"sum({number}) AS sum"]
        source = f"{{{names.index(path[0])}}} t0{joins}"
        yield f"SELECT {group} AS g, {', '.join(figures)} FROM {source} GROUP BY 1"


def _column(table: TableLayout, rng: np.random.Generator) -> str:
    return str(rng.choice(list(table.spec["columns"])))


def _cuts(values: pd.Series, keys: dict) -> list[str] | None:
    """SQL for the quantiles of a number or a date. None for a category."""
    if values.dtype != float and keys.get("type") != "date":
        return None
    ranked = values.dropna().sort_values().tolist()
    cuts = dict.fromkeys(ranked[int(level * len(ranked))] for level in QUANTILES)
    return [repr(cut) if values.dtype == float else f"DATE '{cut[:10]}'" for cut in cuts]


def _value(alias: str, column: str, keys: dict) -> str:
    cell = f"{alias}.{sql.name(column)}"
    return f"CAST({cell} AS DATE)" if keys.get("type") == "date" else cell


def _group(alias: str, rows: pd.DataFrame, table: TableLayout, rng: np.random.Generator) -> str:
    column = _column(table, rng)
    keys = table.spec["columns"][column]
    cell = _value(alias, column, keys)
    if cuts := _cuts(rows[column], keys):
        cell = " + ".join(f"CAST({cell} > {cut} AS INTEGER)" for cut in cuts)
    return f"coalesce(CAST({cell} AS VARCHAR), 'none')"


def _condition(rows: pd.DataFrame, table: TableLayout, rng: np.random.Generator) -> str:
    column = _column(table, rng)
    keys = table.spec["columns"][column]
    cell = _value("t0", column, keys)
    if cuts := _cuts(rows[column], keys):
        return f"coalesce({cell} <= {rng.choice(cuts)}, false)"
    value = rows[column].dropna().iloc[rng.integers(rows[column].count())]
    return f"coalesce(CAST({cell} AS VARCHAR) = {sql.text(value)}, false)"


def true_answers(real: Frames, queries: list[str]) -> list[pd.DataFrame]:
    with duckdb.connect() as connection:
        for position, rows in enumerate(real.values()):
            connection.register(f"table_{position}", rows)
        names = [f"table_{position}" for position in range(len(real))]
        found = (connection.sql(query.format(*names)).df().set_index("g") for query in queries)
        return [answer[answer["count"] >= LEAST_ROWS] for answer in found]


def judged(
    queries: list[str], truths: list[pd.DataFrame], ask: Callable[[str], Answer]
) -> pd.DataFrame:
    """A row for each figure: its query, its kind, its error and its margin, both relative.

    A share's are in points. A group that the release lacks is left out.
    """
    parts = []
    for number, (query, truth) in enumerate(zip(queries, truths, strict=True)):
        found = ask(query).frame.set_index("g")
        found, truth = found.align(truth, join="inner", axis=0)
        for kind in (kind for kind in KINDS if kind in truth):
            scale = 1 if kind == "share" else truth[kind].astype(float).abs().clip(lower=1)
            error = (found[kind].astype(float) - truth[kind].astype(float)).abs() / scale
            figures = {"error": error, "margin": found[f"{kind}_margin"] / scale}
            parts.append(pd.DataFrame(figures).dropna().assign(query=number, kind=kind))
    return pd.concat(parts, ignore_index=True)
