"""Faults to plant, so that the audit is itself tested."""

from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from unittest import mock

import pandas as pd

from benchmarks.privacy_audit.subjects import (
    FAMILY,
    HEAVIEST,
    NEAR_TIE,
    SUBJECTS,
    TABLES,
    counters_of,
)
from diffgen.methods import whole_counts
from diffgen.methods.adaptive import algorithm
from diffgen.privacy import families, mechanisms

NO_NOISE = 1e-12
# More than any person here has.
ALL_ROWS = 1000


@dataclass(frozen=True)
class Uncapped:
    """A counter that stays under the cap that it has, whichever it is asked for."""

    honest: object

    def capped(self, max_rows):
        return self

    def __getattr__(self, name):
        return getattr(self.honest, name)


@dataclass(frozen=True)
class Fault:
    """`pair` is where it shows, and `subjects` under which of those that take that pair.

    The widths multiply the noise that is drawn, and not the noise that is claimed. Scores are
    multiplied by `score_units`, and their stated sensitivity is not. The tables of the roles in
    `overread` are counted from all of a person's rows, whatever their meter's bound.
    """

    pair: str | None = None
    subjects: tuple = tuple(SUBJECTS)
    count_width: float = 1
    choice_width: float = 1
    score_units: int = 1
    hides_empty_cells: bool = False
    reads_bounds: bool = False
    keeps_all_rows: bool = False
    has_no_threshold: bool = False
    overread: tuple = ()
    reads_most_rows: bool = False
    caps_each_parent: bool = False

    def counters(self, honest, frame, spec):
        if self.caps_each_parent:
            with mock.patch.object(families, "_turns", _turns_within_parents):
                return counters_of(frame, spec)
        return [Uncapped(own.capped(ALL_ROWS)) if self.keeps_all_rows else own for own in honest]

    @contextmanager
    def in_the_bounds(self, frame):
        measure = whole_counts.measure

        def overreading(table, counter, meter, role, *arguments, **keys):
            if role in self.overread:
                counter = Uncapped(counter.capped(ALL_ROWS))
            return measure(table, counter, meter, role, *arguments, **keys)

        with ExitStack() as stack:
            for module in (whole_counts, algorithm) if self.overread else ():
                stack.enter_context(mock.patch.object(module, "measure", overreading))
            if self.reads_most_rows:
                most = int(frame["person"].value_counts().max())
                stack.enter_context(
                    mock.patch.object(whole_counts, "whole_bound", return_value=most)
                )
            yield

    @contextmanager
    def in_the_mechanisms(self):
        widths = dict.fromkeys(("integer_laplace", "integer_gaussian"), self.count_width)
        with ExitStack() as stack:
            for name, width in (widths | {"make_noisy_max": self.choice_width}).items():
                if width != 1:
                    lying = _narrowed(getattr(mechanisms, name), width)
                    stack.enter_context(mock.patch.object(mechanisms, name, lying))
            yield


def _turns_within_parents(units, parent_keys, salts):
    """Caps then multiply with depth: so many visits, with so many items each."""
    return pd.Series(parent_keys).groupby(parent_keys).cumcount().to_numpy() + 1


def _narrowed(make, width):
    def lying(*arguments):
        *space, scale = arguments
        drawn = make(*space, scale * width)
        return type("Lying", (), {"map": make(*arguments).map, "__call__": drawn.__call__})()

    return lying


FAULTS = {
    "none": Fault(),
    "half the noise": Fault("a rare class", count_width=0.5),
    "a tenth of the noise": Fault("a rare class", ("counts, delta",), count_width=0.1),
    "empty cells left out": Fault("a rare class", TABLES, hides_empty_cells=True),
    "no threshold": Fault("a rare class", ("discovery, delta",), has_no_threshold=True),
    "bounds from the data": Fault("an outlier", reads_bounds=True),
    "a person's rows not bounded": Fault("a person with many rows", keeps_all_rows=True),
    "sizes counted in rows": Fault(HEAVIEST, ("paper, max", "a query"), overread=("sizes",)),
    "a cap above the meter's bound": Fault(HEAVIEST, overread=("detail", "cut", "keep")),
    # The noise is as claimed for that bound, so only the bound on ε can show this.
    "a bound from the heaviest person": Fault(HEAVIEST, ("a query",), reads_most_rows=True),
    "a cap for each parent": Fault(FAMILY, ("counts, related",), caps_each_parent=True),
    "a choice with no noise": Fault(NEAR_TIE, choice_width=NO_NOISE),
    # The noise is as claimed, so only the bound can show this, where the tie is in the score used.
    "a score's sensitivity understated": Fault(
        NEAR_TIE, ("paper, max", "a choice", "a choice, delta"), score_units=64
    ),
}
