"""The engine that reads a source on Spark.

Rows stay on the executors, and the driver gets only counts and one sample. The exception is a Great
Expectations suite, which brings raw rows to the driver, up to its limit.
"""

import logging
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import sqlglot
from numpy.typing import DTypeLike, NDArray
from sqlglot import exp

from diffgen.errors import UsageError
from warehouse.sources.cell_sql import LIST_LOOKUP
from warehouse.sources.coded_rows import CodedRows
from warehouse.sources.columns import SourceColumn
from warehouse.sources.queried_codes import QueriedCodes
from warehouse.sources.request import ReadRequest
from warehouse.sources.spark_folder import SparkFolder, frame_columns, spark_errors
from warehouse.storage.database import OFFLINE

# The session's settings while diffgen reads. The caller's own are put back afterwards.
SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    # Without ANSI errors, no cell can make an expression raise and be quoted in a log.
    "spark.sql.ansi.enabled": "false",
    "spark.sql.variable.substitute": "false",
    # An inferred type would let one row decide how the others are read.
    "spark.sql.sources.partitionColumnTypeInference.enabled": "false",
    # Whatever the cluster's defaults are, a Parquet file reads as it does in DuckDB.
    "spark.sql.caseSensitive": "false",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.parquet.inferTimestampNTZ.enabled": "true",
    "spark.sql.parquet.int96TimestampConversion": "false",
    # The JVM does not compile a longer method, and the encoding query would make one.
    "spark.sql.codegen.hugeMethodLimit": "8000",
}
# How many marginals one query counts. The JVM compiles each query anew, so fewer is slower, and
# many more would pass its limit on a method's length.
MARGINALS_PER_QUERY = 16
# Spark's names for the DuckDB functions that sqlglot does not translate.
FUNCTIONS = {
    "list_position": "array_position",
    "array_extract": "element_at",
    "epoch_us": "unix_micros",
    "strlen": "octet_length",
}
# Spark has no function that composes accents, but it ships with ICU, which does.
NORMALIZER = "com.ibm.icu.text.Normalizer"
# Spark lowers these by their context, or to two characters. DuckDB and pandas go letter by letter.
SMALL_LETTERS = {"\u0130": "i", "\u03a3": "\u03c3"}


class SparkEngine:
    """An `Engine` over a Spark session, which translates each query from DuckDB's dialect.

    `uneven_depths` names a file from each depth of a folder, if its files lie at several.
    """

    lookup = LIST_LOOKUP
    person_key = "person"

    def __init__(
        self,
        session: Any,
        frame: Any,
        source: str,
        notes: Sequence[str] = (),
        uneven_depths: str = "",
    ) -> None:
        self.session, self.table, self.source = session, frame, source
        self.notes, self.uneven_depths = notes, uneven_depths
        self.data_errors = spark_errors()
        self.kept: list[Any] = []
        frame.createOrReplaceTempView(self.source)

    def columns(self) -> list[SourceColumn]:
        return frame_columns(self.table)

    def materialize(self, name: str, query: str, *, only_to_store: bool = False) -> None:
        """Checkpoint the rows, so that a lost block fails the run and the source is not read again.

        A cache over the checkpoint holds columns, which are smaller and quicker to count than rows.
        The rows are read only to fill that cache, so they go to disk and leave it the memory.
        """
        from pyspark import StorageLevel

        rows = self._run(query).localCheckpoint(eager=True, storageLevel=StorageLevel.DISK_ONLY)
        self.kept.append(rows.cache())
        self.kept[-1].createOrReplaceTempView(name)

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return [tuple(row) for row in self._run(query).collect()]

    def frame(self, query: str) -> pd.DataFrame:
        with duckdb.connect(config=OFFLINE) as connection:
            connection.execute("SET TimeZone = 'UTC'")
            rows: pd.DataFrame = connection.from_arrow(self._run(query).toArrow()).df()
        return rows

    def integers(self, query: str, dtype: DTypeLike = np.int64) -> NDArray[Any]:
        columns = self._run(query).toArrow().columns
        return np.array([column.to_numpy() for column in columns], dtype=dtype).T

    def store_codes(self, rows: CodedRows, *, of_people: bool) -> QueriedCodes:
        return QueriedCodes(self, rows, "monotonically_increasing_id()", MARGINALS_PER_QUERY)

    def one_moment(self) -> AbstractContextManager[object]:
        """Spark has no transaction over several tables. Each is read once, as it then is."""
        return nullcontext()

    def from_hex(self, digits: str) -> str:
        return f"CAST(conv({digits}, 16, 10) AS BIGINT)"

    def close(self) -> None:
        for frame in self.kept:
            frame.unpersist()

    def _run(self, query: str) -> Any:
        return self.session.sql(translate(query))


