"""Lay a noisy result out as the tables that will be stored and published."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from diffgen.domain import limits
from diffgen.domain.columns import Column
from diffgen.domain.noise import Noise
from diffgen.domain.sql_types import default_type, is_whole
from diffgen.methods.trees.drawing import drawing
from diffgen.methods.trees.rules import rules
from diffgen.methods.trees.tree import Tree
from diffgen.results import frames
from diffgen.results.records import Measurement, Step
from diffgen.results.release import Release
from diffgen.spec import Spec
from diffgen.spec.names import keep_suffix
from warehouse.releases.tree_sql import scoring_sql
from warehouse.sources.cell_sql import SourceColumn

_WHOLE_LIMITS = {"TINYINT": 2**7, "SMALLINT": 2**15, "INTEGER": 2**31, "INT": 2**31}


@dataclass(frozen=True)
class OutputTable:
    """`counted` is the measurement behind `_noisy_count`, where all rows come from one."""

    suffix: str
    frame: pd.DataFrame
    counted: Measurement | None = None
    types: Mapping[str, str] = field(default_factory=dict)

    @property
    def noise(self) -> Noise | None:
        return self.counted.noise if self.counted else None


@dataclass(frozen=True)
class Output:
    tables: Sequence[OutputTable]
    steps: Sequence[Step]
    layout: str | None = None
    advice: Sequence[str] = ()


def of_release(release: Release, source: Mapping[str, SourceColumn] | None) -> Output:
    """`source` gives the columns' declared types, or is None where those came from the data."""
    spec, noisy, cut = release.spec, release.measurements, release.cut_measurement
    count = min(release.total, stored_rows_limit(spec))
    rows = release.rows(count).copy().assign(_weight=release.total / count if count else 1.0)
    types = {c.name: row_type(c, source[c.name] if source else None) for c in spec.columns}
    tables = [
        OutputTable("", release.table, cut),
        OutputTable("_rows", rows, types=types),
        OutputTable("_cut", release.cut),
    ]
    if len(noisy) > 1:
        bins = frames.bins_frame(spec, noisy, frames.titles(spec.domain, noisy))
        tables += [OutputTable("_counts", release.counts), OutputTable("_bins", bins)]
    kept = [table for table in noisy if table.role == "keep"]
    for (group, frame), table in zip(release.kept.items(), kept, strict=True):
        tables.append(OutputTable(keep_suffix(group), frame, table))
    layout = [
        {"role": t.role, "scale": t.noise.scale, "gaussian": t.noise.gaussian}
        | {"axes": [[a.column, a.groups] for a in t.axes]}
        for t in noisy
    ]
    return Output(tables, release.steps, json.dumps(layout, separators=(",", ":")), release.advice)


def of_answer(spec: Spec, answer: Measurement, steps: Sequence[Step]) -> Output:
    frame = frames.counted_frame(spec.domain, answer, float(answer.counts.sum()))
    legend = frames.legend_frame(spec, answer.axes)
    return Output([OutputTable("", frame, answer), OutputTable("_cut", legend)], steps)


def of_tree(spec: Spec, tree: Tree, steps: Sequence[Step]) -> Output:
    model = pd.DataFrame({"sql": [scoring_sql(spec, tree)], "svg": [drawing(spec, tree)]})
    return Output([OutputTable("", rules(spec, tree)), OutputTable("_model", model)], steps)


def stored_rows_limit(spec: Spec) -> int:
    return min(limits.STORED_ROWS, limits.STORED_VALUES // len(spec.columns))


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
