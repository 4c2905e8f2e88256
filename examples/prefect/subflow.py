"""Load a file, then release it as a subflow. Run it in the folder that `diffgen demo` made."""

from contextlib import suppress

from prefect import flow, task

from diffgen.errors import DiffgenError
from flows import release, steward


@task
def load_visits(file: str) -> None:
    # What `load` returns or raises tells of the true rows, so both stay in here.
    with suppress(DiffgenError):
        steward.load(file, "visits", "replace")
        return
    raise RuntimeError(f"{file} did not load. `diffgen load` says why.")


@flow(retries=1, log_prints=True)
def monthly(file: str = "visits.csv") -> int:
    load_visits(file)
    receipt = release("visits.yaml", warehouse="warehouse.duckdb")
    print(f"{receipt.name} v{receipt.version} is in {receipt.public_file}")
    return receipt.version


if __name__ == "__main__":
    monthly()
