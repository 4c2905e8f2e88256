"""Lay a noisy result out as the tables that will be stored and published."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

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
from diffgen.spec.names import LINKS_SUFFIX, REPLICATE_COLUMN, keep_suffix, total_suffix
from diffgen.synthesis import frames
from diffgen.synthesis.advice import people_advice
from diffgen.synthesis.release import Release
from diffgen.synthesis.totals import total_advice, total_frame
from warehouse.releases.frame_buffer import FrameBuffer
from warehouse.releases.layout import layout_json
from warehouse.releases.tree_sql import scoring_sql
from warehouse.releases.weights import ReplicateWeights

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
    """

    suffix: str
    frame: pd.DataFrame
    counted: Measurement | None = None
    types: Mapping[str, str] = field(default_factory=dict)
    more: Iterable[pd.DataFrame] = ()
    copies: int = 1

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

    The first table is the main one. `layout` is the JSON that `Layout` reads.
    """

    tables: Sequence[OutputTable]
    steps: Sequence[Step]
    layout: str | None = None
    advice: Sequence[str] = ()
    replicates: ReplicateWeights | None = None
    verdict: str | None = None


def of_release(release: Release, kept_types: Mapping[str, str] | None) -> Output:
    """The tables of a release. `kept_types` has the SQL types that earlier versions fixed."""
    spec, noisy, cut = release.spec, release.measurements, release.measurements.cut
    wide, stored = spec.table.view, FrameBuffer(release.stored_chunks())
    chunks = (own.rows for own in stored if not (own.rows["_weight"] == 0).any())
    types = {c.name: row_type(c, (kept_types or {}).get(c.name)) for c in spec.columns}
    tables = [
        OutputTable("", release.table, cut),
        OutputTable(
            "_rows", next(chunks), types=types, more=FrameBuffer(chunks), copies=release.copies
        ),
        OutputTable("_cut", release.cut),
    ]
    if len(noisy) > 1:
        bins = frames.bins_frame(wide, noisy, frames.titles(wide.domain, noisy))
        tables += [OutputTable("_counts", release.counts), OutputTable("_bins", bins)]
    kept = noisy.with_role("keep")
    for (group, frame), table in zip(release.kept.items(), kept, strict=True):
        tables.append(OutputTable(keep_suffix(group), frame, table))
    for ((of, *by), frame), total in zip(release.totals.items(), noisy.sums, strict=True):
        tables.append(OutputTable(total_suffix(of, by), frame, total))
    tables.append(OutputTable(LINKS_SUFFIX, release.links))
    layout, advice, replicates = layout_json(noisy, release.link_verdicts), release.advice, None
    if spec.document.replicates and not spec.replicates:
        advice = [*advice, _NAME_TAKEN]
    elif (factor := release.margin_factor) is not None:
        replicates = ReplicateWeights(spec, stored, types, factor, release.empty_margin)
    return Output(tables, release.steps, layout, advice, replicates, release.verdict)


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
