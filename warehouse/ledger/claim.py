"""A claim is what a run asks of a budget. It follows from public facts, before any row is read."""

from dataclasses import dataclass

from diffgen.schema.calendar import Span
from diffgen.spec import Spec
from warehouse.sources.location import SourceLocation


@dataclass(frozen=True)
class Claim:
    """A run's request to spend a spec's ε and δ from a source's budget.

    `source` is the one spelling that the budget is kept under, and `location` says where that
    source lives. `name` is what the result is stored as, and `span` is its period, if it has one.
    `request` is what was asked, in words, and `purpose` is the ledger's line for it. `digest`
    stands for the whole request, and ties it to the caller's `key`.
    """

    spec: Spec
    source: str
    kind: str
    name: str
    method: str
    request: str | None
    purpose: str
    span: Span | None
    key: str | None
    digest: str
    location: SourceLocation
    # Whether a readiness test stops the run when its source is nearly empty.
    has_floor: bool
    # Whether the result has rows, whose columns keep their SQL types from version to version.
    has_synthetic_rows: bool = False
    # Whether `digest` is published with the version.
    publishes_digest: bool = True
    # Whether the unit came from `--unit`, and not from a spec. An error says which to change.
    unit_is_an_option: bool = False
