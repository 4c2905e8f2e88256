"""What a run asks of a budget, worked out from public facts before any row is read."""

from dataclasses import dataclass

from diffgen.schema.calendar import Span
from diffgen.spec import Spec
from warehouse.sources.places import Places


@dataclass(frozen=True)
class Claim:
    """What a run asks of a budget. `digest` stands for the whole request, to tie it to its key.

    `places` say where an outside source lives.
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
    places: Places
    # Whether a readiness test stops the run when its source is nearly empty.
    has_floor: bool
    # Whether the result has rows, whose columns keep their SQL types from version to version.
    has_synthetic_rows: bool = False
    # Whether `digest` is published with the version.
    publishes_digest: bool = True
    # Whether the unit came from `--unit`, and not from a spec. An error says which to change.
    unit_is_an_option: bool = False

    @property
    def place(self) -> str:
        return self.places.name
