"""Join a folder's files into one table, in which no file changes how another's rows are read."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from diffgen.errors import DataError
from diffgen.schema.calendar import Span
from diffgen.schema.matching import is_day
from diffgen.spec import Spec
from warehouse.sources.cell_sql import TEMPORAL, Family, SourceColumn
from warehouse.sources.parquet_files import DataFile, listed
from warehouse.storage import sql
from warehouse.storage.names import fold_name

# The column in which a scan gives each row's `DataFile.path`.
FILE = "diffgen_file"
_NO_TYPE = ('"NULL"', "VOID")


@dataclass(frozen=True)
class Group:
    """Files that an engine can read together, with these columns."""

    files: Sequence[DataFile]
    columns: Sequence[SourceColumn]


@dataclass(frozen=True)
class Wanted:
    """What a run reads of an outside source. `also` has the columns that only a suite names."""

    spec: Spec
    span: Span | None = None
    also: Sequence[str] = ()

    @property
    def place(self) -> str:
        assert self.spec.read
        return str(self.spec.read.parquet)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(map(fold_name, [*self.spec.source_columns, *self.also])))

    def needs_every_digit(self, name: str) -> bool:
        """Whether two long whole numbers must not become one DOUBLE.

        One blank id makes pandas write floats, which must not hold back a recurring release. Ids
        that are too long for those are refused once they are read.
        """
        exact = [c.name for c in self.spec.columns if not c.matcher.exact_as_floats]
        person = None if self.spec.is_recurring else self.spec.unit.person
        return name in map(fold_name, [*exact, person or ""])

    def may_hold_rows(self, file: DataFile) -> bool:
        if not (self.span and self.spec.period):
            return True
        written = file.partitions.get(fold_name(self.spec.period.column)) or ""
        return not is_day(written) or self.span.start <= date.fromisoformat(written) < self.span.end


@dataclass(frozen=True)
class _Part:
    """Files that have each wanted column in the same way: in `own`, in `partitions`, or not."""

    group: int
    own: tuple[tuple[str, SourceColumn], ...]
    partitions: tuple[str, ...]

    def column(self, name: str) -> SourceColumn | None:
        if name in self.partitions:
            return SourceColumn(f"diffgen_p{self.partitions.index(name)}", "VARCHAR")
        return dict(self.own).get(name)


def union(
    groups: Sequence[Group], wanted: Wanted, scan: Callable[[int, Sequence[DataFile]], str]
) -> str:
    """A query over all the files. `scan` gives the relation for some files of the nth group."""
    names, parts = wanted.names, defaultdict[_Part, list[DataFile]](list)
    for number, group in enumerate(groups):
        own = {fold_name(column.name): column for column in group.columns}
        _refuse_twins(group, wanted)
        kept = tuple((name, own[name]) for name in names if name in own)
        for file in group.files:
            partitions = tuple(name for name in names if name in file.partitions)
            parts[_Part(number, kept, partitions)].append(file)
    present = {fold_name(column.name): None for group in groups for column in group.columns}
    present |= {name: None for group in groups for file in group.files for name in file.partitions}
    mixed = {name: _mixed_families(name, parts, wanted) for name in names}
    queries = []
    for part, files in parts.items():
        # Columns that the spec does not name stay unread, and serve only to suggest a name.
        cells = ", ".join(
            f"{_cell(part.column(name), mixed.get(name, set()))} AS {sql.name(name)}"
            for name in present
        )
        files = list(filter(wanted.may_hold_rows, files)) or files[:1]
        queries.append(f"SELECT {cells} FROM {scan(part.group, files)} AS f{_join(part, files)}")
    return " UNION ALL ".join(queries)


def _refuse_twins(group: Group, wanted: Wanted) -> None:
    """One record's `Age` would be read in place of everyone's `age`."""
    names = Counter(fold_name(column.name) for column in group.columns)
    if twins := [name for name in wanted.names if names[name] > 1]:
        raise DataError(
            f"A file of {wanted.spec.source} has columns whose names differ only by case, and SQL "
            "cannot tell them apart. Write it with one of them.",
            details=f"  {twins[0]!r} in {listed(group.files)}",
        )


def _cell(column: SourceColumn | None, mixed: set[Family]) -> str:
    if column is None or column.type_name in _NO_TYPE:
        return "NULL"
    if "text" in mixed:
        return f"CAST({column.cell} AS VARCHAR)"
    return column.cell if mixed or column.type_name == "INT96" else sql.name(column.name)


def _join(part: _Part, files: Sequence[DataFile]) -> str:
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
    name: str, parts: Mapping[_Part, Sequence[DataFile]], wanted: Wanted
) -> set[Family]:
    """Those of a column with several types, which are refused unless one type changes no cell."""
    files: dict[SourceColumn, list[DataFile]] = defaultdict(list)
    for part, own in parts.items():
        if (column := part.column(name)) and column.type_name not in _NO_TYPE:
            files[SourceColumn(name, column.type_name)] += own
    if len(files) < 2:
        return set()
    families = {column.family for column in files}
    if families == {"decimal"}:
        harmless = len({column.type_name.partition(",")[2] for column in files}) == 1
    elif families.intersection(TEMPORAL) and name == fold_name(wanted.spec.unit.person or ""):
        # An id is text, and each of these types writes the same moment in its own way.
        harmless = False
    elif families == {"whole", "double"}:
        harmless = not wanted.needs_every_digit(name)
    elif "text" in families and len(families) > 1 and families <= {"text", "whole", "double"}:
        # One stray word makes a file's numbers text. An amount counts the same either way, where
        # the code or id 007 would not be 7.
        amounts = [fold_name(column.name) for column in wanted.spec.columns if column.scale]
        harmless = wanted.spec.is_recurring and name in amounts
    else:
        harmless = len(families) == 1 or families == {"date", "naive"}
    if not harmless:
        # A name that the spec does not state may be one record's, and the message reaches Prefect.
        said = repr(name) if name in map(fold_name, wanted.spec.source_columns) else "a column"
        raise DataError(
            f"The files of {wanted.spec.source} disagree on the type of {said}, so some would "
            "change how the others are read. Write them all with one type.",
            details="\n".join(
                f"  {name!r} is {c.type_name} in {listed(own)}" for c, own in files.items()
            ),
        )
    return families
