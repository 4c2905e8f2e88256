import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings

import flows  # noqa: F401 - switches telemetry off before anything imports Prefect.
from tests import support

for name in [name for name in os.environ if name.startswith(("PREFECT_API", "DIFFGEN_WARE"))]:
    del os.environ[name]
HOME = tempfile.TemporaryDirectory(prefix="diffgen-tests-", ignore_cleanup_errors=True)
os.environ["PREFECT_HOME"] = HOME.name
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def site(tmp_path):
    """A folder with a warehouse that holds the table `people`, under a cap of 10."""
    return support.Site.create(tmp_path)


@pytest.fixture(scope="session")
def prefect_server(tmp_path_factory):
    with support.prefect_server(tmp_path_factory.mktemp("prefect")) as server:
        yield server


@pytest.fixture
def browser():
    with support.browser() as opened:
        yield opened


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
