"""Tie a key, a retry or a repeated query to its stored answer, and tell nobody else what it was.

A request's *digest* is a plain hash, so whoever has it can test a guess at the spec. It is
published only with a version that is. Every version has a public *tag*: an HMAC of the digest,
under a secret that never leaves the warehouse. So a restored backup knows a request again from the
public file, and no reader of that file can.

Both are chained, so neither can be computed again. A request must keep its digest in every later
release: format 1's keys always count, and a later key counts only when it is set.
"""

import hmac
from collections.abc import Container
from typing import Any

from pydantic import BaseModel

from diffgen.spec import Spec
from warehouse.ledger.amounts import amount
from warehouse.ledger.chain import Row, digest
from warehouse.ledger.claim import Claim
from warehouse.ledger.series import Payment
from warehouse.storage.database import Warehouse

# The keys that format 1 had: at the top of a spec, in a column, and in each nested section.
_SPEC_1 = {"name", "source", "epsilon", "unit", "label", "method", "specializations", "score"}
_SPEC_1 |= {"keep", "period", "reviewed", "columns"}
_COLUMN_1 = {"values", "taxonomy", "prefixes", "type", "min", "max", "bands", "calendar"}
_COLUMN_1 |= {"missing", "otherwise"}
_SECTIONS_1 = {
    "unit": {"column", "max_rows"},
    "period": {"column", "every", "timezone", "dates_never_change"},
    "bands": {"widths", "edges"},
}
# The length of the secret's fingerprint in a tag. Stored tags have it, so it cannot change.
_FINGERPRINT_DIGITS = 16


def request_digest(
    spec: Spec, source: str, period: str | None, request: str | None, identity: object
) -> str:
    """A hash of everything that decides a request's answer."""
    document = spec.to_dict()
    document.update(source=source, name=spec.name.lower())
    # Whether an answer is held back, and what is said of it, is no part of the question.
    for key in ("approval", "statement"):
        document.pop(key, None)
    # Nor is whether a faulty row stops a run, or is left out as no `otherwise` was written.
    for entry in (*document["columns"].values(), *document.get("rules", ())):
        entry.setdefault("otherwise", "fail")
    _drop_later_defaults(document, spec.document, _SPEC_1)
    for name, keys in spec.document.columns.items():
        _drop_later_defaults(document["columns"][name], keys, _COLUMN_1)
    return digest([document, spec.released_columns, period, request, identity])


def request_fields(warehouse: Warehouse, claim: Claim, payment: Payment) -> Row:
    """What `audit.releases` records of a request.

    A discovery has no digest there, as its partial spec may name what the found one leaves out.
    """
    return {
        "request": claim.request,
        "request_digest": claim.digest if claim.publishes_digest else None,
        "request_tag": _tag(_secret(warehouse), payment, claim.digest),
    }


def releases_for(warehouse: Warehouse, claim: Claim, tries: Container[str | None]) -> list[Row]:
    """The versions under a claim's name, newest first, each with whether it is the `same_request`.

    A warehouse that was recovered with no backup has a new secret, and cannot read the old tags.
    Where it has no digest either, it goes by the flow run: `tries` are those of this run.
    """
    secret, period = _secret(warehouse), claim.span and claim.span.label

    def is_same(row: Row) -> bool:
        if row["request_digest"]:
            return bool(row["request_digest"] == claim.digest)
        tag, own = row["request_tag"] or "", _tag(secret, Payment.of(row), claim.digest)
        if tag.partition(":")[0] == own.partition(":")[0]:
            return tag == own
        terms = row["source"], row["period"], amount(row, "epsilon"), amount(row, "delta")
        asked = claim.source, period, claim.spec.epsilon, claim.spec.delta
        return row["flow_run_id"] in tries and terms == asked

    rows = warehouse.rows(
        "SELECT * EXCLUDE (spec, grid, layout, advice) FROM audit.releases "
        "WHERE lower(name) = lower(?) ORDER BY release_id DESC",
        claim.name,
    )
    return [row | {"same_request": is_same(row)} for row in rows]


def _secret(warehouse: Warehouse) -> bytes:
    return bytes(warehouse.rows("FROM private.secret")[0]["secret"])


def _tag(secret: bytes, payment: Payment, request: str) -> str:
    """A request's public tag: the secret's fingerprint, and then an HMAC of the digest.

    The HMAC covers the number of the charge and of any part too, so no two tags are alike.
    """
    fingerprint = hmac.digest(secret, b"fingerprint", "sha256").hex()[:_FINGERPRINT_DIGITS]
    paid = ".".join(map(str, filter(None, payment)))
    return f"{fingerprint}:{hmac.digest(secret, f'{paid}:{request}'.encode(), 'sha256').hex()}"


def _drop_later_defaults(entry: dict[str, Any], keys: BaseModel, format_1: set[str]) -> None:
    """Remove the keys that format 1 lacked and that have their defaults, so old digests hold."""
    for name, field in type(keys).model_fields.items():
        value = getattr(keys, name)
        if name not in format_1 and value == field.get_default(call_default_factory=True):
            entry.pop(name, None)
        elif name in _SECTIONS_1 and value is not None:
            _drop_later_defaults(entry[name], value, _SECTIONS_1[name])
