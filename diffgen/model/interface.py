"""What an estimator and its model must do. Nothing else in the package knows more of either."""

from collections.abc import Mapping, Sequence
from typing import Protocol, TypeVar, runtime_checkable

import numpy as np

from diffgen.arrays import Floats, Ints
from diffgen.measurements.records import Measurements
from diffgen.model.rows import Rows
from diffgen.schema.tables import Table


class Model(Protocol):
    """A distribution over the rows of one table."""

    @property
    def leaf_counts(self) -> Mapping[int, Floats]:
        """The rows in each leaf, for those columns of which the model knows that much."""

    def sample(self, size: int, rng: np.random.Generator, *, quick: bool = False) -> Rows:
        """Rows with a leaf in every column. They may have ticks too.

        The caller draws the other ticks, and draws again for any row that breaks a rule. A
        `quick` sample may scatter more.
        """


@runtime_checkable
class ConditionalModel(Model, Protocol):
    """A model that can draw a row given its parent and its previous sibling.

    Its `sample` is of the rows that a cap reads.
    """

    def complete(
        self, rows: Rows, places: Sequence[int], rng: np.random.Generator, *, quick: bool = False
    ) -> None:
        """Draw the parent's constant columns given its size, or a row's own given its context."""

    def direct_dates(self, rows: Rows, rng: np.random.Generator) -> dict[int, Ints]:
        """For each date that adds up from steps or gaps: ticks given only the parents' sizes.

        Where steps move a gap from an ancestor's date, that gap has ticks too.
        """


Fitted = TypeVar("Fitted", bound=Model)


class Estimator(Protocol[Fitted]):
    """A way to fit a model. It sees public facts and noisy measurements, and nothing else."""

    @property
    def revision(self) -> str:
        """Names the models that it fits. Change it whenever their rows would differ in kind.

        A pickled release keeps its paid check of links only for the revision that was checked.
        """

    def fit(
        self, table: Table, measurements: Measurements, warm_start: Fitted | None = None
    ) -> Fitted:
        """Fit a model of this table to the measurements that are of it.

        Their axes name the columns of `table.domain.view`, which can have more than the table.

        `warm_start` is this estimator's fit to some of the same measurements, and may save work.
        Without one, the same measurements must give the same model, as releases store no model.
        """
