"""Lay a noisy result out as the tables that will be stored and published."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from diffgen._domain import limits
from diffgen._domain.columns import Column
from diffgen._domain.names import keep_suffix
from diffgen._domain.spec import Spec
from diffgen._domain.sql_types import default_type, is_whole
from diffgen._noisy import tables as frames
from diffgen._noisy.records import NoisyTable, Step
from diffgen._noisy.release import Release
from diffgen._noisy.tree import Tree
from diffgen._noisy.tree_drawing import drawing
from diffgen._noisy.tree_rules import rules
from warehouse.encoding import SourceColumn
from warehouse.tree_sql import scoring_sql

_WHOLE_LIMITS = {"TINYINT": 2**7, "SMALLINT": 2**15, "INTEGER": 2**31, "INT": 2**31}


@dataclass(frozen=True)
class PublishedTable:
    """`scale` is the noise in each row's `_noisy_count`, where all rows share one."""

    suffix: str
    frame: pd.DataFrame
    scale: float | None = None
    counted: NoisyTable | None = None
    types: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Publication:
    tables: Sequence[PublishedTable]
    steps: Sequence[Step]
    layout: str | None = None
    advice: Sequence[str] = ()


def of_release(release: Release, source: Mapping[str, SourceColumn] | None) -> Publication:
    """`source` gives the columns' declared types, or is None where those came from the data."""
    spec, noisy, cut = release.spec, release._tables, release._cut
    count = min(release.total, stored_rows_limit(spec))
    rows = release.rows(count).assign(_weight=release.total / count if count else 1.0)
    types = {c.name: row_type(c, source[c.name] if source else None) for c in spec._columns}
    tables = [
        PublishedTable("", release.table, cut.scale, cut),
        PublishedTable("_rows", rows, types=types),
        PublishedTable("_cut", release.cut),
    ]
    if len(noisy) > 1:
        bins = frames.bins_frame(spec, noisy, frames.titles(spec, noisy))
        tables += [PublishedTable("_counts", release.counts), PublishedTable("_bins", bins)]
    kept = [table for table in noisy if table.role == "keep"]
    for (group, frame), table in zip(release.kept.items(), kept, strict=True):
        tables.append(PublishedTable(keep_suffix(group), frame, table.scale, table))
    layout = [
        {"role": t.role, "scale": t.scale, "axes": [[a.column, a.groups] for a in t.axes]}
        for t in noisy
    ]
    return Publication(
        tables, release.steps, json.dumps(layout, separators=(",", ":")), release.advice
    )


def of_answer(spec: Spec, answer: NoisyTable, steps: Sequence[Step]) -> Publication:
    frame = frames.counted_frame(spec, answer, float(answer.counts.sum()))
    legend = frames.legend_frame(spec, answer.axes)
    return Publication(
        [PublishedTable("", frame, answer.scale, answer), PublishedTable("_cut", legend)], steps
    )


def of_tree(spec: Spec, tree: Tree, steps: Sequence[Step]) -> Publication:
    model = pd.DataFrame({"sql": [scoring_sql(spec, tree)], "svg": [drawing(spec, tree)]})
    return Publication(
        [PublishedTable("", rules(spec, tree)), PublishedTable("_model", model)], steps
    )


def stored_rows_limit(spec: Spec) -> int:
    return min(limits.STORED_ROWS, limits.STORED_VALUES // len(spec._columns))


def row_type(column: Column, source: SourceColumn | None) -> str:
    """The SQL type of a synthetic column, so that queries written for the source still run."""
    if column.sql_type or column.scale or source is None:
        return column.sql_type or default_type(column)
    values = column.values
    if source.type_name == "BOOLEAN" and {v.lower() for v in values} <= {"true", "false"}:
        return "BOOLEAN"
    if source.family == "whole" and all(map(is_whole, values)):
        fits = max(abs(int(v)) for v in values) < _WHOLE_LIMITS.get(source.type_name, 0)
        return source.type_name if fits else "BIGINT"
    numbers = set(column.matcher.numbers.values())
    if source.family in ("decimal", "double", "single") and numbers >= set(range(len(values))):
        return "DOUBLE"
    return "VARCHAR"
