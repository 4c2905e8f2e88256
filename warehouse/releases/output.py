"""Lay a noisy result out as the tables that will be stored and published."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from diffgen.measurements.noise import Noise
from diffgen.measurements.records import Measurement, Total
from diffgen.measurements.steps import Step
from diffgen.methods.trees.drawing import drawing
from diffgen.methods.trees.rules import rules
from diffgen.methods.trees.tree import Tree
from diffgen.model.rows_per_person import RowsPerPerson
from diffgen.schema.columns import Column
from diffgen.schema.sql_types import default_type
from diffgen.schema.tables import MadeUpIds, Table
from diffgen.spec import Spec
from diffgen.spec.names import (
    LINKS_SUFFIX,
    REPLICATE_COLUMN,
    keep_suffix,
    table_suffix,
    total_suffix,
)
from diffgen.synthesis import frames
from diffgen.synthesis.advice import people_advice
from diffgen.synthesis.chunks import StoredChunk
from diffgen.synthesis.release import Release
from diffgen.synthesis.totals import total_advice, total_frame
from warehouse.releases.frame_buffer import FrameBuffer
from warehouse.releases.layout import layout_json
from warehouse.releases.tree_sql import scoring_sql
from warehouse.releases.weights import ReplicateWeights, id_spacing
from warehouse.sources.public_tables import PublicTable

_NAME_TAKEN = (
    f"No replicates are published, and so no margins, as the rows have a column {REPLICATE_COLUMN} "
    "of their own. Rename it in a view."
)


@dataclass(frozen=True)
class OutputTable:
    """One table of a result, ready to be stored under its release's name and this `suffix`.

    `counted` is the measurement behind `_noisy_count`, where all rows come from one. `types` has
    any SQL types that the frame's own do not give. A long table goes on in the frames of `more`.
    Of a sample, each row is shown as often as its `_weight`, which is `copies` for all but a few.
    `position` is that of the schema's table which it comes from. A public table has none.
    """

    suffix: str
    frame: pd.DataFrame
    counted: Measurement | None = None
    types: Mapping[str, str] = field(default_factory=dict)
    more: Iterable[pd.DataFrame] = ()
    copies: int = 1
    position: int | None = 0

    @property
    def is_sample(self) -> bool:
        return self.copies > 1

    def frames(self) -> Iterator[pd.DataFrame]:
        yield self.frame
        yield from self.more

    @property
    def noise(self) -> Noise | None:
        return self.counted.noise if self.counted else None


@dataclass(frozen=True)
class Output:
    """Everything that a run stores: its tables, the steps that it paid for, and its advice.

    The first table is the main one. `layout` is the JSON that `Layout` reads. Where related tables
    repeat a sample, the keys of two copies lie `id_step` apart.
    """

    tables: Sequence[OutputTable]
    steps: Sequence[Step]
    layout: str | None = None
    advice: Sequence[str] = ()
    replicates: Sequence[ReplicateWeights] = ()
    verdict: str | None = None
    id_step: int | None = None


def of_release(
    release: Release,
    kept_types: Sequence[Mapping[str, str]] = (),
    public_tables: Mapping[str, PublicTable] | None = None,
) -> Output:
    """The tables of a release. `kept_types` has, for each, the SQL types that are fixed already."""
    spec, specs = release.spec, release.spec.table_specs
    stored, shown = (
        [FrameBuffer[StoredChunk]() for _ in specs],
        [FrameBuffer[pd.DataFrame]() for _ in specs],
    )
    sizes = np.zeros(len(specs), dtype=int)
    for chunks in release.stored_chunks():
        is_spare = (chunks[0].rows["_weight"] == 0).any()
        for position, chunk in enumerate(chunks):
            stored[position].append(chunk)
            if not is_spare:
                shown[position].append(chunk.rows)
                sizes[position] += len(chunk.rows)
    types = [_row_types(own, kept or {}) for own, kept in zip_longest(specs, kept_types)]
    tables = [OutputTable("", release.table, release.measurements.cut)]
    for own, chunks_shown, kinds in zip(specs, shown, types, strict=True):
        first, more = next(iter(chunks_shown)), chunks_shown.after_first()
        suffix = own.prefix + "_rows"
        tables.append(OutputTable(suffix, first, None, kinds, more, release.copies, own.position))
    tables += _noisy_tables(release)
    tables += [
        OutputTable(table_suffix(name) + "_rows", own.texts, types=own.types, position=None)
        for name, own in (public_tables or {}).items()
    ]
    advice, replicates = release.advice, []
    if spec.document.replicates and not spec.replicates:
        advice = [*advice, _NAME_TAKEN]
    elif (factor := release.margin_factor) is not None:
        spacing = id_spacing(spec.table.ids, stored)
        replicates = [
            ReplicateWeights(own, chunks, kinds, factor, empty, spacing)
            for own, chunks, kinds, empty in zip(
                specs, stored, types, release.empty_margins, strict=True
            )
        ]
    layout = layout_json(spec.table.name, release.measurements, release.link_verdicts)
    step = int(sizes.max()) if spec.has_tables and release.copies > 1 else None
    return Output(tables, release.steps, layout, advice, replicates, release.verdict, step)


def _row_types(spec: Spec, kept: Mapping[str, str]) -> dict[str, str]:
    columns = (*spec.columns, *(own.column for own in spec.table.aggregates))
    return {column.name: row_type(column, kept.get(column.name)) for column in columns}


def _noisy_tables(release: Release) -> Iterator[OutputTable]:
    """A release's counts and sums beside its generalized table, and what describes them."""
    yield OutputTable("_cut", release.cut)
    kept = release.measurements.with_role("keep")
    for (group, frame), table in zip(release.kept.items(), kept, strict=True):
        yield OutputTable(keep_suffix(group), frame, table)
    for name, released in release.tables.items():
        spec, noisy, view = released.spec, released.own, released.spec.table.view
        if len(noisy) > 1 or spec.position:
            bins = frames.bins_frame(view, noisy, frames.titles(view.domain, noisy))
            yield OutputTable(spec.prefix + "_counts", released.counts, position=spec.position)
            yield OutputTable(spec.prefix + "_bins", bins, position=spec.position)
        for ((of, *by), frame), total in zip(released.totals.items(), noisy.sums, strict=True):
            suffix = total_suffix(of, by, name if spec.position else None)
            yield OutputTable(suffix, frame, total, position=spec.position)
    yield OutputTable(LINKS_SUFFIX, release.links)


