"""What is audited, and on which neighbouring tables.

Besides the methods there are single mechanisms, drawn straight from a meter. They take nearly all
of ε, so they show a fault that a method's small steps would hide.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from diffgen import Spec
from diffgen.measurements.records import Measurements
from diffgen.methods.query import Query
from diffgen.methods.release_steps import measure_tables
from diffgen.model.estimators import ESTIMATORS
from diffgen.privacy.budget import Cost
from diffgen.privacy.families import family_counters
from diffgen.privacy.frame import FrameCounter
from diffgen.privacy.measuring import measure
from diffgen.privacy.meter import Meter
from diffgen.synthesis.family_sampler import TableModels

EPSILON = 2
# The largest that a spec may name, at which Gaussian noise is soonest the narrower.
DELTA = "1e-3"
TOP = 7


@dataclass(frozen=True)
class Pair:
    """The smaller table, and the rows of one more unit. A row is its person, numbers and class."""

    base: list
    extra: list
    by_person: bool = False
    max_rows: int | None = 2

    @property
    def numbers(self):
        return [f"x{i}" for i in range(len(self.extra[0]) - 2)]

    def frames(self):
        columns = ["person", *self.numbers, "y"]
        return [pd.DataFrame(rows, columns=columns) for rows in (self.base, self.base + self.extra)]


def _near_tie():
    """Two columns foretell the class. The second leads by a row, until a person adds two.

    Five more say nothing. They give a method enough tables to count for Gaussian noise to pay.
    """
    leads = [(0, 0, "no"), (TOP, TOP, "yes")] * 900 + [(0, TOP, "yes")] + [(TOP, 0, "yes")] * 2
    rows = [
        (0 if n > 1800 else n + 1, first, second, *(TOP * (n >> bit & 1) for bit in range(1, 6)), y)
        for n, (first, second, y) in enumerate(leads)
    ]
    return Pair(rows[:-2], rows[-2:], by_person=True)


CROWD = [(n, n % 3, "no") for n in range(30)]
# Enough people with two rows that a table is mostly read under a bound above one.
REGULARS = [(n, n % 3 + visit, "no") for n in range(100, 400) for visit in range(1 + n % 2)]
NEAR_TIE, HEAVIEST, FAMILY = "a near tie", "the heaviest person", "a whole family"
PAIRS = {
    "empty against one row": Pair([], [(99, 1, "no")]),
    "an outlier": Pair(CROWD, [(99, TOP, "no")]),
    "a rare class": Pair(CROWD, [(99, 0, "yes")]),
    "a person with many rows": Pair(CROWD, [(99, TOP, "yes")] * 100, by_person=True),
    HEAVIEST: Pair(REGULARS, [(99, TOP, "yes")] * 300, by_person=True, max_rows=None),
    NEAR_TIE: _near_tie(),
    FAMILY: Pair(REGULARS, [(99, TOP, "yes")] * 300, by_person=True, max_rows=None),
}


def counters_of(frame, spec):
    """In a tree, each person is a root row. Each three of their rows are a visit's items."""
    if not spec.has_tables:
        return [FrameCounter.of(frame, spec.schema)]
    items = frame.assign(visit=frame.person * 1000 + frame.groupby("person").cumcount() // 3)
    tables = items.drop_duplicates("person"), items.drop_duplicates("visit"), items
    return family_counters(tables, spec.schema)


def _release(spec, *counters):
    models = TableModels(spec.schema, ESTIMATORS[spec.method], Measurements())
    return measure_tables(spec, counters, Meter(Cost(spec.epsilon), delta=spec.delta), models)


def _deepest_counts(spec, *counters):
    """One marginal of the table that lies two levels down, by a column of the root."""
    table = spec.schema.tables[-1].view.capped(2)
    axes = table.domain.counting_axes(["x0", "t.y"])
    meter = Meter(Cost(spec.epsilon))
    return measure(table, counters[-1], meter, "detail", [axes], [meter.left])


def _query(spec, counter):
    """People by their number of rows, and then one table under a bound chosen from those."""
    query = Query.parse(spec.domain, ["x0", "y"], [])
    return query.measure(spec.table, counter, Meter(Cost(spec.epsilon)))


def _gaussian_counts(spec, counter):
    """A small pure step, and then one table under zCDP."""
    meter, domain = Meter(Cost(spec.epsilon), delta=spec.delta), spec.domain
    classes, cells = domain.counting_axes(["y"]), domain.counting_axes(["x0", "y"])
    first = measure(spec.table, counter, meter, "keep", [classes], [meter.left / 50])
    meter.concentrate()
    return first + measure(spec.table, counter, meter, "keep", [cells], [meter.left])


def _one_choice(spec, counter):
    """Of the column that foretells the most rows' classes, under zCDP if the spec has a δ."""
    meter = Meter(Cost(spec.epsilon), delta=spec.delta).with_bound(spec.table.max_rows)
    meter.concentrate()
    tables = [spec.domain.counting_axes([name, "y"]) for name in spec.column_names[:-1]]
    scores = np.array([counts.max(axis=1).sum() for counts in counter.counts(tables)])
    meter.choose([scores], meter.left, "a column", sensitivity=1, monotonic=True)
    return []


@dataclass(frozen=True)
class Subject:
    """`draw` gives the noisy tables of one run, for a spec with these `keys`."""

    keys: dict
    draw: Callable = _release
    pairs: tuple = tuple(pair for pair in PAIRS if pair not in (HEAVIEST, FAMILY))


_PAPER = {"method": "paper", "specializations": 1}
_NO_TIE = tuple(pair for pair in PAIRS if pair not in (NEAR_TIE, HEAVIEST, FAMILY))
SUBJECTS = {
    "paper, max": Subject(_PAPER | {"score": "max"}, pairs=(*Subject.pairs, HEAVIEST)),
    "paper, infogain": Subject(_PAPER | {"score": "infogain"}),
    "adaptive": Subject({}),
    "adaptive, delta": Subject({"delta": DELTA}),
    "adaptive, ordered": Subject({"order_by": "x0"}, pairs=(HEAVIEST,)),
    "adaptive, related": Subject({}, pairs=(FAMILY,)),
    "counts, related": Subject({}, _deepest_counts, (FAMILY,)),
    "a query": Subject({}, _query, (HEAVIEST,)),
    "counts, delta": Subject({"delta": DELTA}, _gaussian_counts, _NO_TIE),
    "a choice": Subject({}, _one_choice, (NEAR_TIE,)),
    "a choice, delta": Subject({"delta": DELTA}, _one_choice, (NEAR_TIE,)),
}
TABLES = tuple(SUBJECTS)
# `discovery.py` draws these.
DISCOVERIES = {
    "discovery": Subject({}, pairs=_NO_TIE),
    "discovery, delta": Subject({"delta": DELTA}, pairs=_NO_TIE),
}
SUBJECTS |= DISCOVERIES


@cache
def make_spec(subject, pair, top=TOP):
    unit = (
        {"column": "person", "max_rows": PAIRS[pair].max_rows} if PAIRS[pair].by_person else "row"
    )
    number = {"type": "integer", "min": 0, "max": top, "bands": 4}
    columns = dict.fromkeys(PAIRS[pair].numbers, number) | {"y": {"values": ["no", "yes"]}}
    if "order_by" in SUBJECTS[subject].keys:
        columns["person"] = {"type": "key"}
    keys = {"name": "t", "source": "t", "epsilon": EPSILON, "unit": unit, "label": "y"}
    if pair == FAMILY:
        key, below = {"type": "key"}, {"x0": columns.pop("x0")}
        columns["person"] = key
        keys["tables"] = {
            "visits": {"columns": {"visit": key, "person": {"references": "t"}} | below},
            "items": {"columns": {"visit": {"references": "visits"}} | below},
        }
    return Spec.from_dict(keys | SUBJECTS[subject].keys | {"columns": columns})
