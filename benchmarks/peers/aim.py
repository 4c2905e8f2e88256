"""Release a case with dpmm's AIM, the strongest peer.

    python -m benchmarks.peers.aim CASE_DIR EPSILON {all|label} OUT.csv

Needs an environment of its own (Python 3.11, dpmm==0.1.9, pyyaml). δ is 1e-9. The workload is AIM's
default (`all`) or every column with the label. The optimizer takes fewer steps than its default,
which did not finish on Adult in two minutes.
"""

import sys
import time
from pathlib import Path

import numpy as np
from dpmm.models.aim import AIMGM
from dpmm.models.base.mbi import FactoredInference

from benchmarks.peers.binning import decode, encode
from benchmarks.reading import read_spec

STEPS_A_ROUND, LAST_STEPS = 100, 1500


def main(case: Path, epsilon: float, workload: str, out: Path) -> None:
    (codes, values), label = encode(case), read_spec(case)["label"]
    by_label = [((name, label), 1.0) for name in codes if name != label]
    start = time.process_time()
    sizes = {name: len(known) for name, known in values.items()}
    aim = AIMGM(
        epsilon=epsilon, delta=1e-9, domain=sizes, n_jobs=1, n_iters=STEPS_A_ROUND, max_model_size=2
    )
    aim.set_random_state(np.random.RandomState())
    rounds = aim.generator
    # dpmm has one number of steps for the rounds and the last fit, so the last fit is made here.
    rounds.fit(codes, marginals_only=True, W={"all": None, "label": by_label}[workload])
    last = FactoredInference(domain=rounds.engine.domain, iters=LAST_STEPS, prng=rounds.prng)
    rounds.model, rounds.fit_state = last.estimate(rounds.measures), "trained"
    rows = aim.generate(n_records=len(codes))
    print(f"{time.process_time() - start:.0f} CPU seconds")
    decode(rows, values).to_csv(out, index=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]), sys.argv[3], Path(sys.argv[4]))
