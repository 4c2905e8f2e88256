"""Both routes from an engineer's project, run as examples/prefect has them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from flows import demo, steward
from tests import forking
from tests.support import ROOT, Site, serving, until

pytestmark = pytest.mark.slow


@pytest.fixture
def project(tmp_path):
    """The folder that `diffgen demo` makes, before its release."""
    site, (table, _) = Site(tmp_path), demo.write_files(tmp_path)
    steward.load(table, "visits", warehouse=site.path)
    steward.set_budget("visits", 1, warehouse=site.path)
    return site


def run_example(site, name, server, python=sys.executable):
    shutil.copy(ROOT / "examples" / "prefect" / name, site.folder)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        [python, name],
        cwd=site.folder,
        env=os.environ | {"PREFECT_API_URL": server.api, "PATH": path},
        capture_output=True,
        text=True,
        timeout=600,
    )
    return done.returncode, done.stdout + done.stderr


def test_as_a_subflow(project, prefect_server):
    code, said = run_example(project, "subflow.py", prefect_server)
    assert code == 0, said
    assert "visits v1 is in" in said
    assert project.charges() == ["1"]


def test_by_deployment_from_a_project_with_its_own_flows_package(project):
    (project.folder / "flows").mkdir()
    (project.folder / "flows" / "__init__.py").touch()
    with serving(
        project, "visits.yaml", command=[Path(sys.executable).with_name("diffgen")]
    ) as server:
        until(lambda: server.post("/deployments/filter"))
        code, said = run_example(project, "deployment.py", server)
        assert code == 0, said
        assert f"visits v1 is in {project.public_file}" in said
        code, said = run_example(project, "deployment.py", server, forking.python())
        assert code == 1
        assert "Refused: The budget of visits refused" in said
    assert project.charges() == ["1"]
