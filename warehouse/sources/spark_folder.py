"""Open a Parquet folder on Spark. Spark lists it too, as it may be out of this process's reach."""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote, urlsplit

from diffgen.errors import DataError
from warehouse.sources import parquet_files
from warehouse.sources.columns import SourceColumn
from warehouse.sources.engine import MAX_ERROR_CHARACTERS
from warehouse.sources.parquet_files import DataFile
from warehouse.sources.parquet_folder import FILE, FileGroup, union_query
from warehouse.sources.request import ReadRequest

TYPE_NAMES = {"TIMESTAMP": "TIMESTAMP WITH TIME ZONE"}


def spark_errors() -> tuple[type[Exception], ...]:
    from py4j.protocol import Py4JJavaError
    from pyspark.errors import PySparkException

    return PySparkException, Py4JJavaError


def frame_columns(frame: Any) -> list[SourceColumn]:
    types = ((name, kind.upper()) for name, kind in frame.dtypes)
    return [SourceColumn(name, TYPE_NAMES.get(kind, kind)) for name, kind in types]


class SparkFolder:
    """The files of a Parquet folder as Spark sees them, in groups that it can read together.

    `DataFile.path` is a file's URL, as Spark gives it in `_metadata.file_path`.
    """

    def __init__(self, session: Any, request: ReadRequest) -> None:
        self.session, self.request = session, request
        self.groups: list[FileGroup] = []
        self.schemas: list[Any] = []
        self.others: list[DataFile] = []
        self.views = 0
        parquet_files.refuse_logs(filter(self._has, parquet_files.TABLE_LOGS))
        if listing := self._list():
            self._group(listing)
        self.files = [file for group in self.groups for file in group.files]
        urls = (urlsplit(file.path) for file in self.files)
        local = [unquote(url.path) if url.scheme == "file" else None for url in urls]
        parquet_files.refuse_copies(self.files, self.others, local)

    @property
    def notes(self) -> list[str]:
        return parquet_files.skipped_file_notes(self.others)

    @property
    def uneven_depths(self) -> str:
        """The name of a file from each depth, if there are several. Spark alone would skip some."""
        examples = {file.name.count("/"): file for file in self.files}
        return parquet_files.list_names(list(examples.values())) if len(examples) > 1 else ""

    def query(self) -> str:
        return union_query(self.groups, self.request, self._scan)

    def _reader(self, kind: str) -> Any:
        """A reader that reaches every subfolder, and takes none of them for a partition."""
        return self.session.read.format(kind).option("recursiveFileLookup", "true")

    def _has(self, name: str) -> bool:
        """Whether a file of this name is in the folder, or in the table that it is a part of."""
        table = re.sub(r"(/[^/]+=[^/]*)+/?\Z", "", self.request.folder)
        try:
            return bool(self._reader("binaryFile").load(_literal(table, name)).columns)
        except spark_errors():
            return False

    def _list(self) -> list[DataFile]:
        place = self.request.folder
        root = (urlsplit(place).path if "://" in place else place).rstrip("/")
        found = self._reader("binaryFile").load(_literal(place)).where("length > 0")
        files = []
        for (url,) in found.select("_metadata.file_path").collect():
            path = unquote(urlsplit(url).path)
            name = path.rpartition("/")[2] if path == root else path.removeprefix(root + "/")
            files.append(DataFile(name, url))
        return sorted(files, key=lambda file: file.name)

    def _group(self, files: Sequence[DataFile]) -> None:
        """Halve the files until Spark can merge each part's types, which it does only if safe."""
        try:
            frame = self._reader("parquet").option("mergeSchema", "true").load(_paths(files))
            columns = frame_columns(frame)
        except spark_errors() as error:
            if len(files) > 1:
                self._group(files[: len(files) // 2])
                self._group(files[len(files) // 2 :])
            elif parquet_files.is_not_parquet(files[0], self._start(files)):
                self.others += files
            else:
                details = f"  {files[0].name}: {str(error)[:MAX_ERROR_CHARACTERS]}"
                raise DataError("A file of the source does not open.", details=details) from None
        else:
            self.groups.append(FileGroup(files, columns))
            self.schemas.append(frame.schema)

    def _start(self, file: Sequence[DataFile]) -> bytes:
        content = self._reader("binaryFile").load(_paths(file))
        return bytes(
            content.selectExpr(f"substring(content, 1, {len(parquet_files.MAGIC)})").head()[0]
        )

    def _scan(self, group: int, files: Sequence[DataFile]) -> str:
        frame = self._reader("parquet").schema(self.schemas[group]).load(_paths(files))
        self.views += 1
        view = self.request.temporary(f"diffgen_files_{self.views}_of")
        frame.withColumn(
            FILE, frame.metadataColumn("_metadata")["file_path"]
        ).createOrReplaceTempView(view)
        return view


def _paths(files: Sequence[DataFile]) -> list[str]:
    return [_literal(unquote(file.path)) for file in files]


def _literal(*parts: str) -> str:
    """A path that Hadoop will not take for a pattern."""
    return re.sub(r"([][{}*?\\])", r"\\\1", "/".join(parts))
