"""What differs between the engines that read a source. Queries arrive in DuckDB's dialect."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import DTypeLike, NDArray

from diffgen.errors import DataError
from diffgen.privacy.mechanisms import sample_key
from warehouse.sources.cell_sql import SourceColumn
from warehouse.storage.names import fold_name

if TYPE_CHECKING:
    import pandas as pd


def drawn_by_hash(unit: str, rate: float) -> str:
    """A coin flip for each distinct `unit`. The engines' own generators have too short a seed."""
    return f"substring(sha256('{sample_key()}' || {unit}), 1, 8) < '{int(rate * 2**32):08x}'"


def find_columns(columns: Sequence[SourceColumn], names: Sequence[str]) -> dict[str, SourceColumn]:
    """The source's column for each of the names that it has, in whichever case."""
    known = {fold_name(column.name): column for column in columns}
    return {name: known[fold_name(name)] for name in names if fold_name(name) in known}


class Engine(Protocol):
    """`notes` say what was passed over in opening the source. They are for the steward alone."""

    source: str
    notes: Sequence[str]
    enums: bool
    data_errors: tuple[type[Exception], ...]

    def columns(self) -> list[SourceColumn]: ...

    def materialize(self, name: str, query: str) -> None:
        """Run the query now, and keep its rows under this name until the engine is closed."""

    def rows(self, query: str) -> list[tuple[Any, ...]]: ...

    def frame(self, query: str) -> "pd.DataFrame":
        """With the types that DuckDB gives pandas, whichever the engine is."""

    def integers(self, query: str, dtype: DTypeLike = np.int64) -> NDArray[Any]: ...

    def drawn_rows(self, name: str, rate: float) -> str:
        """A condition that each row of a kept table passes on a secret coin flip of its own."""

    def from_hex(self, digits: str) -> str: ...


@runtime_checkable
class InProcess(Protocol):
    """An engine whose kept rows are in this process already, and so are cheap to fetch."""

    def slices(self, name: str) -> list[str]:
        """Conditions that divide a kept table into short runs. Each row passes exactly one."""


@contextmanager
def reading(engine: Engine, source: str) -> Iterator[None]:
    """An engine's errors quote cells, so their text goes to the steward alone."""
    try:
        yield
    except engine.data_errors as error:
        raise DataError(
            f"{source} raised an error as it was read. Mend the view or file.",
            details=str(error)[:2000],
        ) from None
