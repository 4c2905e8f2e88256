"""The interface of an engine, which runs SQL over a source: DuckDB or Spark.

Queries are written once, in DuckDB's dialect. An engine supplies everything that differs, so no
caller asks which one it has.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from diffgen.arrays import Codes, Ints
from diffgen.errors import DataError
from diffgen.privacy.mechanisms import sample_key
from diffgen.schema.axes import Axes
from warehouse.sources.cell_sql import ListLookup
from warehouse.sources.coded_rows import CodedRows
from warehouse.sources.columns import SourceColumn

if TYPE_CHECKING:
    import pandas as pd

# How much of an engine's own error the steward is shown. Spark's run to pages of stack trace.
MAX_ERROR_CHARACTERS = 2000
# A sampling rate is met to this many hexadecimal digits of a hash, and is rounded down.
_HASH_DIGITS = 8


def sampled_by_hash(unit: str, rate: float) -> str:
    """A SQL condition that each distinct `unit` passes with chance `rate`, by a secret key.

    The engines' own random generators have too short a seed to keep a sample secret.
    """
    digits = f"substring(sha256('{sample_key()}' || {unit}), 1, {_HASH_DIGITS})"
    return f"{digits} < '{int(rate * 16**_HASH_DIGITS):0{_HASH_DIGITS}x}'"


class CodeStore(Protocol):
    """A snapshot's codes, kept where its engine counts them best. The methods are a `Counter`'s.

    With a person as the unit, only the turns up to `cap` are read. With a row, `cap` is None.
    """

    def counts(self, marginals: Sequence[Axes], where: Axes, cap: int | None) -> list[Ints]:
        """The true counts of each marginal, over the rows that pass `where`."""

    def sample(self, rate: float, cap: int | None) -> Codes:
        """The rows of each unit that passes its own secret coin flip."""


class Engine(Protocol):
    """An open source, with the means to query it and to keep temporary tables beside it.

    `source` is the SQL that names its rows. `notes` say what was skipped in opening it, and are for
    the steward alone. `lookup` is how it best finds a text in a list. `data_errors` are the
    exceptions that a bad cell or view can raise, whose text may quote a cell. `person_key` is
    the SQL that stands for a person in the table PEOPLE, and so in the view of their rows.
    """

    source: str
    notes: Sequence[str]
    lookup: ListLookup
    data_errors: tuple[type[Exception], ...]
    person_key: str

    def columns(self) -> list[SourceColumn]:
        """The source's columns. No row is read."""

    def materialize(self, name: str, query: str, *, only_to_store: bool = False) -> None:
        """Run the query now, and keep its rows under this name until the engine is closed.

        Rows that are `only_to_store` are read by `store_codes` alone, so they can wait for that.
        """

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        """Run a query, and return its rows as tuples."""

    def frame(self, query: str) -> "pd.DataFrame":
        """Run a query into a DataFrame, with the types that DuckDB would give it."""

    def integers(self, query: str, dtype: DTypeLike = np.int64) -> NDArray[Any]:
        """Run a query whose columns are all integers, and return a row of an array for each row."""

    def store_codes(self, rows: CodedRows, *, of_people: bool) -> CodeStore:
        """Make these rows ready to count. Those `of_people` have a `person` and a `turn`.

        The engine may then drop its temporary tables, but for that of `rows` if it has ticks.
        """

    def one_moment(self) -> AbstractContextManager[object]:
        """Within it, this engine and those opened with it see their sources as of one moment."""

    def from_hex(self, digits: str) -> str:
        """SQL for the BIGINT that a text of hexadecimal digits stands for."""


@contextmanager
def redacted_errors(engine: Engine, source: str) -> Iterator[None]:
    """Turn an engine's errors, which may quote cells, into one whose message is safe to log.

    The engine's own text goes into the details, which only the steward sees.
    """
    try:
        yield
    except engine.data_errors as error:
        raise DataError(
            f"{source} raised an error as it was read. Mend the view or file.",
            details=str(error)[:MAX_ERROR_CHARACTERS],
        ) from None
