"""Made-up cases of the kind that is hardest for a release: small, wide, with a rare class."""

import numpy as np
import pandas as pd
import yaml

from benchmarks.common import WORK

# Training rows, columns, and the share of the rare class.
SHAPES = {"wide-3k": (3_000, 30, 0.08), "wide-12k": (12_000, 60, 0.05)}
TEST_ROWS = 10_000
TELLING_COLUMNS = 5


def write(name):
    """Write the case's spec and rows, and return its folder."""
    rows, width, rare = SHAPES[name]
    rng = np.random.default_rng(rows)
    size = rows + TEST_ROWS
    factors = rng.normal(size=(size, 4))
    hidden = 0.6 * factors[:, np.arange(width) % 4] + 0.8 * rng.normal(size=(size, width))
    telling = rng.choice(width, TELLING_COLUMNS, replace=False)
    risk = hidden[:, telling] @ np.geomspace(1.5, 0.4, TELLING_COLUMNS) + rng.logistic(size=size)
    data, columns = {}, {}
    for i, values in enumerate(hidden.T):
        if i % 3 == 0:
            data[f"x{i}"] = np.clip(50 + 14 * values, 0, 100).astype(int)
            columns[f"x{i}"] = {"type": "integer", "min": 0, "max": 100}
        elif i % 3 == 1:
            data[f"x{i}"] = np.clip(np.exp(6 + values) * (values > -0.3), 0, 50_000).round(2)
            columns[f"x{i}"] = {"type": "real", "min": 0, "max": 50_000}
        else:
            names = rng.permutation([f"v{k}" for k in range(2 + i % 7)])
            data[f"x{i}"] = names[np.digitize(values, np.sort(rng.normal(size=len(names) - 1)))]
            columns[f"x{i}"] = {"values": sorted(map(str, names))}
    data["y"] = np.where(risk > np.quantile(risk, 1 - rare), "yes", "no")
    columns["y"] = {"values": ["no", "yes"]}
    folder = WORK / name
    folder.mkdir(parents=True, exist_ok=True)
    frame = pd.DataFrame(data)
    frame[:rows].to_csv(folder / "train.csv.gz", index=False)
    frame[rows:].to_csv(folder / "test.csv.gz", index=False)
    spec = {"name": "wide", "source": "wide", "epsilon": 1, "unit": "row", "label": "y"}
    (folder / "spec.yaml").write_text(yaml.safe_dump(spec | {"columns": columns}, sort_keys=False))
    return folder
