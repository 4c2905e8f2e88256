"""What the report shows of each table of a release, and of how related tables link."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from diffgen.arrays import Ints
from diffgen.measurements.records import Measurement, Measurements
from diffgen.methods.release_steps import step_prefix
from diffgen.synthesis.links import Link, find_links
from diffgen.synthesis.noisy_total import NoisyTotal
from flows.report import contents, figures, link_verdicts
from flows.report.group_tables import GroupTables, rows_table
from flows.report.people import CountedPeople
from warehouse.releases.keys import keyed_tables
from warehouse.releases.versions import StoredRelease
from warehouse.storage.connection import fetch


@dataclass(frozen=True, eq=False)
class TablePart:
    """One private table's part of the page. Most releases have just one."""

    stored: StoredRelease

    @property
    def name(self) -> str:
        return self.stored.spec.table.name

    @property
    def lead(self) -> str:
        """What tells its charts and notes from those of related tables."""
        return step_prefix(self.stored.spec)

    @cached_property
    def measured(self) -> list[Measurement]:
        return self.stored.measurements()

    @cached_property
    def noisy_total(self) -> NoisyTotal:
        return NoisyTotal.of(self.stored.spec.table, Measurements(self.measured))

    @cached_property
    def people(self) -> CountedPeople | None:
        return CountedPeople.of(self.stored, self.measured)

    @cached_property
    def _codes(self) -> Ints:
        return link_verdicts.row_codes(self.stored)

    @cached_property
    def links(self) -> list[Link]:
        """A child table has no verdicts, and format 1 stored none."""
        stored = self.stored
        if stored.position or stored.layout.links is not None:
            return stored.layout.links or []
        return find_links(stored.spec.domain, self._codes, stored.total, self.measured, ())

    @cached_property
    def groups(self) -> GroupTables:
        return GroupTables(self.stored, self.links, self._codes, is_noise=self.noisy_total.is_noise)

    @property
    def columns(self) -> list[tuple[str, str]]:
        return contents.describe_columns(self.stored.spec)

    @property
    def rules(self) -> list[str]:
        return [rule.text for rule in contents.rules_of(self.stored.spec)]

    @property
    def sums(self) -> list[dict[str, Any]]:
        found = contents.sum_tables(self.stored.spec.domain, self.measured)
        return [own | {"title": self.lead + own["title"]} for own in found]

    @property
    def charts(self) -> dict[str, list[figures.Bar]]:
        """The noisy counts of units by their rows, and of each column."""
        spec, charts = self.stored.spec, {}
        if self.people:
            title = "People, by their number of rows"
            if spec.position:
                title = f"{spec.schema.root.name}, by their rows in {self.name}"
            charts[title] = figures.bars(list(self.people.by_size()))
        view = spec.domain.view
        for i in view.binned_places:
            if bars := figures.distribution(view, self.measured, i, self.people):
                charts[self.lead + view.columns[i].name] = bars
        return charts


def link_diagram(parts: Sequence[TablePart]) -> dict[str, Any] | None:
    """The root's box, with its `children`, and the boxes of the `public` tables. None for one."""
    stored, by_name = parts[0].stored, {part.name: part for part in parts}
    tables, boxes = keyed_tables(stored.spec), dict[str, dict[str, Any]]()
    for table in tables:
        part = by_name.get(table.name)
        box: dict[str, Any] = {
            "name": table.name,
            "key": table.key,
            "references": [(c, f"{to.name}.{to.key}") for c, to in table.references.items()],
            "part": part,
            "children": [],
        }
        boxes[table.name] = box
        if part is None:
            rows = stored.table(f"{table.prefix}_rows")
            box["rows"] = fetch(stored.connection, f"SELECT count(*) AS n FROM {rows}")[0]["n"]
            box["table"] = rows_table(stored, table.prefix)
            continue
        box["rows"], box["table"] = part.stored.total, rows_table(part.stored)
        if link := part.stored.spec.table.foreign_key:
            boxes[link.parent]["children"].append(box)
    public = [boxes[table.name] for table in tables if table.is_public]
    return {"root": boxes[parts[0].name], "public": public} if len(tables) > 1 else None
