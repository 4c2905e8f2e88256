"""Random questions over the joins of related tables, and whether their margins hold.

Each groups a child table's rows by a column of one of its ancestors, and gives:

    count      the rows of the group
    share      the share of them that meet a condition on a column of their own
    avg, sum   of one of their numbers
    parents    how many of those ancestors have a row that meets the condition

Most random pairs of columns are weakly linked, so further questions ask about the strongest pairs.
Others need no join, and group a child table's rows by a column of their own.
"""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise, permutations

import duckdb
import numpy as np
import pandas as pd

from benchmarks.scorers.tables import Frames, TableLayout, layouts
from warehouse.asking.answering import Answer
from warehouse.storage import sql

KINDS = ("count", "share", "avg", "sum", "parents")
# A group is judged if it has so many real rows. A number is grouped at these quantiles.
LEAST_ROWS, QUANTILES = 50, (0.25, 0.5, 0.75)
# This share of all pairs of a column and an ancestor's count as strong links.
STRONG_SHARE = 0.2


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
    for _ in range(count):
        path = [str(rng.choice(list(tables)[1:]))]
        while tables[path[-1]].parent and (len(path) == 1 or rng.random() < 0.5):
            path.append(tables[path[-1]].parent)
        above, own = (list(tables[name].spec["columns"]) for name in (path[-1], path[0]))
        numbers = [column for column in own if real[path[0]][column].dtype == float]
        by, column = str(rng.choice(above)), str(rng.choice(own))
        condition = _condition(real[path[0]][column], tables[path[0]].spec["columns"][column], rng)
        number = str(rng.choice(numbers)) if numbers else None
        yield _question(real, tables, path, by, condition, number)


def strong_questions(real: Frames, spec: dict) -> list[str]:
    """Those whose real share differs the most between the groups, with one for each pair."""
    rng, tables, found = np.random.default_rng(0), layouts(spec), []
    for name in list(tables)[1:]:
        path = [name]
        while parent := tables[path[-1]].parent:
            path = [*path, parent]
            for column, keys in tables[name].spec["columns"].items():
                condition = _condition(real[name][column], keys, rng)
                number = column if real[name][column].dtype == float else None
                found += (
                    _question(real, tables, path, by, condition, number)
                    for by in tables[parent].spec["columns"]
                )

    def spread(answer: pd.DataFrame) -> float:
        mean = np.average(answer.share, weights=answer["count"])
        return np.average(abs(answer.share - mean), weights=answer["count"])

    ranked = sorted(zip(map(spread, true_answers(real, found)), found, strict=True), reverse=True)
    return [query for _, query in ranked[: math.ceil(STRONG_SHARE * len(ranked))]]


def questions_within(real: Frames, spec: dict, name: str) -> Iterator[str]:
    """One for each column of a child table by each other."""
    rng, tables = np.random.default_rng(0), layouts(spec)
    columns = tables[name].spec["columns"]
    for by, column in permutations(columns, 2):
        condition = _condition(real[name][column], columns[column], rng)
        number = column if real[name][column].dtype == float else None
        yield _question(real, tables, [name], by, condition, number)


def _question(
    real: Frames,
    tables: dict[str, TableLayout],
    path: list[str],
    by: str,
    condition: str,
    number: str | None,
) -> str:
    """About the first table of the `path`, `by` a column of the last."""
    names, top, above = list(tables), f"t{len(path) - 1}", tables[path[-1]]
    joins = "".join(
        f" JOIN {{{names.index(parent)}}} t{k} ON t{k}.{sql.name(tables[parent].key)} = "
        f"t{k - 1}.{sql.name(tables[child].link)}"
        for k, (child, parent) in enumerate(pairwise(path), 1)
    )
    figures = ["count(*) AS count", f"avg(CAST({condition} AS INTEGER)) AS share"]
    if joins:
        parents = f"count(DISTINCT {top}.{sql.name(above.key)})"
        figures.append(f"{parents} FILTER ({condition}) AS parents")
    if number:
        figures += [f"{kind}(t0.{sql.name(number)}) AS {kind}" for kind in ("avg", "sum")]
    group = _group(top, real[path[-1]][by], above.spec["columns"][by])
    source = f"{{{names.index(path[0])}}} t0{joins}"
    return f"SELECT {group} AS g, {', '.join(figures)} FROM {source} GROUP BY 1"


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


def _group(alias: str, values: pd.Series, keys: dict) -> str:
    cell = _value(alias, values.name, keys)
    if cuts := _cuts(values, keys):
        cell = " + ".join(f"CAST({cell} > {cut} AS INTEGER)" for cut in cuts)
    return f"coalesce(CAST({cell} AS VARCHAR), 'none')"


def _condition(values: pd.Series, keys: dict, rng: np.random.Generator) -> str:
    cell = _value("t0", values.name, keys)
    if cuts := _cuts(values, keys):
        return f"coalesce({cell} <= {rng.choice(cuts)}, false)"
    value = values.dropna().iloc[rng.integers(values.count())]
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

    A share's are in points. `size_margin` is the margin of its group's released count, as a share
    of that count. A group that the release lacks is left out.
    """
    parts = []
    for number, (query, truth) in enumerate(zip(queries, truths, strict=True)):
        found = ask(query).frame.set_index("g")
        found, truth = found.align(truth, join="inner", axis=0)
        for kind in (kind for kind in KINDS if kind in truth):
            scale = 1 if kind == "share" else truth[kind].astype(float).abs().clip(lower=1)
            error = (found[kind].astype(float) - truth[kind].astype(float)).abs() / scale
            figures = {"error": error, "margin": found[f"{kind}_margin"] / scale}
            figures["size_margin"] = found.count_margin / found["count"]
            parts.append(pd.DataFrame(figures).dropna().assign(query=number, kind=kind))
    return pd.concat(parts, ignore_index=True)
