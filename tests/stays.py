"""Made-up patients with many stays, and a spec that uses every key that describes people."""

import numpy as np
import pandas as pd

from tests.support import without_readiness_test

FIRST_REAL_ID, FIRST_SEQUENCE = 731_900_000, 842_600_000
DAYS = {"type": "date", "min": "2024-01-01", "max": "2024-12-31"}
COLUMNS = {
    "stay": {"type": "key"},
    "sex": {"values": ["f", "m"], "constant": True},
    "patient": {"type": "key"},
    "admitted": DAYS,
    "left": DAYS,
    "outcome": {"values": ["home", "died"]},
    "cost": {"type": "integer", "min": 0, "max": 1000},
}


def stays(patients=3000):
    """`sequence` orders a patient's stays. Some end in a death, and none follows that."""
    rng = np.random.default_rng(2)
    sizes = np.minimum(rng.geometric(0.35, patients), 12)
    patient = np.repeat(np.arange(patients), sizes)
    nights, waits = rng.integers(0, 4, (2, len(patient)))
    ends = pd.Series(nights + waits).groupby(patient).cumsum().to_numpy()
    left = np.datetime64("2024-01-01") + rng.integers(0, 270, patients)[patient] + ends
    is_last = np.append(np.diff(patient) > 0, True)
    return pd.DataFrame(
        {
            "patient": FIRST_REAL_ID + patient,
            "sequence": FIRST_SEQUENCE + np.arange(len(patient)),
            "sex": rng.choice(["f", "m"], patients)[patient],
            "admitted": left - nights,
            "left": left,
            "outcome": np.where(is_last & (rng.random(len(patient)) < 0.2), "died", "home"),
            "cost": 100 * nights + rng.integers(0, 100, len(patient)),
        }
    )


def stays_document(**keys):
    plain = {
        "name": "stays",
        "source": "people",
        "epsilon": 10,
        "unit": {"column": "patient"},
        "order_by": "sequence",
        "columns": COLUMNS,
        "rules": [
            {"check": check, "otherwise": "fail"}
            for check in (
                '"left" >= admitted',
                'admitted >= previous("left")',
                "previous(outcome) <> 'died'",
            )
        ],
        "keep": [["outcome"]],
        "totals": ["cost"],
    }
    document = without_readiness_test(plain | keys)
    columns = document["columns"].items()
    ids = {name: {"type": "key"} for name, entry in columns if entry.get("type") == "key"}
    return document | {"columns": document["columns"] | ids}
