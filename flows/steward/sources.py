"""Bring a table in, draft its spec, and measure its linkage risk."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from diffgen.errors import UsageError
from flows.arguments import AnyPath, opened, type_checked
from flows.audience import AUDIENCE
from warehouse.drafting import Draft, draft_spec
from warehouse.loading import Mode, Options, Reading, load_file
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
) -> Reading:
    """The options are those of `diffgen load`."""
    given, file = locals(), Path(file)
    settings = Options(**{option.name: given[option.name] for option in fields(Options)})
    if not file.is_file():
        raise UsageError(f"There is no file {file}.")
    with opened(warehouse, create=True) as held, AUDIENCE.get().working(f"Loading {file.name}"):
        return load_file(held, file, table, mode, settings)


@type_checked
def draft(
    table: str,
    label: str | None = None,
    *,
    unit: str | None = None,
    min_count: Annotated[int, Field(ge=2)] = 20,
    postgres: str | None = None,
    warehouse: AnyPath = None,
) -> Draft:
    """A spec that is read off private data, and so cannot be released until it is reviewed.

    With `postgres`, the variable that holds a connection string, `table` is in that database.
    """
    with (
        opened(warehouse, create=bool(postgres)) as held,
        AUDIENCE.get().working(f"Profiling {table}"),
    ):
        return draft_spec(held, table, label, unit, min_count, postgres)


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
    with opened(warehouse) as held, AUDIENCE.get().working(f"Measuring {table}"):
        return assess(held, question)
