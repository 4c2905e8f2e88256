"""A claim is what a run asks of a budget. It follows from public facts, before any row is read."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from diffgen.schema.calendar import Span
from diffgen.spec import Spec
from warehouse.sources.location import SourceLocation
from warehouse.sources.public_tables import PublicTable
from warehouse.storage.names import fold_name


@dataclass(frozen=True)
class ClaimedSource:
    """One source that a claim reads, under the `name` that the ledger knows it by.

    `unit_path` has the folded names of the columns that lead from one of its rows to that row's
    unit: a person's id, or a child table's reference and then its parent's. A row needs none.
    """

    name: str
    location: SourceLocation
    is_external: bool
    unit_path: tuple[str, ...] = ()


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
    # The sources of the spec's `tables`, in the order of its schema.
    children: tuple[ClaimedSource, ...] = ()
    public_tables: Mapping[str, PublicTable] = field(default_factory=dict)

    @property
    def charged_span(self) -> Span | None:
        """The period that its charge covers. None is all time, which a series' charge covers."""
        return None if self.spec.series else self.span

    @property
    def sources(self) -> list[ClaimedSource]:
        """Every private source that it reads, the root first."""
        path = (fold_name(self.spec.unit.person),) if self.spec.unit.person else ()
        root = ClaimedSource(self.source, self.location, bool(self.spec.read), path)
        return [root, *self.children]
