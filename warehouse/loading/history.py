"""Look up what `load` recorded about the tables that a source is, or is a view of."""

from collections.abc import Iterator

from warehouse.loading.report import LoadedColumn, LoadReport
from warehouse.sources.catalog import SourceTable, base_tables, find_table, load_records
from warehouse.sources.request import Source
from warehouse.storage.database import Warehouse


def loaded_files(warehouse: Warehouse, source: Source) -> Iterator[list[LoadReport]]:
    """How `load` read the files of the source, or of each table that it is a view of."""
    for table in [] if source.read else base_tables(warehouse, find_table(warehouse, source.name)):
        if loads := load_records(warehouse, table.comment):
            yield [LoadReport.from_json(load["reading"]) for load in loads]


def loaded_columns(
    warehouse: Warehouse, source: Source
) -> Iterator[tuple[SourceTable, LoadedColumn]]:
    """The columns that `load` made, in the source or in the tables that it is a view of."""
    if source.read:
        return
    for table in base_tables(warehouse, find_table(warehouse, source.name)):
        if loads := load_records(warehouse, table.comment):
            names = {row["column_name"] for row in warehouse.rows(f"DESCRIBE {table.sql}")}
            columns = LoadReport.from_json(loads[-1]["reading"]).columns
            yield from ((table, column) for column in columns if column.name in names)


def kept_as_text(warehouse: Warehouse, source: Source) -> set[str]:
    """The columns of a loaded table that were `--text` in every file, so no cell chose a type."""
    if source.read:
        return set()
    loads = load_records(warehouse, find_table(warehouse, source.name).comment)
    named = (
        {
            c.name
            for c in LoadReport.from_json(load["reading"]).columns
            if c.kind == "code" and c.is_read_as_told and not (c.codebook and c.codebook.in_words)
        }
        for load in loads
    )
    return set.intersection(*named) if loads else set()
