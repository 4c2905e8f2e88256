"""Write out what is published. These read the public file alone."""

from pathlib import Path

from pydantic import NonNegativeInt

from diffgen.errors import UsageError
from flows.arguments import AnyPath, type_checked, warehouse_path
from flows.audience import AUDIENCE
from flows.report.page import render
from warehouse.releases.export import export_rows, export_table, export_tree, table_weight
from warehouse.releases.output import sample_warning
from warehouse.releases.versions import find_release
from warehouse.storage.files import writing
from warehouse.storage.public_file import open_public, public_path


@type_checked
def export(
    name: str,
    file: str | Path,
    *,
    rows: NonNegativeInt | None = None,
    version: int | None = None,
    warehouse: AnyPath = None,
) -> int:
    """Write a published table, or with `rows` that many synthetic ones. Returns their number."""
    file = Path(file)
    with open_public(public_path(warehouse_path(warehouse))) as public:
        if file.suffix.lower() in (".svg", ".sql"):
            return export_tree(find_release(public, name, version, any_kind=True), file)
        if rows is None:
            written = export_table(public, name, version, file)
            weight = table_weight(public, name, version)
        else:
            stored = find_release(public, name.removesuffix("_rows"), version)
            with AUDIENCE.get().working(f"Drawing {rows:,} rows"):
                written = export_rows(stored, rows, file)
            weight = table_weight(public, f"{stored.row['name']}_rows", stored.row["version"])
    if weight is not None and (warning := sample_warning(written, round(weight))):
        AUDIENCE.get().say(warning)
    return written


def report(
    name: str, file: AnyPath = None, *, version: int | None = None, warehouse: AnyPath = None
) -> Path:
    """Write a release's page for analysts, by default as NAME.html."""
    path = public_path(warehouse_path(warehouse))
    with open_public(path) as public:
        stored = find_release(public, name, version)
        page, file = render(stored, path.name), Path(file or f"{stored.row['name']}.html")
    if file.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{file.name} must end in .html.")
    with writing(file):
        file.write_text(page, encoding="utf-8")
    return file
