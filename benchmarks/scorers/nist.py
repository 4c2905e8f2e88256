"""NIST's own k-marginal score, from 0 to 1000, for rows released from the nist case.

    python -m benchmarks.scorers.nist FOLDER ROWS.csv...

FOLDER holds NIST's files, at any depth. Empty cells of the rows are missing. Needs an environment
of its own (Python 3.11, sdnist==2.4), and makes no download.
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import pandas as pd
import sdnist.report  # noqa: F401  First, or the next imports are circular.
from sdnist.load import TestDatasetName
from sdnist.metrics.kmarginal import KMarginal
from sdnist.report.dataset import Dataset
from sdnist.utils import SimpleLogger

from benchmarks.publishers import NIST, PublishedFileError, read_published

# Where sdnist looks for each file.
LAYOUT = (
    "national/national2019.csv",
    "national/national2019.json",
    "data_dictionary.json",
    "mappings.json",
)


def k_marginal(file: Path, root: Path) -> int:
    rows = pd.read_csv(file, dtype=str, keep_default_na=False).replace("", "N")
    rows["DENSITY"] = rows["DENSITY"].astype(float).clip(lower=1)  # sdnist fails on 0.
    rows.to_csv(root / "rows.csv", index=False)
    data = Dataset(root / "rows.csv", SimpleLogger(), TestDatasetName.national2019, root, False)
    return round(KMarginal(data.d_target_data, data.d_synthetic_data, ["PUMA"]).compute_score())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("rows", type=Path, nargs="+")
    args = parser.parse_args()
    warnings.filterwarnings("ignore")
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        (root / "national").mkdir()
        (root / "config.json").write_text("{}")
        try:
            for place in map(root.joinpath, LAYOUT):
                place.write_bytes(read_published(args.folder, place.name, NIST))
        except PublishedFileError as error:
            raise SystemExit(str(error)) from None
        for file in args.rows:
            print(file, k_marginal(file, root))


if __name__ == "__main__":
    main()
