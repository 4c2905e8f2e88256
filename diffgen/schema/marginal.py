"""A marginal: a table of counts over a few columns, described without its counts."""

from dataclasses import dataclass

from diffgen.schema.axes import Axes


@dataclass(frozen=True)
class RowWeights:
    """What each row of a source table adds to a count.

    With no `cap`, the counts stand for every row. With one, at most that many of a unit's rows add
    1 each, and the others add nothing. Counts then fall short of the source's rows.
    """

    cap: int | None = None


@dataclass(frozen=True)
class Marginal:
    """What is counted: the rows of one `table`, under these `weights`, in each cell of `axes`.

    `where` has an axis for each filtered column, and only the rows in its group 1 are counted.
    `Table.marginal` builds one.
    """

    table: str
    axes: Axes
    weights: RowWeights
    where: Axes = ()

    @property
    def population(self) -> tuple[str, RowWeights, Axes]:
        """The rows that are counted. Marginals of one population have the same true total."""
        return self.table, self.weights, self.where