def of_answer(table: Table, measured: Sequence[Measurement], steps: Sequence[Step]) -> Output:
    """The tables of a query's answer, which is the last of all that it `measured`."""
    answer, sizes = measured[-1], RowsPerPerson.of(table, measured)
    if isinstance(answer, Total):
        frame, axes = total_frame(table.domain, answer), answer.by
        advice = total_advice(table.domain, [answer])
    else:
        frame = frames.counted_frame(table.domain, answer, float(answer.counts.sum()))
        axes, advice = answer.axes, []
    # An answer has no rows, so nothing is said of made-up people.
    advice = people_advice(replace(table, ids=MadeUpIds()), sizes) + advice
    tables = [
        OutputTable("", frame, answer),
        OutputTable("_cut", frames.legend_frame(table, axes)),
    ]
    return Output(tables, steps, advice=advice)


def of_tree(name: str, table: Table, tree: Tree, steps: Sequence[Step]) -> Output:
    """The tables of a tree: its rules, and its scoring SQL and drawing."""
    model = pd.DataFrame({"sql": [scoring_sql(table, tree)], "svg": [drawing(name, table, tree)]})
    tables = [OutputTable("", rules(table, tree)), OutputTable("_model", model)]
    if table.domain.siblings is None:
        return Output(tables, steps)
    capped = (
        f"A tree reads at most {table.max_rows} of each person's rows, so its counts are of those, "
        "and not of all rows. `unit.max_rows` sets that number."
    )
    return Output(tables, steps, advice=[capped])


def of_discovery(
    text: str, outcomes: list[dict[str, Any]], steps: Sequence[Step], advice: Sequence[str]
) -> Output:
    """The tables of a discovery: what was found of each column, and the spec as YAML."""
    columns, spec = pd.DataFrame(outcomes, dtype=object), pd.DataFrame({"yaml": [text]})
    return Output([OutputTable("", columns), OutputTable("_spec", spec)], steps, advice=advice)


def sample_warning(rows: int, total: int) -> str | None:
    """The warning for synthetic rows that are not as many as the real ones, or None."""
    if rows == total or not rows:
        return None
    return (
        f"These {rows:,} synthetic rows stand for about {total:,}, so count(*) and sum(x) are too "
        f"{'low' if rows < total else 'high'}. Use sum(_weight) and sum(x * _weight), or draw "
        f"them at full size with `diffgen export --rows {total}`."
    )


def row_type(column: Column, kept: str | None) -> str:
    """The SQL type of a synthetic column. `column_types.py` says when an earlier one is kept."""
    return column.sql_type or kept or default_type(column)
