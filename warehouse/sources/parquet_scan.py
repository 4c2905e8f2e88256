"""Open a Parquet file or folder in DuckDB."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import duckdb

from diffgen.errors import DataError
from warehouse.sources.columns import SourceColumn
from warehouse.sources.parquet_files import DataFile, list_local, refuse_copies, skipped_file_notes
from warehouse.sources.parquet_folder import FILE, FileGroup, union_query
from warehouse.sources.request import ReadRequest
from warehouse.storage import sql
from warehouse.storage.names import fold_name


def file_columns(
    connection: duckdb.DuckDBPyConnection, paths: Sequence[str]
) -> dict[str, list[SourceColumn]]:
    """The columns of each file, by its path.

    An INT96 column keeps that type name, as DuckDB would take it for a time with no zone.
    """
    nodes = connection.execute(
        "SELECT file_name, name, if(type = 'INT96', type, duckdb_type), coalesce(num_children, 0) "
        f"FROM parquet_schema([{', '.join(map(sql.file, paths))}]) WHERE column_id > 0 "
        "ORDER BY file_name, column_id"
    ).fetchall()
    found = defaultdict(list)
    for path, own in groupby(nodes, lambda node: node[0]):
        nested = 0
        for _, name, type_name, children in own:
            if not nested:
                found[path].append(SourceColumn(name, type_name))
            nested = max(nested - 1, 0) + children
    return found


def folder_source(
    connection: duckdb.DuckDBPyConnection, request: ReadRequest
) -> tuple[str, list[str]]:
    """A relation over the spec's folder or file, and notes for the steward."""
    files, others = list_local(Path(request.folder))
    refuse_copies(files, others, [file.path for file in files])
    try:
        columns = file_columns(connection, [file.path for file in files])
    except duckdb.Error as error:
        raise DataError("A file of the source does not open.", details=str(error)) from None
    names, alike = set(request.folded_names), defaultdict(list)
    for file in files:
        alike[frozenset(c for c in columns[file.path] if fold_name(c.name) in names)].append(file)
    groups = [FileGroup(own, columns[own[0].path]) for own in alike.values()]
    return f"({union_query(groups, request, _scan)})", skipped_file_notes(others)


def _scan(_: int, files: Sequence[DataFile]) -> str:
    paths = ", ".join(sql.file(file.path) for file in files)
    return f"read_parquet([{paths}], hive_partitioning = false, filename = '{FILE}')"
