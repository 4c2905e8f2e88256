"""A made-up table of patients' hospital visits, for `diffgen demo`. No real person is in it.

Each patient has a hidden frailty. The frail come back more often and sooner, and stay longer, so a
release that left out their later visits would make the hospital look healthier than it is.
"""

from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd

ROWS = 100_000
FIRST_DAY, DAYS = np.datetime64("2024-01-01"), 366
# A patient is readmitted if they are back within so many days.
READMISSION_DAYS = 30
DISTRICTS = ["Harbour", "Old Town", "Riverside", "Hillcrest", "Lakeside", "Moorland"]
WARDS = ["Cardiology", "Respiratory", "Oncology", "Orthopaedics", "General surgery", "Maternity"]


def made_up_visits(rows: int = ROWS) -> pd.DataFrame:
    """The same rows each time. The numbers below only make the columns plausibly related."""
    rng = np.random.default_rng(2011)
    patients, rounds = _patients(rng, rows), []
    while len(patients):
        visits = _next_visits(rng, patients)
        rounds.append(visits)
        back = patients.assign(day=visits["next_day"])
        patients = back[back["day"] < DAYS]
    table = pd.concat(rounds).sort_values(["patient_id", "day"]).head(rows)
    table = table.sort_values(["day", "patient_id"], ignore_index=True)
    table.insert(0, "visit_id", table.index + 1)
    table.insert(2, "admitted_on", FIRST_DAY + table["day"].to_numpy(int))
    return table.drop(columns=["frailty", "day", "next_day"])


def _patients(rng: np.random.Generator, count: int) -> pd.DataFrame:
    """Each patient, with the `day` of their first visit."""
    age = np.clip(rng.normal(56, 19, count), 18, 99).astype(int)
    smoker = rng.choice(["never", "former", "current", "unknown"], count, p=[0.46, 0.27, 0.17, 0.1])
    frailty = rng.normal(0.025 * (age - 56) + 0.5 * (smoker == "current"))
    return pd.DataFrame(
        {
            "patient_id": np.arange(100_001, 100_001 + count),
            "age": age,
            "sex": rng.choice(["female", "male"], count, p=[0.53, 0.47]),
            "district": rng.choice(DISTRICTS, count, p=[0.24, 0.22, 0.19, 0.15, 0.12, 0.08]),
            "smoker": smoker,
            "frailty": frailty,
            "day": (DAYS * rng.beta(1, 1 + frailty.clip(0))).astype(int),
        }
    )


def _next_visits(rng: np.random.Generator, patients: pd.DataFrame) -> pd.DataFrame:
    """One visit of each patient, with the `next_day` on which they come, infinite if never."""
    count, age, frailty = len(patients), patients["age"].to_numpy(), patients["frailty"].to_numpy()
    medical = rng.logistic(size=count) < 0.6 * frailty
    ward = np.where(
        medical, rng.choice(WARDS[:3], count, p=[0.45, 0.35, 0.2]), rng.choice(WARDS[3:5], count)
    )
    may_give_birth = (patients["sex"] == "female").to_numpy() & (age < 42) & ~medical
    ward[may_give_birth & (rng.random(count) < 0.7)] = "Maternity"
    emergency = rng.logistic(size=count) < -1.1 + 1.3 * medical + 0.3 * frailty
    nights = rng.poisson(rng.gamma(2, (0.6 + age / 70 + emergency) * np.exp(0.1 * frailty)))
    nights = np.minimum(nights, 60)
    bill = np.where(rng.random(count) < 0.7, 0, rng.lognormal(5 + 0.08 * nights, 0.8))
    harm = rng.logistic(0.04 * (age - 56) + 0.7 * emergency - 2 * (ward == "Maternity"))
    outcome = np.select([harm > 4.4, harm > 2.6], ["died", "care home"], "home")
    risk = -1.6 + 1.1 * frailty + 0.5 * emergency + 0.7 * (ward == "Oncology")
    returns = (rng.logistic(size=count) < risk) & (outcome != "died")
    wait = np.where(returns, np.ceil(rng.exponential(70 * np.exp(-0.55 * frailty))), np.inf)
    return patients.assign(
        ward=ward,
        admission=np.where(emergency, "emergency", "planned"),
        nights=nights,
        own_payment=np.minimum(bill, 20_000).round(2),
        outcome=outcome,
        readmitted=np.where(wait <= READMISSION_DAYS, "yes", "no"),
        next_day=patients["day"] + nights + wait,
    )


def write_files(folder: Path) -> tuple[Path, Path]:
    """Write the table as a CSV, and its spec, and return the two paths."""
    table, spec = folder / "visits.csv", folder / "visits.yaml"
    made_up_visits().to_csv(table, index=False)
    spec.write_text((files(__name__) / "visits.yaml").read_text("utf-8"), "utf-8")
    return table, spec
