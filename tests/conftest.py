import gc
import os
import shutil
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import certifi
import pytest
from hypothesis import HealthCheck, settings

import flows  # noqa: F401 - switches telemetry off before anything imports Prefect.
from diffgen.methods.adaptive.config import DEFAULT_ADAPTIVE, PowerLaw
from diffgen.methods.adaptive.interim_model import ROUGH_ESTIMATOR
from diffgen.model.config import DEFAULT_MODEL
from tests import support, verdict_cache

for name in [name for name in os.environ if name.startswith(("PREFECT_API", "DIFFGEN_WARE"))]:
    del os.environ[name]
HOME = tempfile.TemporaryDirectory(prefix="diffgen-tests-", ignore_cleanup_errors=True)
os.environ["PREFECT_HOME"] = HOME.name
# Workers inherit this from the process that starts them.
os.environ.setdefault(support.SHARED_VARIABLE, HOME.name)
# Each Prefect client loads every root certificate, though no test needs one. It gets the first.
CERTIFICATE = Path(HOME.name, "root.pem")
CERTIFICATE.write_text("".join(certifi.contents().partition("-----END CERTIFICATE-----")[:2]))
os.environ["PREFECT_API_SSL_CERT_FILE"] = str(CERTIFICATE)
os.environ.setdefault("OMP_NUM_THREADS", "1")

# The libraries leave a million objects, and each search of them for garbage takes half a second.
gc.set_threshold(100_000)
verdict_cache.install()

WITH_ALL_THREADS = [
    support.ROOT / "tests" / "warehouse" / part
    for part in ("loading", "sources/test_counting.py", "sources/test_parquet_folders.py")
]
HASTY = {
    "effort": replace(
        DEFAULT_MODEL.effort, rows=1500, steps=(8, 8), rough_rows=500, rough_steps=(4, 4)
    ),
    "one_way": replace(DEFAULT_MODEL.one_way, most_steps=3),
}

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="module")
def _cached_verdicts(request):
    """The tests of our own suites watch the library itself, so they call it every time."""
    with pytest.MonkeyPatch.context() as patch:
        if request.path != support.ROOT / "tests" / "expectations" / "test_suites.py":
            patch.setenv(verdict_cache.FOLDER_VARIABLE, str(support.shared_folder("verdicts")))
        yield


@pytest.fixture(autouse=True, scope="module")
def _one_duckdb_thread(request):
    """On small tables more threads only wait for each other. Tests of readers and counts keep them.

    DuckDB takes its default number from the variable in which Slurm states a job's cores.
    """
    with pytest.MonkeyPatch.context() as patch:
        if not any(map(request.path.is_relative_to, WITH_ALL_THREADS)):
            patch.setenv("SLURM_CPUS_ON_NODE", "1")
        yield


@pytest.fixture
def hasty_interim_fits(monkeypatch):
    """Guide the adaptive method's choices by hasty fits, for a test of the final model alone."""
    # Other values hold these frozen ones already, so they are changed in place.
    monkeypatch.setitem(vars(ROUGH_ESTIMATOR), "config", replace(DEFAULT_MODEL, **HASTY))
    monkeypatch.setitem(vars(DEFAULT_ADAPTIVE), "synthetic_rows", PowerLaw(3000, 0))


@pytest.fixture
def hasty_fits(monkeypatch):
    """Fit every model in a few steps on few rows, for a test that holds however poor the fit is."""
    hasten_fits(monkeypatch)


def hasten_fits(monkeypatch):
    for part, config in HASTY.items():
        monkeypatch.setitem(vars(DEFAULT_MODEL), part, config)
    monkeypatch.setitem(vars(DEFAULT_ADAPTIVE), "synthetic_rows", PowerLaw(1500, 0))


@pytest.fixture(scope="session")
def site_template(tmp_path_factory):
    return support.Site.create(tmp_path_factory.mktemp("site"))


@pytest.fixture
def site(tmp_path, site_template):
    """A folder with a warehouse that holds the table `people`, under a cap of 10.

    A module that wants another gives its own `site_template`.
    """
    shutil.copytree(site_template.folder, tmp_path, dirs_exist_ok=True)
    return support.Site(tmp_path)


@pytest.fixture(scope="session")
def prefect_server(tmp_path_factory):
    with support.prefect_server(tmp_path_factory.mktemp("prefect")) as server:
        yield server


@pytest.fixture
def browser():
    with support.browser() as opened:
        yield opened


def pytest_collection_modifyitems(items):
    """Files go in falling order of their share of slow tests, so that the workers end together."""
    is_slow = defaultdict(list)
    for item in items:
        is_slow[item.path].append(item.get_closest_marker("slow") is not None)
    items.sort(key=lambda item: -fmean(is_slow[item.path]))


def pytest_collection_finish():
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _no_skip_under_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _no_skip_under_ci((yield))


def _no_skip_under_ci(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"Under CI a skip is a failure: {report.longrepr}"
    return report
