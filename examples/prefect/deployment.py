"""Load a file, then have `diffgen serve` release it. This imports nothing of diffgen's.

So it suits a project that has a `flows` package of its own, or that pins other versions.
"""

import subprocess

from prefect import flow, get_client, task
from prefect.client.schemas.filters import ArtifactFilter
from prefect.deployments import run_deployment


@task
def load_visits(file: str) -> None:
    # What `load` prints has the true row count, so it stays out of the logs.
    command = ["diffgen", "load", file, "--table", "visits", "--replace"]
    subprocess.run(command, check=True, capture_output=True)


@flow(retries=1, log_prints=True)
def monthly(file: str = "visits.csv") -> int:
    load_visits(file)
    run = run_deployment("diffgen-release/visits")
    if not run.state.is_completed():
        raise RuntimeError(f"{run.state.name}: {run.state.message}")
    wanted = ArtifactFilter(flow_run_id={"any_": [run.id]}, key={"any_": ["visits-receipt"]})
    with get_client(sync_client=True) as client:
        receipt = client.read_artifacts(artifact_filter=wanted)[0].data
    print(f"{receipt['name']} v{receipt['version']} is in {receipt['public_file']}")
    return receipt["version"]


if __name__ == "__main__":
    monthly()
