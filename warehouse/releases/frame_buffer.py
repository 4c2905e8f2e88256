"""Hold synthetic rows on disk between their draw and their storing. Nothing in them is private."""

import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

Part = TypeVar("Part")


class FrameBuffer(Generic[Part]):
    """A sequence of chunks of rows in a temporary file, which can be iterated any number of times.

    The file has no name, and is deleted with this object.
    """

    def __init__(self, frames: Iterable[Part]) -> None:
        self.file, self.starts = tempfile.TemporaryFile(), list[int]()  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        for frame in frames:
            self.starts.append(self.file.tell())
            pickle.dump(frame, self.file)

    def __iter__(self) -> Iterator[Part]:
        for start in self.starts:
            self.file.seek(start)
            yield pickle.load(self.file)
