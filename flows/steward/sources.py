"""Bring a table in, draft its spec, and measure its linkage risk."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from diffgen.errors import UsageError
from flows.run.arguments import AnyPath, type_checked, warehouse_path
from flows.run.callbacks import show_progress
from flows.run.warehouse_access import hold_warehouse
from warehouse.drafting import Draft, draft_spec
from warehouse.loading import LoadReport, Mode, Options, load_file
from warehouse.risk import Question, Risk, assess


@type_checked
def load(
    file: str | Path,
    table: str,
    mode: Mode = "create",
    *,
    warehouse: AnyPath = None,
    member: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    quote: Literal["double", "single", "backslash", "none"] = "double",
    columns: tuple[str, ...] = (),
    skip: NonNegativeInt | None = None,
    drop_lines: tuple[PositiveInt, ...] = (),
    keep_lines: tuple[PositiveInt, ...] = (),
    decimal: Literal["point", "comma"] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    first_year: Annotated[int, Field(ge=1000, le=9900)] | None = None,
    text: tuple[str, ...] = (),
    day_numbers: tuple[str, ...] = (),
    codes: bool = False,
    catalog: str | Path | None = None,
) -> LoadReport:
    """The options are those of `diffgen load`. A `file` of "-" is standard input."""
    given, file = locals(), Path(file)
    settings = Options(**{option.name: given[option.name] for option in fields(Options)})
    with ExitStack() as stack:
        piped = None
        if str(file) == "-":
            if not sys.stdin or sys.stdin.isatty():
                raise UsageError("`load -` reads standard input, and nothing is piped to it.")
            file, piped = Path("The input"), stack.enter_context(_copy_of_standard_input(warehouse))
        elif not file.exists() or file.is_dir():
            raise UsageError(f"There is no file {file}.")
        held = stack.enter_context(hold_warehouse(warehouse, create=True))
        with show_progress(f"Loading {'the input' if piped else file.name}"):
            return load_file(held, file, table, mode, settings, piped)


@contextmanager
def _copy_of_standard_input(warehouse: AnyPath) -> Iterator[IO[bytes]]:
    """All of standard input, read before the warehouse is held, as its writer may need that."""
    folder = warehouse_path(warehouse).parent
    with TemporaryFile(dir=folder if folder.is_dir() else None) as copy:
        shutil.copyfileobj(sys.stdin.buffer, copy)
        copy.seek(0)
        yield copy


@type_checked
def draft(
    table: str,
    label: str | None = None,
    *,
    unit: str | None = None,
    min_count: Annotated[int, Field(ge=2)] = 20,
    postgres: str | None = None,
    single: bool = False,
    warehouse: AnyPath = None,
) -> Draft:
    """A spec that is read off private data, and so cannot be released until it is reviewed.

    With `postgres`, the variable that holds a connection string, `table` is in that database. The
    draft has the tables below `table` too, unless it is `single`.
    """
    with (
        hold_warehouse(warehouse, create=bool(postgres)) as held,
        show_progress(f"Profiling {table}"),
    ):
        return draft_spec(held, table, label, unit, min_count, postgres, single=single)


@type_checked
def risk(
    table: str,
    quasi: tuple[str, ...],
    *,
    sensitive: str | None = None,
    person: str | None = None,
    release: str | None = None,
    implications: int = 2,
    top: PositiveInt = 10,
    warehouse: AnyPath = None,
) -> Risk:
    """How many people the `quasi` columns single out, in true counts."""
    question = Question(table, quasi, sensitive, person, release, implications, top)
    with hold_warehouse(warehouse) as held, show_progress(f"Measuring {table}"):
        return assess(held, question)
