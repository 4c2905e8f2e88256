"""Export a release, or write its report. Only a held version's report reads the warehouse."""

from contextlib import ExitStack
from pathlib import Path

from pydantic import NonNegativeInt

from diffgen.errors import UsageError
from diffgen.spec.names import REPLICATES_SUFFIX
from flows.report.page import render
from flows.run.arguments import AnyPath, type_checked, warehouse_path
from flows.run.callbacks import show_progress, tell_steward
from flows.run.warehouse_access import hold_warehouse
from warehouse.ledger.anchor import require_whole_history
from warehouse.releases.database_export import export_database
from warehouse.releases.export import (
    export_rows,
    export_spec,
    export_table,
    export_tree,
    table_weight,
)
from warehouse.releases.output import sample_warning
from warehouse.releases.package import export_package
from warehouse.releases.versions import find_release, find_version
from warehouse.storage.files import explaining_write_errors
from warehouse.storage.public_file import open_public, public_path
from warehouse.storage.status import HELD, PUBLISHED
from warehouse.storage.views import release_names


@type_checked
def export(
    name: str,
    file: str | Path,
    *,
    rows: NonNegativeInt | None = None,
    version: int | None = None,
    warehouse: AnyPath = None,
) -> int:
    """Write a published table, or with `rows` that many synthetic ones. Returns their number.

    A `.duckdb` file gets the rows of all a release's tables, under their sources' names.
    """
    file = Path(file)
    with open_public(public_path(warehouse_path(warehouse))) as public:
        if file.suffix.lower() in (".svg", ".sql"):
            return export_tree(find_release(public, name, version, any_kind=True), file)
        if file.suffix.lower() in (".yaml", ".yml"):
            return export_spec(find_release(public, name, version, any_kind=True), file)
        if file.suffix.lower() == ".duckdb":
            with show_progress(f"Writing {file.name}"):
                return export_database(find_release(public, name, version), rows, file)
        if rows is None:
            written = export_table(public, name, version, file)
            weight = table_weight(public, name, version)
        else:
            _refuse_drawing_replicates(name, release_names(public))
            stored = find_release(public, name.removesuffix("_rows"), version)
            with show_progress(f"Drawing {rows:,} rows"):
                written = export_rows(stored, rows, file)
            weight = table_weight(public, f"{stored.row['name']}_rows", stored.row["version"])
    if weight is not None and (warning := sample_warning(written, round(weight))):
        tell_steward(warning)
    return written


def _refuse_drawing_replicates(name: str, releases: list[str]) -> None:
    if name.endswith(REPLICATES_SUFFIX) and name.lower() not in map(str.lower, releases):
        raise UsageError(
            f"Replicates belong to the stored rows, so none can be drawn. Export {name} without "
            "`--rows`."
        )


@type_checked
def export_all(
    name: str | None, folder: str | Path, *, version: int | None = None, warehouse: AnyPath = None
) -> list[Path]:
    """Write a version's tables as Parquet, with a `datapackage.json` that has its guarantee.

    `name` may be None where the public file has just one.
    """
    with open_public(public_path(warehouse_path(warehouse))) as public:
        if name is None:
            if len(names := sorted(release_names(public, PUBLISHED))) != 1:
                raise UsageError(f"Name the release to export: {', '.join(names) or 'none yet'}.")
            name = names[0]
        return export_package(find_release(public, name, version, any_kind=True), Path(folder))


def report(
    name: str, file: AnyPath = None, *, version: int | None = None, warehouse: AnyPath = None
) -> Path:
    """Write a release's page for analysts, by default as NAME.html.

    That of a version which awaits approval comes from the warehouse, and is for the officer.
    """
    given = warehouse_path(warehouse)
    path = public_path(given)
    among = (PUBLISHED, HELD) if given != path and given.exists() else (PUBLISHED,)
    with ExitStack() as stack:
        connection = stack.enter_context(open_public(path))
        found = find_version(connection, name, version, any_kind=False, among=among)
        name, version, usual = found["name"], found["version"], f"{found['name']}.html"
        if found["status"] == HELD:
            held = stack.enter_context(hold_warehouse(given))
            require_whole_history(held)
            connection, usual = held.connection, f"{name}-v{version}-held.html"
        page = render(find_release(connection, name, version, among=among), path.name)
    file = Path(file or usual)
    if file.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{file.name} must end in .html.")
    with explaining_write_errors(file):
        if found["status"] == HELD:
            file.touch(0o600)
            file.chmod(0o600)
            tell_steward(f"{name} v{version} is awaiting approval. Do not hand this page out.")
        file.write_text(page, encoding="utf-8")
    return file
