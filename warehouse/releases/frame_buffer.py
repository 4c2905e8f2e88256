"""Hold synthetic rows on disk between their draw and their storing. Nothing in them is private."""

import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator

import pandas as pd


class FrameBuffer:
    """A sequence of DataFrames in a temporary file, which can be iterated any number of times.

    The file has no name, and is deleted with this object.
    """

    def __init__(self, frames: Iterable[pd.DataFrame]) -> None:
        self.file, self.starts = tempfile.TemporaryFile(), list[int]()  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        for frame in frames:
            self.starts.append(self.file.tell())
            pickle.dump(frame, self.file)

    def __iter__(self) -> Iterator[pd.DataFrame]:
        for start in self.starts:
            self.file.seek(start)
            yield pickle.load(self.file)
