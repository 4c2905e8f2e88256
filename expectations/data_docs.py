"""Write Data Docs for the steward alone: the implied suite, and their own, run on true rows."""

import shutil
from dataclasses import replace
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from diffgen.errors import UsageError
from diffgen.schema.columns import Column
from diffgen.schema.encoding import encode
from expectations.implied import implied_suite
from expectations.library import library, own_context, whole_frame
from expectations.offline_pages import INDEX, NOTICE, take_offline
from expectations.own_suite import OwnSuite
from warehouse.sources.columns import find_columns
from warehouse.sources.engine import Engine
from warehouse.sources.raw_rows import read_rows
from warehouse.sources.request import ReadRequest
from warehouse.sources.snapshot import Snapshot
from warehouse.storage.files import explaining_write_errors
from warehouse.storage.names import fold_name


def write_data_docs(
    engine: Engine, spec_name: str, request: ReadRequest, own: OwnSuite | None, folder: Path
) -> Path:
    """Write the pages into `folder`, and return the first."""
    found = find_columns(engine.columns(), request.checked_columns)
    if request.period and request.period.column not in found:
        request = replace(request, span=None)
    snapshot, span = Snapshot(engine, request, found), request.span
    rows = read_rows(snapshot, {column.name: column for column in found.values()}, "--docs")
    for column in request.domain.columns:
        if column.name in found and pd.api.types.is_string_dtype(rows[found[column.name].name]):
            rows[found[column.name].name] = _as_declared(rows[found[column.name].name], column)
    implied = implied_suite(spec_name, request, found)
    with own_context() as context:
        runs = [(implied.suite, rows)]
        if own:
            own_rows = own.rows(snapshot)
            listed = [entry.adapted_to(own_rows) for entry in own.entries]
            runs.append(
                (
                    library().ExpectationSuite("own suite", listed),
                    _with_every_name(own_rows, engine),
                )
            )
        outcomes = {suite.name: _validate(context, suite, frame) for suite, frame in runs}
        _escape_cells(context.validation_results_store)
        for suite in context.suites.all():
            _escape_headings(suite)
        _empty(folder)
        store = {
            "class_name": "TupleFilesystemStoreBackend",
            "base_directory": str(folder.resolve()),
        }
        context.add_data_docs_site("steward", {"class_name": "SiteBuilder", "store_backend": store})
        context.build_data_docs(["steward"])
    return take_offline(
        folder, request.source.name + (f" for {span.label}" if span else ""), outcomes, implied.gaps
    )


def _validate(context: Any, suite: Any, rows: pd.DataFrame) -> Any:
    definition = library().ValidationDefinition(
        name=suite.name, data=whole_frame(context, "rows"), suite=context.suites.add(suite)
    )
    return context.validation_definitions.add(definition).run(batch_parameters={"dataframe": rows})


def _with_every_name(rows: pd.DataFrame, engine: Engine) -> pd.DataFrame:
    """The rows with an empty column for each that was not read, for expectations about names."""
    spelled = {fold_name(name): name for name in rows.columns}
    names = [spelled.get(fold_name(column.name), column.name) for column in engine.columns()]
    unread = pd.Series(index=rows.index, dtype="category")
    return pd.DataFrame({n: rows.get(n, unread) for n in [*names, *rows.columns]}, copy=False)


def _escape_cells(results: Any) -> None:
    """Escape the cells in stored results, which the library would write into its pages as HTML."""

    def escaped(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(escaped, value))
        if isinstance(value, dict):
            return {key: escaped(item) for key, item in value.items()}
        return escape(value, quote=False) if isinstance(value, str) else value

    for key in results.list_keys():
        stored = results.get(key)
        for each in stored.results:
            if column := each.expectation_config.kwargs.get("column"):
                each.expectation_config.kwargs["column"] = _no_tags(column)
            for name, value in each.result.items():
                if name != "observed_value" or isinstance(value, str):
                    each.result[name] = escaped(value)
        results.set(key, stored)


def _escape_headings(suite: Any) -> None:
    for expectation in suite.expectations:
        if hasattr(expectation, "column"):
            expectation.column = _no_tags(expectation.column)
    suite.save()


def _no_tags(name: str) -> str:
    """A column's name made safe both where the library escapes it and where it does not."""
    return name.replace("<", "<\N{WORD JOINER}")


def _as_declared(cells: "pd.Series[Any]", column: Column) -> "pd.Series[Any]":
    """Cells in their declared spelling, so that ` Clerk`, which a release reads, shows no fault."""
    codes = pd.Series(encode(cells, column), index=cells.index)
    if column.scale is None:
        cells = codes.map(dict(enumerate(column.values))).fillna(cells).astype("str")
    return cells.mask(codes == column.missing_code)


def _empty(folder: Path) -> None:
    """Prepare the folder, which must be new, empty, or hold earlier Data Docs of ours."""
    index = folder / INDEX
    with explaining_write_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()) and not (
            index.is_file() and NOTICE.encode() in index.read_bytes()
        ):
            raise UsageError(f"{folder} holds other files. Name a new folder for Data Docs.")
        folder.chmod(0o700)
    for name in ("expectations", "validations", "static"):
        shutil.rmtree(folder / name, ignore_errors=True)
