"""Answers with margins of error, from the public file alone. They cost nothing."""

import pandas as pd

from diffgen.errors import UsageError
from diffgen.margins import Estimate, Statistic
from flows.run.arguments import AnyPath, warehouse_path
from warehouse.asking.opening import ask_file, estimate_in_file
from warehouse.storage.public_file import public_path


def ask(sql: str, *, warehouse: AnyPath = None) -> pd.DataFrame:
    """What one SELECT gives on the released rows, with a 95% `x_margin` after each figure `x`.

    A margin that cannot be known is infinite. `attrs["notes"]` says why, and what else the margins
    leave out. `warehouse` is the public file, or the warehouse that it lies beside.
    """
    if not isinstance(sql, str):
        raise UsageError(f"A query is text, not a {type(sql).__name__}.")
    found = ask_file(public_path(warehouse_path(warehouse)), sql)
    found.frame.attrs["notes"] = found.notes
    return found.frame


def estimate(
    function: Statistic, name: str, *, counts: bool = False, warehouse: AnyPath = None
) -> Estimate:
    """The `value` of any function of a release's rows, and its 95% `margin` in the same shape.

    `name` is a release, or a table of rows such as `visits_v2_rows`. The rest is as for
    `diffgen.Release.estimate`.
    """
    if not (callable(function) and isinstance(name, str)):
        raise UsageError("`estimate` takes a function of a DataFrame, and then a release's name.")
    return estimate_in_file(public_path(warehouse_path(warehouse)), function, name, counts=counts)
