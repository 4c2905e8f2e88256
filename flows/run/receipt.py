"""The receipt that a flow returns."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Receipt:
    """What a run stored, and what that cost. It is safe to log.

    But for the public file's path, each field is published, or is a check's verdict. `epsilon` and
    `delta` are what this version cost, and `charged` is false if an earlier run paid that. Unless
    `status` is `published`, there are no `tables`, and nothing that follows from the spec or the
    data. Only a release has a `cut`, a `verdict` and a `margin_factor`, and only a discovery has a
    `spec`. In a `series`, `epsilon` and `delta` are those of all its releases together.
    """

    name: str
    version: int
    epsilon: float
    charged: bool
    public_file: Path
    kind: str
    source: str
    period: str | None
    epsilon_exact: str = field(repr=False)
    release_id: int = field(repr=False)
    method: str | None = field(repr=False)
    unit: str | None = field(repr=False)
    request: str | None = field(repr=False)
    error_margin: int | None = field(repr=False)
    flow_run_id: str | None = field(repr=False)
    tables: list[str] = field(repr=False)
    steps: list[dict[str, Any]] = field(repr=False)
    budget: dict[str, Any] = field(repr=False)
    advice: list[str] = field(repr=False)
    checks: list[dict[str, Any]] = field(repr=False)
    cut: dict[str, list[str | None]] | None = field(repr=False)
    delta: float
    delta_exact: str = field(repr=False)
    status: str
    charges: list[dict[str, Any]] = field(repr=False)
    spec: str | None = field(default=None, repr=False)
    verdict: str | None = field(default=None, repr=False)
    margin_factor: float | None = field(default=None, repr=False)
    series: dict[str, Any] | None = field(default=None, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values, as `--json` prints them. No `charges`, or what its kind lacks."""
        values = asdict(replace(self, charges=[])) | {"public_file": str(self.public_file)}
        del values["charges"]
        optional = ("cut", "spec", "verdict", "margin_factor", "series")
        return {name: value for name, value in values.items() if name not in optional or value}
