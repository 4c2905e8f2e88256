"""Read a source on Spark. Rows stay on the executors: the driver gets counts and one sample."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import numpy as np
import sqlglot
from numpy.typing import DTypeLike, NDArray
from sqlglot import exp

from diffgen.errors import UsageError
from warehouse import encoding, sql
from warehouse.engines import SourceColumn, drawn_by_hash

SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    # Without ANSI errors, no cell can make an expression raise and be quoted in a log.
    "spark.sql.ansi.enabled": "false",
    "spark.sql.variable.substitute": "false",
    # An inferred type would let one row decide how the others are read.
    "spark.sql.sources.partitionColumnTypeInference.enabled": "false",
    # The JVM does not compile a longer method, and the encoding query would make one.
    "spark.sql.codegen.hugeMethodLimit": "8000",
}
# What sqlglot does not translate.
FUNCTIONS = {"list_position": "array_position"}
TYPE_NAMES = {"TIMESTAMP": "TIMESTAMP WITH TIME ZONE"}


class SparkEngine:
    enums = False
    source = "diffgen_source"

    def __init__(self, session: Any, frame: Any) -> None:
        from py4j.protocol import Py4JJavaError
        from pyspark.errors import PySparkException

        self.session, self.frame = session, frame
        self.data_errors: tuple[type[Exception], ...] = (PySparkException, Py4JJavaError)
        self.kept: list[Any] = []
        frame.createOrReplaceTempView(self.source)

    def columns(self) -> list[SourceColumn]:
        types = ((name, kind.upper()) for name, kind in self.frame.dtypes)
        return [SourceColumn(name, TYPE_NAMES.get(kind, kind)) for name, kind in types]

    def materialize(self, name: str, query: str) -> None:
        """Behind a checkpoint, a lost block fails the run, and the source is never read afresh.

        The cache over it holds columns, which are quicker to count than its rows.
        """
        self.kept.append(self._run(query).localCheckpoint(eager=True).cache())
        self.kept[-1].createOrReplaceTempView(name)

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return [tuple(row) for row in self._run(query).collect()]

    def integers(self, query: str, dtype: DTypeLike = np.int64) -> NDArray[Any]:
        columns = self._run(query).toArrow().columns
        return np.array([column.to_numpy() for column in columns], dtype=dtype).T

    def drawn_rows(self, name: str, rate: float) -> str:
        return drawn_by_hash("CAST(monotonically_increasing_id() AS VARCHAR)", rate)

    def from_hex(self, digits: str) -> str:
        return f"CAST(conv({digits}, 16, 10) AS BIGINT)"

    def local_day(self, cell: str, family: encoding.Family, timezone: str) -> str:
        if family == "instant":
            cell = f"from_utc_timestamp({cell}, {sql.text(timezone)})"
        return encoding.as_date(cell, family)

    def close(self) -> None:
        for frame in self.kept:
            frame.unpersist()

    def _run(self, query: str) -> Any:
        tree = sqlglot.parse_one(query, read="duckdb")
        for call in tree.find_all(exp.Anonymous):
            call.set("this", FUNCTIONS.get(call.name.lower(), call.name))
        return self.session.sql(tree.sql(dialect="spark"))


@contextmanager
def open_spark(address: str, table: str | None, parquet: str | None) -> Iterator[SparkEngine]:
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
        with closing(SparkEngine(session, _open(session, table, parquet))) as engine:
            yield engine
    finally:
        for key, value in before.items():
            session.conf.set(key, value)
        if ours:
            session.stop()


def _open(session: Any, table: str | None, parquet: str | None) -> Any:
    from pyspark.errors import AnalysisException

    try:
        frame = session.table(table) if table else session.read.parquet(parquet)
        frame.schema  # noqa: B018 - Spark Connect resolves a name only when it is used.
    except AnalysisException as error:
        raise UsageError("Spark finds no source where `read` says.", details=str(error)) from None
    return frame
