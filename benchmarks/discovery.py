"""What a discovered spec costs a release: python -m benchmarks.discovery [--runs N] [CASE...]

`stems` is the diabetes case, and needs --diabetes FILE, the publisher's diabetic_data.csv.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
import yaml

import diffgen
from benchmarks.common import case, print_table
from benchmarks.reading import categories, read_rows, read_spec
from benchmarks.scorers.fidelity import fidelity
from benchmarks.scorers.score import score
from flows import steward
from flows.run import stages
from flows.run.jobs import discovery_job
from flows.run.session import Attempt, open_session

CASES = ("adult", "bank", "nist")
DELTA, STRAY = "1e-7", "(no real value)"
STAGES = ("plan", "validate", "charge", "draw", "check_output", "store", "publish")


def discovered(file, epsilon, **asked):
    """The keys that a discovery finds, through `load` and every stage of a run."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "warehouse.duckdb")
        steward.load(file, "t", warehouse=path)
        steward.set_budget("t", epsilon, delta=DELTA, warehouse=path)
        job = discovery_job("t", epsilon, DELTA, **asked)
        with open_session(job, path, None, None, Attempt()) as result:
            for stage in STAGES:
                result = getattr(stages, stage)(result)
    return yaml.load(result.spec, Loader=yaml.BaseLoader)


def judged(keys, name):
    """Rare values are released as missing, and so count as errors. So do made-up codes."""
    folder, written = case(name), read_spec(case(name))
    spec = diffgen.Spec.from_dict(keys, folder)
    rows = diffgen.anonymize(read_rows(folder / "train.csv.gz"), spec).rows()
    rows = rows.reindex(columns=list(written["columns"])).astype("string")
    for column, entry in written["columns"].items():
        if "min" not in entry:
            values = categories(entry, folder)
            is_real = rows[column].isin([*values, *entry.get("missing", [])]) | rows[column].isna()
            rows[column] = rows[column].where(is_real, STRAY)
            entry.pop("taxonomy", None)
            entry["values"] = [*values, STRAY]
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "spec.yaml").write_text(yaml.safe_dump(written, sort_keys=False))
        for part in ("train.csv.gz", "test.csv.gz"):
            Path(scratch, part).symlink_to(folder / part)
        figures = fidelity(rows, Path(scratch))
        if spec.label:
            figures |= score(rows[rows[spec.label].notna()], Path(scratch))
        return figures


def beside_the_written_spec(name, runs):
    written = read_spec(case(name))
    found = [discovered(case(name) / "train.csv.gz", "0.2", unit="row") for _ in range(runs)]
    specs = {"Written, ε=1": [written] * runs, "Discovered": [k | {"epsilon": 0.8} for k in found]}
    for who, all_keys in specs.items():
        plain, labelled = (
            pd.DataFrame([judged(keys | {"label": label}, name) for keys in all_keys]).mean()
            for label in (None, written["label"])
        )
        figures = labelled.auc, labelled.pairs, plain.pairs, plain.means, plain.totals
        yield [name, who, *(f"{figure:.3f}".removeprefix("0") for figure in figures)]


def stems_of_diagnoses(file, epsilon):
    """A real stem is a code up to its point."""
    keys = discovered(file, epsilon, unit="patient_nbr", label="readmitted")
    real, spec = read_rows(file), diffgen.Spec.from_dict(keys)
    ours = diffgen.anonymize(real, spec).rows()["diag_1"].dropna().str.partition(".")[0]
    stems = real["diag_1"].str.partition(".")[0]
    common = stems.value_counts().nlargest(20)
    errors = (ours.value_counts().reindex(common.index, fill_value=0) / common - 1).abs()
    return {
        "stems": len(keys["columns"]["diag_1"]["values"]),
        "named": len(ours) / len(real),
        "worst": errors.max(),
        "made up": (~ours.isin(stems)).mean(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", default=CASES)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--diabetes", type=Path, metavar="FILE")
    args = parser.parse_args()
    if names := [name for name in args.cases if name != "stems"]:
        rows = [row for name in names for row in beside_the_written_spec(name, args.runs)]
        print_table(["Case", "Spec", "AUC", "pairs, label", "pairs", "means", "totals"], rows)
    if "stems" in args.cases:
        if not args.diabetes:
            parser.error("`stems` needs --diabetes FILE")
        runs = [stems_of_diagnoses(args.diabetes, "1") for _ in range(args.runs)]
        print(pd.DataFrame(runs).round(3).to_string())


if __name__ == "__main__":
    main()
