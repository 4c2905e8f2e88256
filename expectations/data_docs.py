"""Data Docs for the steward alone: the implied suite, and the steward's own, on true rows."""

from pathlib import Path

from diffgen.domain.calendar import Span
from diffgen.spec import Spec
from expectations.implied import implied_suite
from expectations.library import library, own_context, whole_frame
from expectations.own_suite import OwnSuite
from warehouse.sources.engine import Engine, find_columns
from warehouse.sources.raw_rows import read_rows
from warehouse.sources.snapshot import Snapshot

NOTICE = "PRIVATE.txt"


def write_data_docs(
    engine: Engine, spec: Spec, span: Span | None, own: OwnSuite | None, folder: Path
) -> Path:
    snapshot = Snapshot(engine, spec, find_columns(engine.columns(), spec.source_columns), span)
    _claim_folder(folder)
    rows = read_rows(snapshot, {c.name: c for c in snapshot.found.values()}, "--docs")
    runs = [(implied_suite(spec, snapshot.found).suite, rows)]
    with own_context() as context:
        if own:
            suite = library().ExpectationSuite(own.file_name, [e.expectation for e in own.entries])
            runs.append((suite, own.rows(snapshot)))
        store = {
            "class_name": "TupleFilesystemStoreBackend",
            "base_directory": str(folder.resolve()),
        }
        site = {"class_name": "SiteBuilder", "store_backend": store, "show_how_to_buttons": False}
        context.add_data_docs_site("steward", site)
        for suite, frame in runs:
            definition = library().ValidationDefinition(
                name=suite.name,
                data=whole_frame(context, spec.name),
                suite=context.suites.add(suite),
            )
            context.validation_definitions.add(definition).run(
                batch_parameters={"dataframe": frame}
            )
        context.build_data_docs(["steward"])
    return folder / "index.html"


def _claim_folder(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
