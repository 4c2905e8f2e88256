"""What the noisy marginals say of one column."""

from collections.abc import Sequence
from dataclasses import dataclass

from diffgen.arrays import Floats
from diffgen.measurements.records import Measurement
from diffgen.schema.axes import Axes, Axis, cells

# One Laplace draw is more peaked than its variance says, so it counts as this much less than one.
LAPLACE_PEAK = 0.4
# Every variance gains this, so that a fit need not meet counts that are all but exact.
LEAST_VARIANCE = 0.1
# Beyond a few deviations the fault is the model's, so Gaussian noise is given a tail too, of this
# share of its scale.
GAUSSIAN_TAIL = 0.2


@dataclass(frozen=True, eq=False)
class Evidence:
    """A noisy marginal, summed down to one column and its parents.

    `counts` is (cell of `parents`, group of `axis`), each with this `variance`. Far out, an error
    of `tail` costs one nat. That is the scale of Laplace noise.
    """

    parents: Axes
    axis: Axis
    counts: Floats
    variance: float
    tail: float

    @classmethod
    def of(cls, measurement: Measurement, axes: Axes) -> "Evidence":
        """The last of `axes` is the column's own axis. The other axes are summed away."""
        places, noise = [measurement.axes.index(axis) for axis in axes], measurement.noise
        others = [k for k in range(len(measurement.axes)) if k not in places]
        summed = measurement.counts.transpose(*places, *others).reshape(cells(axes), -1)
        draws = summed.shape[1] - (0 if noise.gaussian else LAPLACE_PEAK)
        return cls(
            axes[:-1],
            axes[-1],
            summed.sum(axis=1).reshape(-1, axes[-1].size).astype(float),
            draws * noise.sd**2 + LEAST_VARIANCE,
            noise.scale * (GAUSSIAN_TAIL if noise.gaussian else 1),
        )


def evidence_of(
    measurements: Sequence[Measurement],
    column: int,
    earlier: Sequence[int] = (),
    most_cells: int = 0,
) -> list[Evidence]:
    """From each marginal that splits the column. Its parents are those of `earlier` in it.

    Where those have more than `most_cells` together, the first of them are summed away.
    """
    found = []
    for measurement in measurements:
        split = {axis.column: axis for axis in measurement.axes if axis.size > 1}
        if column in split:
            parents = [split[i] for i in earlier if i in split]
            while len(parents) > 1 and cells(parents) > most_cells:
                del parents[0]
            found.append(Evidence.of(measurement, (*parents, split[column])))
    return found
