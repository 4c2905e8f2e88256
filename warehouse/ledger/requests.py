"""The digest that ties a key, or a repeated query, to its stored answer.

It is published and chained, so it can never be computed again. A request must keep its digest in
every later release: format 1's keys always count, and a later key counts only when it is set.
"""

from typing import Any

from pydantic import BaseModel

from diffgen.spec import Spec
from warehouse.ledger.chain import digest

_SPEC_1 = {"name", "source", "epsilon", "unit", "label", "method", "specializations", "score"}
_SPEC_1 |= {"keep", "period", "reviewed", "columns"}
_COLUMN_1 = {"values", "taxonomy", "prefixes", "type", "min", "max", "bands", "calendar"}
_COLUMN_1 |= {"missing", "otherwise"}
_SECTIONS_1 = {
    "unit": {"column", "max_rows"},
    "period": {"column", "every", "timezone", "dates_never_change"},
    "bands": {"widths", "edges"},
}


def request_digest(
    spec: Spec, source: str, period: str | None, request: str | None, identity: object
) -> str:
    document = spec.to_dict()
    document.update(source=source, name=spec.name.lower())
    # Whether an answer is held back is no part of the question.
    document.pop("approval", None)
    _drop_later_defaults(document, spec.document, _SPEC_1)
    for name, keys in spec.document.columns.items():
        _drop_later_defaults(document["columns"][name], keys, _COLUMN_1)
    return digest([document, spec.column_names, period, request, identity])


def _drop_later_defaults(entry: dict[str, Any], keys: BaseModel, format_1: set[str]) -> None:
    for name, field in type(keys).model_fields.items():
        value = getattr(keys, name)
        if name not in format_1 and value == field.get_default(call_default_factory=True):
            entry.pop(name, None)
        elif name in _SECTIONS_1 and value is not None:
            _drop_later_defaults(entry[name], value, _SECTIONS_1[name])
