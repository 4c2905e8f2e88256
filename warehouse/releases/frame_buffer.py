"""Hold synthetic rows on disk between their draw and their storing. Nothing in them is private."""

import os
import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Generic, TypeVar

Part = TypeVar("Part")


class FrameBuffer(Generic[Part]):
    """A sequence of chunks of rows in a temporary file, which can be iterated any number of times.

    The file has no name, and is deleted with this object.
    """

    def __init__(self, frames: Iterable[Part] = ()) -> None:
        self.file, self.starts = tempfile.TemporaryFile(), list[int]()  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        for frame in frames:
            self.append(frame)

    def append(self, frame: Part) -> None:
        self.starts.append(self.file.seek(0, os.SEEK_END))
        pickle.dump(frame, self.file)

    def after_first(self) -> "FrameBuffer[Part]":
        return FrameBuffer(islice(self, 1, None))

    def __iter__(self) -> Iterator[Part]:
        for start in self.starts:
            self.file.seek(start)
            yield pickle.load(self.file)
