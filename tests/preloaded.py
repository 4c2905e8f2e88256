"""What the fork server of `tests.forking` imports, once for all its children.

It leaves out `prefect.main`, and so the flows. That module sets up logging from the environment,
which each child has to do for itself.
"""

import gc
import sys
from importlib import import_module

from expectations.library import library

MODULES = (
    "flows.cli.main",
    "flows.run.stages",
    "flows.steward",
    "prefect.blocks.notifications",
    "prefect.flows",
    "prefect.task_engine",
    "scipy.optimize",
    "sklearn.ensemble",
    "tests.support",
)

gc.disable()
for name in MODULES:
    import_module(name)
library()
assert "prefect.main" not in sys.modules
# A child that searched these objects for garbage would copy every page that holds one.
gc.freeze()
gc.enable()