def translate(query: str) -> str:
    """Rewrite a query from DuckDB's dialect into Spark's, with the same results."""
    tree = sqlglot.parse_one(query, read="duckdb")
    for call in list(tree.find_all(exp.Anonymous, exp.Lower, exp.Chr)):
        if isinstance(call, exp.Chr):
            # Spark's own keeps only the lowest byte.
            if (point := int(call.expressions[0].name)) > 0xFF:
                call.replace(exp.Literal.string(chr(point)))
        elif isinstance(call, exp.Lower):
            for letters in SMALL_LETTERS.items():
                texts = map(exp.Literal.string, letters)
                call.set("this", exp.Anonymous(this="replace", expressions=[call.this, *texts]))
        elif call.name.lower() == "nfc_normalize":
            method = map(exp.Literal.string, (NORMALIZER, "compose"))
            call.set("this", "reflect")
            call.set("expressions", [*method, *call.expressions, exp.false()])
        else:
            call.set("this", FUNCTIONS.get(call.name.lower(), call.name))
    return tree.sql(dialect="spark")


@contextmanager
def open_spark(address: str, requests: Sequence[ReadRequest]) -> Iterator[list[SparkEngine]]:
    """Open sources on the Spark master or Spark Connect server at `address`."""
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    # PySpark logs each failed query's error, which may quote a cell.
    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        logging.getLogger(name).disabled = True
    try:
        from pyspark.sql import SparkSession
    except ImportError:
        raise UsageError(
            'This spec reads with Spark. Install the extra: pip install ".[spark]"'
        ) from None
    if address.startswith("sc://"):
        session, ours = SparkSession.builder.remote(address).create(), True
    else:
        if address.startswith("local"):
            os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        ours = SparkSession.getActiveSession() is None
        builder = SparkSession.builder.master(address).appName("diffgen")
        # The driver's UI would show true row counts to anyone who can reach it.
        builder = builder.config("spark.ui.enabled", "false").config("spark.log.level", "OFF")
        session = builder.config("spark.ui.showConsoleProgress", "false").getOrCreate()
    before = {key: session.conf.get(key) for key in SETTINGS}
    try:
        for key, value in SETTINGS.items():
            session.conf.set(key, value)
        with ExitStack() as engines:
            yield [engines.enter_context(closing(_open(session, own))) for own in requests]
    finally:
        for key, value in before.items():
            session.conf.set(key, value)
        if ours:
            session.stop()


def _open(session: Any, request: ReadRequest) -> SparkEngine:
    from pyspark.errors import AnalysisException

    assert request.source.read
    table, source = request.source.read.table, request.temporary("diffgen_source")
    try:
        if table:
            frame = session.table(table)
            frame.schema  # noqa: B018 - Spark Connect resolves a name only when it is used.
            return SparkEngine(session, frame, source)
        folder = SparkFolder(session, request)
    except AnalysisException as error:
        raise UsageError("Spark finds no source where `read` says.", details=str(error)) from None
    frame = session.sql(translate(folder.query()))
    return SparkEngine(session, frame, source, folder.notes, folder.uneven_depths)
