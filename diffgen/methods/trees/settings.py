"""A private decision tree's settings, and how it divides its ε."""

from dataclasses import dataclass
from numbers import Integral

from diffgen.errors import SpecError, UsageError
from diffgen.privacy.budget import Cost
from diffgen.schema.tables import Table
from diffgen.spelling import nearest

ALGORITHMS = ("sulq-id3", "diffp-id3", "diffp-c45")
CRITERIA = ("max", "gini", "infogain")
# Each level takes an equal share of ε, so a deeper tree would be all noise.
DEEPEST = 20


@dataclass(frozen=True)
class TreeSettings:
    """What a user chooses of a tree, beside its ε.

    `criterion` defaults to `infogain` for SuLQ-ID3, as published, and otherwise to `max`.

    `max_size` is the public bound on the rows that sets InfoGain's sensitivity. Without one, the
    root's noisy count serves. A bound that is too low costs accuracy, never privacy.
    """

    algorithm: str = "diffp-c45"
    depth: int = 5
    criterion: str | None = None
    max_size: int | None = None

    @property
    def score(self) -> str:
        return self.criterion or ("infogain" if self.algorithm == "sulq-id3" else "max")

    def check(self, name: str, table: Table) -> None:
        """Everything that could stop a tree, from public facts alone. `name` is the spec's."""
        _check_choice("algorithm", self.algorithm, ALGORITHMS)
        if self.criterion is not None:
            _check_choice("criterion", self.criterion, CRITERIA)
        if not _is_whole(self.depth) or not 1 <= self.depth <= DEEPEST:
            raise UsageError(
                f"depth must be a whole number from 1 to {DEEPEST}, not {self.depth!r}."
            )
        if self.max_size is not None and (not _is_whole(self.max_size) or self.max_size < 1):
            raise UsageError(
                "max_size must be a whole number of rows, from public knowledge, such as 50000, "
                f"not {self.max_size!r}."
            )
        try:
            table.classes_for("a tree")
        except SpecError as error:
            raise SpecError(f"{name}: {error}") from None
        if not any(table.columns[i].size > 1 for i in table.features):
            raise UsageError(
                "A tree needs a column to split on. Besides the label, list one with at least two "
                "values in the spec's `columns`."
            )

    def thresholded(self, table: Table) -> list[int]:
        """The columns that are split at a privately chosen point."""
        if self.algorithm != "diffp-c45":
            return []
        columns = table.columns
        return [i for i in table.features if columns[i].scale and len(columns[i].values) > 1]

    def query_cost(self, table: Table, budget: Cost) -> Cost:
        """B / ((2 + n)d + 2), for n thresholded columns. ID3 has none, so B / (2(d + 1))."""
        return budget / ((2 + len(self.thresholded(table))) * int(self.depth) + 2)


def _is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _check_choice(name: str, value: object, known: tuple[str, ...]) -> None:
    if value not in known:
        raise UsageError(
            f"{name} must be one of {', '.join(known)}, not {value!r}.{nearest(str(value), known)}"
        )
