"""Join a folder's files into one table, in which no file changes how another's rows are read."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial

from diffgen.errors import DataError
from diffgen.schema.matching import is_day
from warehouse.sources.columns import TEMPORAL, Family, SourceColumn
from warehouse.sources.parquet_files import DataFile, list_names
from warehouse.sources.request import ReadRequest
from warehouse.storage import sql
from warehouse.storage.names import fold_name

# The column in which a scan gives each row's `DataFile.path`.
FILE = "diffgen_file"
_NO_TYPE = ('"NULL"', "VOID")


@dataclass(frozen=True)
class FileGroup:
    """Files that an engine can read in one scan, and the columns that they have."""

    files: Sequence[DataFile]
    columns: Sequence[SourceColumn]


@dataclass(frozen=True)
class _FileShape:
    """Where some files of a group keep each column that is read: inside them, or in their paths.

    `own` has the columns inside the files, and `partitions` those that folders such as `ward=A`
    give.
    """

    group: int
    own: tuple[tuple[str, SourceColumn], ...]
    partitions: tuple[str, ...]

    def column(self, name: str) -> SourceColumn | None:
        if name in self.partitions:
            return SourceColumn(f"diffgen_p{self.partitions.index(name)}", "VARCHAR")
        return dict(self.own).get(name)


def union_query(
    groups: Sequence[FileGroup],
    request: ReadRequest,
    scan: Callable[[int, Sequence[DataFile]], str],
) -> str:
    """A query over all the files. `scan` gives the relation for some files of the nth group."""
    names, parts = request.folded_names, defaultdict[_FileShape, list[DataFile]](list)
    for number, group in enumerate(groups):
        own = {fold_name(column.name): column for column in group.columns}
        _refuse_case_duplicates(group, request)
        kept = tuple((name, own[name]) for name in names if name in own)
        for file in group.files:
            partitions = tuple(name for name in names if name in file.partitions)
            parts[_FileShape(number, kept, partitions)].append(file)
    present = {fold_name(column.name): None for group in groups for column in group.columns}
    present |= {name: None for group in groups for file in group.files for name in file.partitions}
    mixed = {name: _mixed_families(name, parts, request) for name in names}
    queries = []
    for part, files in parts.items():
        # Columns that the spec does not name stay unread, and serve only to suggest a name.
        cells = ", ".join(
            f"{_cell(part.column(name), mixed.get(name, set()))} AS {sql.name(name)}"
            for name in present
        )
        files = list(filter(partial(_may_hold_rows, request), files)) or files[:1]
        queries.append(f"SELECT {cells} FROM {scan(part.group, files)} AS f{_join(part, files)}")
    return " UNION ALL ".join(queries)


def _may_hold_rows(request: ReadRequest, file: DataFile) -> bool:
    """Whether a file can have rows of the period to read, going by its partition."""
    span, period = request.span, request.period
    if not (span and period):
        return True
    written = file.partitions.get(fold_name(period.column)) or ""
    return not is_day(written) or span.start <= date.fromisoformat(written) < span.end


def _refuse_case_duplicates(group: FileGroup, request: ReadRequest) -> None:
    """Refuse names that differ only by case, as one record's `Age` could be read for `age`."""
    names = Counter(fold_name(column.name) for column in group.columns)
    if twins := [name for name in request.folded_names if names[name] > 1]:
        raise DataError(
            f"A file of {request.source.name} has columns whose names differ only by case, and SQL "
            "cannot tell them apart. Write it with one of them.",
            details=f"  {twins[0]!r} in {list_names(group.files)}",
        )


def _cell(column: SourceColumn | None, mixed: set[Family]) -> str:
    if column is None or column.type_name in _NO_TYPE:
        return "NULL"
    if "text" in mixed:
        return f"CAST({column.cell} AS VARCHAR)"
    return column.cell if mixed or column.type_name == "INT96" else sql.name(column.name)


def _join(part: _FileShape, files: Sequence[DataFile]) -> str:
    """The JOIN that gives each row the values of its file's partitions."""
    if not part.partitions:
        return ""
    rows = []
    for file in files:
        values = [file.path, *(file.partitions[name] for name in part.partitions)]
        texts = ("CAST(NULL AS VARCHAR)" if value is None else sql.text(value) for value in values)
        rows.append(f"({', '.join(texts)})")
    names = ", ".join(f"diffgen_p{i}" for i in range(len(part.partitions)))
    return f" JOIN (VALUES {', '.join(rows)}) AS p(diffgen_path, {names}) ON {FILE} = diffgen_path"


def _mixed_families(
    name: str, parts: Mapping[_FileShape, Sequence[DataFile]], request: ReadRequest
) -> set[Family]:
    """The families of a column whose type differs between files, or none if they all agree.

    A mix is refused unless the column can be given one type that changes how no cell is read.
    """
    files: dict[SourceColumn, list[DataFile]] = defaultdict(list)
    for part, own in parts.items():
        if (column := part.column(name)) and column.type_name not in _NO_TYPE:
            files[SourceColumn(name, column.type_name)] += own
    if len(files) < 2:
        return set()
    families, person = {column.family for column in files}, fold_name(request.unit.person or "")
    if families == {"decimal"}:
        harmless = len({column.type_name.partition(",")[2] for column in files}) == 1
    elif families.intersection(TEMPORAL) and name == person:
        # An id is text, and each of these types writes the same moment in its own way.
        harmless = False
    elif families == {"whole", "double"}:
        harmless = not request.needs_every_digit(name)
    elif "text" in families and len(families) > 1 and families <= {"text", "whole", "double"}:
        # One stray word makes a file's numbers text. An amount or an order counts the same either
        # way, where the code or id 007 would not be 7.
        amounts = [column.name for column in request.domain.columns if column.scale]
        numbers = map(fold_name, [*amounts, request.hidden_order or ""])
        harmless = request.is_recurring and name in numbers and name != person
    else:
        harmless = len(families) == 1 or families == {"date", "naive"}
    if not harmless:
        # A name that the spec does not state may be one record's, and the message reaches Prefect.
        said = repr(name) if name in map(fold_name, request.source_columns) else "a column"
        raise DataError(
            f"The files of {request.source.name} disagree on the type of {said}, so some would "
            "change how the others are read. Write them all with one type.",
            details="\n".join(
                f"  {name!r} is {c.type_name} in {list_names(own)}" for c, own in files.items()
            ),
        )
    return families
