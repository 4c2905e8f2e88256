"""Release a case with dpmm's MST: python -m benchmarks.peers.mst CASE_DIR EPSILON OUT.csv

Needs the same environment as dpmm's AIM. δ is 1e-9.
"""

import sys
import time
from pathlib import Path

import numpy as np
from dpmm.models.mst import MSTGM

from benchmarks.peers.binning import decode, encode


def main(case: Path, epsilon: float, out: Path) -> None:
    codes, values = encode(case)
    start = time.process_time()
    sizes = {name: len(known) for name, known in values.items()}
    model = MSTGM(epsilon=epsilon, delta=1e-9, domain=sizes, n_jobs=1)
    model.set_random_state(np.random.RandomState())
    model.fit(codes)
    rows = model.generate(n_records=len(codes))
    print(f"{time.process_time() - start:.0f} CPU seconds")
    decode(rows, values).to_csv(out, index=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]), Path(sys.argv[3]))
