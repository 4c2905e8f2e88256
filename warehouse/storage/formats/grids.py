"""Store a release's grids, and put them back into its spec when it is read.

A stored release names its cells by their places in a grid, so it must keep that grid, whatever
later versions would make of its spec. Categories need none, as the stored spec lists them in order.
"""

import json
from dataclasses import replace
from typing import Any

from diffgen.schema.columns import Column
from diffgen.schema.domain import Domain
from diffgen.schema.taxonomy import Taxonomy
from diffgen.spec import Spec
from warehouse.storage.formats import grids_1


def stored_grid(domain: Domain) -> str:
    """The JSON of each number's and date's grid: its edges in ticks, and any bands' names.

    A tick is 10 ** -decimals.
    """
    grid = {
        column.name: {
            "decimals": column.scale.decimals,
            "edges": column.scale.edges,
            "paths": column.taxonomy and column.taxonomy.paths,
        }
        for column in domain.view.columns
        if column.scale
    }
    return json.dumps(grid, separators=(",", ":"), ensure_ascii=False)


def stored_spec(document_json: str, grid_json: str | None) -> Spec:
    """A release's spec with the grid that it was drawn on. Format 1 stored none."""
    document = json.loads(document_json)
    grid = grids_1.grid(document) if grid_json is None else json.loads(grid_json)
    spec = Spec.from_stored(document) if document["columns"] else Spec.outline(document)
    columns = tuple(_with_stored_grid(column, grid) for column in spec.columns)
    gaps = tuple(
        replace(gap, column=_with_stored_grid(gap.column, grid)) for gap in spec.domain.gaps
    )
    return spec.with_domain(replace(spec.domain, columns=columns, gaps=gaps))


def _with_stored_grid(column: Column, grid: dict[str, Any]) -> Column:
    """A column with its stored grid in place of today's."""
    if column.scale is None:
        return column
    own = grid[column.name]
    scale = replace(column.scale, decimals=own["decimals"], edges=tuple(own["edges"]))
    taxonomy = own["paths"] and Taxonomy(tuple(map(tuple, own["paths"])))
    return replace(column, scale=scale, taxonomy=taxonomy)
