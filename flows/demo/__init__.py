"""A made-up table of hospital visits, for `diffgen demo`. No real person is in it."""

from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd

ROWS = 40_000
DISTRICTS = ["Harbour", "Old Town", "Riverside", "Hillcrest", "Lakeside", "Moorland"]
WARDS = ["Cardiology", "Respiratory", "Oncology", "Orthopaedics", "General surgery", "Maternity"]


def made_up_visits(rows: int = ROWS) -> pd.DataFrame:
    """The same rows each time. The numbers below only make the columns plausibly related."""
    rng = np.random.default_rng(2011)
    age = np.clip(rng.normal(58, 19, rows), 18, 99).astype(int)
    sex = rng.choice(["female", "male"], rows, p=[0.53, 0.47])
    ward = rng.choice(WARDS[:5], rows, p=[0.26, 0.2, 0.12, 0.2, 0.22])
    ward[(sex == "female") & (age < 42) & (rng.random(rows) < 0.5)] = "Maternity"
    medical = np.isin(ward, WARDS[:3])
    emergency = rng.random(rows) < np.where(medical, 0.6, 0.25)
    earlier = rng.poisson(rng.gamma(0.6, age / 60 * (1 + medical)))
    nights = np.minimum(rng.poisson(rng.gamma(2, 0.6 + age / 70 + emergency)), 60)
    smoker = rng.choice(["never", "former", "current", "unknown"], rows, p=[0.46, 0.27, 0.17, 0.1])
    risk = -3.4 + 0.022 * (age - 58) + 0.55 * earlier + 0.9 * emergency + 0.1 * nights
    risk += 0.7 * (ward == "Oncology") + 0.5 * (smoker == "current")
    bill = np.where(rng.random(rows) < 0.7, 0, rng.lognormal(5 + 0.08 * nights, 0.8))
    return pd.DataFrame(
        {
            "visit_id": np.arange(1, rows + 1),
            "admitted_on": np.datetime64("2024-01-01") + rng.integers(0, 366, rows),
            "age": age,
            "sex": sex,
            "district": rng.choice(DISTRICTS, rows, p=[0.24, 0.22, 0.19, 0.15, 0.12, 0.08]),
            "ward": ward,
            "admission": np.where(emergency, "emergency", "planned"),
            "smoker": smoker,
            "earlier_visits": np.minimum(earlier, 20),
            "nights": nights,
            "own_payment": np.minimum(bill, 20_000).round(2),
            "readmitted": np.where(rng.logistic(size=rows) < risk, "yes", "no"),
        }
    )


def write_files(folder: Path) -> tuple[Path, Path]:
    """Write the table as a CSV, and its spec, and return the two paths."""
    table, spec = folder / "visits.csv", folder / "visits.yaml"
    made_up_visits().to_csv(table, index=False)
    spec.write_text((files(__name__) / "visits.yaml").read_text("utf-8"), "utf-8")
    return table, spec
