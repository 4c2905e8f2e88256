"""Made-up homes with their residents, those residents' visits, and the homes' pets.

The tree has two levels below its root, and two child tables side by side. Every table calls its
own key `id`, as many databases do.
"""

from contextlib import contextmanager
from copy import deepcopy
from datetime import UTC, datetime
from fractions import Fraction

import numpy as np
import pandas as pd

from expectations.claim import check_claim
from flows.run.jobs import release_job
from tests import histories
from tests.support import Site
from warehouse.ledger import charges

FIRST_HOME, FIRST_RESIDENT, FIRST_VISIT = 731_900_000, 842_600_000, 953_700_000
KEY = {"type": "key"}
DAYS = {"type": "date", "min": "2024-01-01", "max": "2024-12-31"}
DOCUMENT = {
    "name": "town",
    "source": "homes",
    "epsilon": 10,
    "unit": {"column": "id"},
    "replicates": 5,
    "columns": {
        "id": KEY,
        "area": {"values": ["city", "country"]},
        "opened": DAYS,
        "size": {"count": "residents"},
        "costs": {"sum": "residents.costs"},
    },
    "tables": {
        "residents": {
            "order_by": "age",
            "columns": {
                "id": KEY,
                "home_id": {"references": "homes"},
                "age": {"type": "integer", "min": 0, "max": 99},
                "faith": {"values": ["a", "b"], "constant": True},
                "costs": {"sum": "visits.cost"},
            },
        },
        "pets": {
            "columns": {"home_id": {"references": "homes"}, "kind": {"values": ["cat", "cow"]}}
        },
        "visits": {
            "order_by": "day",
            "rules": ["day >= homes.opened"],
            "keep": [["cost", "homes.area"]],
            "totals": ["cost"],
            "columns": {
                "id": KEY,
                "resident_id": {"references": "residents"},
                "day": DAYS,
                "cost": {"type": "real", "min": 0, "max": 100, "decimals": 2},
            },
        },
    },
}
LINKS = {
    "residents": ("home_id", "homes"),
    "pets": ("home_id", "homes"),
    "visits": ("resident_id", "residents"),
}


def document(**keys):
    return deepcopy(DOCUMENT) | keys


def tables(homes=60, seed=0):
    """Country homes have cows, and their visits cost more."""
    rng = np.random.default_rng(seed)
    is_rural, opened = rng.random(homes) < 0.4, rng.integers(0, 180, homes)
    home = np.repeat(np.arange(homes), rng.geometric(0.35, homes) - 1)
    keeper = np.repeat(np.arange(homes), rng.poisson(0.8, homes))
    resident = np.repeat(np.arange(len(home)), rng.geometric(0.4, len(home)) - 1)
    start, where = np.datetime64("2024-01-01"), home[resident]
    columns = {
        "homes": {
            "id": FIRST_HOME + np.arange(homes),
            "area": np.where(is_rural, "country", "city"),
            "opened": start + opened,
        },
        "residents": {
            "id": FIRST_RESIDENT + np.arange(len(home)),
            "home_id": FIRST_HOME + home,
            "age": 10 * rng.integers(0, 10, len(home)),
            "faith": rng.choice(["a", "b"], homes)[home],
        },
        "pets": {"home_id": FIRST_HOME + keeper, "kind": np.where(is_rural[keeper], "cow", "cat")},
        "visits": {
            "id": FIRST_VISIT + np.arange(len(resident)),
            "resident_id": FIRST_RESIDENT + resident,
            "day": start + opened[where] + rng.integers(0, 180, len(resident)),
            "cost": np.round(40 * is_rural[where] + 30 * rng.random(len(resident)), 2),
        },
    }
    return {name: pd.DataFrame(own).sample(frac=1, random_state=0) for name, own in columns.items()}


def family(number, residents, visits_each):
    """One more home, whose rows are all alike. Its ids sort among those of the others."""
    home, ids = (
        f"{FIRST_HOME + 7}.{number}",
        [f"{FIRST_RESIDENT + 7}.{number}.{k}" for k in range(residents)],
    )
    day, owners = pd.Timestamp("2024-12-31"), np.repeat(ids, visits_each)
    visits = [f"{owner}.{k}" for k, owner in enumerate(owners)]
    return {
        "homes": pd.DataFrame({"id": [home], "area": "city", "opened": day}),
        "residents": pd.DataFrame({"id": ids, "home_id": home, "age": 99, "faith": "b"}),
        "pets": pd.DataFrame({"home_id": [home] * residents, "kind": "cow"}),
        "visits": pd.DataFrame({"id": visits, "resident_id": owners, "day": day, "cost": 100.0}),
    }


def together(*parts):
    """With all keys as text."""
    joined = {
        name: pd.concat([own[name] for own in parts if name in own], ignore_index=True)
        for name in parts[0]
    }
    return {
        name: own.astype({column: "str" for column in own if column.endswith("id")})
        for name, own in joined.items()
    }


def with_faults(base):
    """An orphan, a row with no key, a home that is there twice, a stray value and a broken rule."""
    twice, stray, broken = family(1, 2, 2), family(2, 2, 2), family(3, 1, 2)
    stray["residents"].loc[0, "age"] = 200
    broken["visits"].loc[0, "day"] = pd.Timestamp("2024-01-01")
    loose = {"visits": family(4, 1, 3)["visits"], "homes": family(5, 0, 0)["homes"].assign(id=None)}
    return together(base, twice, {"homes": twice["homes"]}, stray, broken, loose)


def site_with(folder, frames, cap=1000, delta=0):
    site = Site(folder)
    with site.opened() as warehouse:
        for name, frame in frames.items():
            warehouse.connection.register("frame", frame)
            warehouse.connection.execute(f"CREATE OR REPLACE TABLE {name} AS FROM frame")
        if cap:
            charges.set_cap(warehouse, "homes", Fraction(cap), Fraction(delta))
            for name in LINKS:
                charges.share(warehouse, name, "homes")
    return site


@contextmanager
def checked(site, spec, period=None):
    """The sources as a release checks them."""
    with site.opened() as warehouse:
        claim = release_job(spec).claim(warehouse, None, period, datetime.now(UTC))
        with check_claim(warehouse, claim, exactly=not spec.is_recurring) as found:
            yield found


def views(counters):
    """For each table, its view's rows under each cap."""
    return [histories.views(counter) for counter in counters]


def assert_whole(rows):
    """Keys are made up, unique and never orphaned, and every rule and aggregate holds."""
    for name in ("homes", "residents", "visits"):
        assert rows[name].id.is_unique
        assert rows[name].id.min() > 10**14
    for name, (column, parent) in LINKS.items():
        assert rows[name][column].isin(rows[parent].id).all()
    homes, residents, visits = (
        rows[name].set_index("id") for name in ("homes", "residents", "visits")
    )
    opened = visits.resident_id.map(residents.home_id).map(homes.opened)
    assert (visits.day >= opened).all()
    assert not (visits.groupby("resident_id").day.diff() < pd.Timedelta(0)).any()
    assert not (residents.groupby("home_id").age.diff() < 0).any()
    assert (residents.groupby("home_id").faith.nunique() == 1).all()
    for stated, worked_out in [
        (homes["size"], residents.groupby("home_id").size()),
        (homes.costs, residents.groupby("home_id").costs.sum()),
        (residents.costs, visits.groupby("resident_id").cost.sum()),
    ]:
        np.testing.assert_allclose(
            stated, worked_out.reindex(stated.index, fill_value=0), atol=1e-6
        )
