"""A public file whose rows and replicates a test chooses, so that each margin can be worked out."""

import json

import duckdb
import numpy as np
import pandas as pd

from warehouse.storage.audit_schema import FORMAT_VERSION, create_public_schemas

FACTOR, EMPTY, COUNT = 4.0, 6.0, 5
WARDS = {"A": 1200, "B": 700, "C": 690, "D": 300, None: 100, "rare": 3}


def stays(seed=0):
    """People of up to two stays. All of the ward `rare` are 40 and smoke."""
    rng = np.random.default_rng(seed)
    ward = np.repeat(np.array(list(WARDS), object), list(WARDS.values()))
    size, is_rare = len(ward), ward == "rare"
    return pd.DataFrame(
        {
            "person": np.arange(size) // 2,
            "ward": ward,
            "sex": rng.choice(["f", "m"], size),
            "age": np.where(is_rare, 40, rng.integers(0, 100, size)),
            "nights": rng.choice([1, 2, 3], size, p=[0.2, 0.6, 0.2]),
            "cost": rng.gamma(2, 50, size).round(2),
            "smokes": is_rare | (rng.random(size) < 0.3),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 365, size), "D"),
        }
    )


def resampled(rows, count=COUNT, seed=1):
    """The first replicate lacks the ward `rare`, and only the second has the ward `spare`."""
    rng, found = np.random.default_rng(seed), []
    for number in range(1, count + 1):
        copies = rng.choice([0, 1, 2], len(rows), p=[0.1, 0.8, 0.1])[rows.person]
        copies[rows.ward == "rare"] = number > 1
        own = rows.loc[rows.index.repeat(copies)]
        own = own.assign(person=own.person + 10**6 * own.groupby(level=0).cumcount().to_numpy())
        spare = rows[: 2 * (number == 2)].assign(ward="spare", person=-1)
        found.append(pd.concat([own, spare], ignore_index=True))
    return found


class PublicFile:
    def __init__(self, path):
        self.path, self.releases = path, 0
        with duckdb.connect() as connection:
            connection.execute(f"ATTACH '{path}' AS file")
            create_public_schemas(connection, "file")
            connection.execute(f"USE file; INSERT INTO audit.format VALUES ({FORMAT_VERSION})")

    def run(self, query, **frames):
        with duckdb.connect(self.path) as connection:
            for name, frame in frames.items():
                connection.register(name, frame)
            connection.execute("USE released")
            return connection.execute(query).df()

    def add(self, name, rows, replicates, version=1, factor=FACTOR, period=None, child=None):
        """A `child` is the name of a related table, which has the same rows and replicates."""
        self.releases += 1
        spec = {"replicates": len(replicates), "columns": {"person": {"type": "key"}, "age": {}}}
        if child:
            spec["tables"] = {child: {"columns": {"person": {"references": name}, "age": {}}}}
            self.run(
                f"""INSERT INTO audit.tables (release_id, suffix, empty_margin)
                VALUES ({self.releases}, '_{child}_replicates', {EMPTY})"""
            )
        entry = {"release_id": self.releases, "kind": "release", "name": name, "version": version}
        entry |= {"spec": json.dumps(spec), "period": period}
        entry |= {"margin_factor": factor, "empty_margin": EMPTY} if replicates else {}
        self.run("INSERT INTO audit.releases BY NAME FROM entry", entry=pd.DataFrame([entry]))
        tables = {"rows": rows}
        if replicates:
            tables["replicates"] = pd.concat(
                [each.assign(_replicate=number) for number, each in enumerate(replicates, 1)]
            )
        if child:
            tables |= {f"{child}_{suffix}": frame for suffix, frame in tables.items()}
        for suffix, frame in tables.items():
            self.run(
                f"""CREATE TABLE {name}_v{version}_{suffix} AS SELECT * REPLACE (day::DATE AS day,
                    cost::DECIMAL(9, 2) AS cost), 1::DOUBLE AS _weight FROM frame;
                CREATE OR REPLACE VIEW {name}_{suffix} AS
                    FROM released.{name}_v{version}_{suffix}""",
                frame=frame,
            )
        return self
