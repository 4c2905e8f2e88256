"""A stored release names its cells by their places in a grid, so it keeps that grid.

Categories need none, as the stored spec lists them in order.
"""

import json
from dataclasses import replace
from typing import Any

from diffgen.schema.columns import Column
from diffgen.schema.taxonomy import Taxonomy
from diffgen.spec import Spec
from warehouse.storage.formats import grids_1


def stored_grid(spec: Spec) -> str:
    """For each number and date: the edges in ticks of 10 ** -decimals, and any bands' names."""
    grid = {
        column.name: {
            "decimals": column.scale.decimals,
            "edges": column.scale.edges,
            "paths": column.taxonomy and column.taxonomy.paths,
        }
        for column in spec.domain.with_gaps.columns
        if column.scale
    }
    return json.dumps(grid, separators=(",", ":"), ensure_ascii=False)


def stored_spec(document_json: str, grid_json: str | None) -> Spec:
    """A release's spec with the grid that it was drawn on. Format 1 stored none."""
    document = json.loads(document_json)
    grid = grids_1.grid(document) if grid_json is None else json.loads(grid_json)
    spec = Spec.from_stored(document) if document["columns"] else Spec.outline(document)
    columns = tuple(_on(column, grid) for column in spec.columns)
    gaps = tuple(replace(gap, column=_on(gap.column, grid)) for gap in spec.domain.gaps)
    return spec.with_domain(replace(spec.domain, columns=columns, gaps=gaps))


def _on(column: Column, grid: dict[str, Any]) -> Column:
    if column.scale is None:
        return column
    own = grid[column.name]
    scale = replace(column.scale, decimals=own["decimals"], edges=tuple(own["edges"]))
    taxonomy = own["paths"] and Taxonomy(tuple(map(tuple, own["paths"])))
    return replace(column, scale=scale, taxonomy=taxonomy)
