"""kill -9, a full disk and racing processes, each with real processes on a real file."""

import os
import resource
import signal
from pathlib import Path

import pytest

from diffgen.errors import BudgetError, DiffgenError
from flows.run import stages
from tests.support import STAGES, Site, exit_code, start_call, until
from warehouse.ledger import chain
from warehouse.ledger.audit import audit_warehouse
from warehouse.releases import public_copy, publish

pytestmark = pytest.mark.slow

RACERS = 8
INSIDE = {
    "charging": (chain, "append", 1),
    "storing": (chain, "append", 2),
    "filling": (public_copy, "refresh_views", 1),
    "sealing": (publish, "seal_folder", 1),
    "swapping": (publish, "swap_link", 1),
}


def die_after(folder, point):
    owner, name, calls = INSIDE.get(point, (stages, point, 1))
    real, made = getattr(owner, name), []

    def fatal(*arguments):
        made.append(real(*arguments))
        if len(made) == calls:
            os.kill(os.getpid(), signal.SIGKILL)
        return made[-1]

    setattr(owner, name, fatal)
    Site(folder).release(key="k")


def fill_disk_before(folder, stage):
    """Past this limit a write fails, as it does on a full disk."""
    real = getattr(stages, stage)

    def cramped(earlier):
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64))
        return real(earlier)

    setattr(stages, stage, cramped)
    try:
        Site(folder).release(key="k")
    except DiffgenError as error:
        os._exit(7 if "disk is full" in str(error) else 8)


def race(folder):
    (folder / f"{os.getpid()}.ready").touch()
    until(lambda: len(list(folder.glob("*.ready"))) == RACERS, pause=0.01)
    try:
        Site(folder).release()
    except BudgetError:
        raise SystemExit(4) from None


def statuses(site):
    with site.opened() as warehouse:
        audit = audit_warehouse(warehouse)
    assert audit.problems == []
    return [charge["status"] for charge in audit.charges]


def check_recovery(site, left):
    assert statuses(site) == ["published", *left]
    stored = left in (["stored"], ["published"])
    kept = site.sql("FROM released.people_v2") if stored else None
    assert site.release(key="k")["charged"] != stored
    assert statuses(site) == ["published", *(["abandoned"] * (left == ["abandoned"])), "published"]
    assert not stored or site.public("FROM released.people") == kept
    assert not Path(f"{site.path}.scratch").exists()


LEFT = dict.fromkeys(("plan", "validate", "charging"), ())
LEFT |= dict.fromkeys(("charge", "draw", "check_output", "storing"), ("abandoned",))
LEFT |= dict.fromkeys(("store", "filling", "sealing"), ("stored",))
LEFT |= dict.fromkeys(("swapping", "publish"), ("published",))


@pytest.mark.parametrize("point", [*STAGES, *INSIDE])
def test_kill_9(site, point):
    site.release()
    assert exit_code(die_after, site.folder, point) == -signal.SIGKILL
    check_recovery(site, list(LEFT[point]))


@pytest.mark.parametrize(
    ("stage", "left"), [("charge", []), ("store", ["abandoned"]), ("publish", ["stored"])]
)
def test_a_full_disk(site, stage, left):
    site.release()
    assert exit_code(fill_disk_before, site.folder, stage) == 7
    check_recovery(site, left)


def test_a_refused_run_still_publishes_what_was_stored(tmp_path):
    site = Site.create(tmp_path, cap=1)
    site.release(STAGES[:-1])
    with pytest.raises(BudgetError):
        site.release()
    assert statuses(site) == ["published"]


def test_eight_racers_never_pass_the_cap(tmp_path):
    site = Site.create(tmp_path, cap=3)
    racers = [start_call(race, tmp_path) for _ in range(RACERS)]
    assert sorted(racer.wait() for racer in racers) == [0] * 3 + [4] * 5
    assert statuses(site) == ["published"] * 3


SERIES = {"epsilon": 3, "series": 3}


def race_for_a_part(folder):
    (folder / f"{os.getpid()}.ready").touch()
    until(lambda: len(list(folder.glob("*.ready"))) == RACERS, pause=0.01)
    try:
        Site(folder).release(**SERIES)
    except BudgetError:
        os._exit(4)


def test_racing_processes_share_the_parts_of_one_series(site):
    racers = [start_call(race_for_a_part, site.folder) for _ in range(RACERS)]
    assert sorted(racer.wait() for racer in racers) == [0] * 3 + [4] * (RACERS - 3)
    assert (site.charges(), site.problems()) == (["3"], [])


def die_in_a_series(folder, links):
    """The first link is the charge's, the second the part's, and the third the release's."""
    real, made = chain.append, []

    def fatal(*arguments):
        made.append(real(*arguments))
        if len(made) == links:
            os.kill(os.getpid(), signal.SIGKILL)

    chain.append = fatal
    Site(folder).release(**SERIES)


@pytest.mark.parametrize(("links", "next_part"), [(1, 1), (2, 1), (3, 2)])
def test_a_series_is_charged_with_its_first_part_or_not_at_all(site, links, next_part):
    assert exit_code(die_in_a_series, site.folder, links) != 0
    assert len(site.charges()) == next_part - 1
    assert site.release(**SERIES)["series"]["part"] == next_part
    assert (site.charges(), site.problems()) == (["3"], [])
