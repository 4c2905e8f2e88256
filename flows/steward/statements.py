"""Write the statement for a privacy officer, as a page and as data."""

import json
from pathlib import Path
from typing import Any

from diffgen.errors import UsageError
from diffgen.spec.document import StatementKeys
from flows.run.arguments import AnyPath, AnySpec, as_spec, warehouse_path
from flows.run.warehouse_access import hold_warehouse
from flows.statement.facts import read_facts
from flows.statement.page import render
from flows.statement.registry import registry_record
from warehouse.releases.publish import catch_up
from warehouse.storage.files import explaining_write_errors
from warehouse.storage.public_file import open_public, public_path


def statement(
    source: str | None = None,
    file: AnyPath = None,
    *,
    spec: AnySpec | None = None,
    warehouse: AnyPath = None,
) -> dict[str, Any]:
    """Write the `page` on a source's budget, and its `record` beside that as JSON, in `data`.

    What only the steward knows comes from `spec`, or else from the latest published spec.
    """
    if file and Path(file).suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{Path(file).name} must end in .html. The data goes beside it, as .json.")
    given, path = None, warehouse_path(warehouse)
    if spec is not None:
        stated = as_spec(spec)
        keys = stated.document.statement or StatementKeys.model_validate({})
        given, source = (keys, f"the steward's own spec of {stated.name}"), source or stated.source
    if path != public_path(path) and path.exists():
        # A run that died may have left a charge that the public file lacks.
        with hold_warehouse(path) as held:
            catch_up(held)
    with open_public(public_path(path)) as public:
        facts = read_facts(public, source, given)
    record = registry_record(facts)
    page = Path(file or f"{record['url_slug']}-statement.html")
    data = json.dumps(record, indent=2, ensure_ascii=False, default=str)
    for written, text in ((page, render(facts)), (page.with_suffix(".json"), data + "\n")):
        with explaining_write_errors(written):
            written.write_text(text, encoding="utf-8")
    return {"page": page, "data": page.with_suffix(".json"), "record": json.loads(data)}
