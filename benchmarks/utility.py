"""Both methods beside AIM, MST and the real rows: python -m benchmarks.utility [CASE...]

The peers take about 90 minutes in all, and `--no-peers` leaves them out.
Results are kept in benchmarks/work, so delete those that a
change outdates.
"""

import argparse

import pandas as pd

from benchmarks import made_up
from benchmarks.common import case, print_table, remembered
from benchmarks.peers import running
from benchmarks.reading import read_rows
from benchmarks.scorers.score import run_diffgen, score

CASES = ("adult", "bank", "acs", "nursery", "diabetes", *made_up.SHAPES)
WITH_PEERS = ("adult", "bank", "acs", "nursery")
WITH_MST = ("adult", "nursery")
EPSILONS = ("1", "0.1")
RUNS = {"adaptive": 4, "paper": 3}


def folder(name):
    return made_up.write(name) if name in made_up.SHAPES else case(name)


def ours(method, name, epsilon):
    def measure():
        return [run_diffgen(folder(name), epsilon, method) for _ in range(RUNS[method])]

    return pd.DataFrame(remembered(f"utility-{method}-{name}-{epsilon}", measure)).mean()


def peer(which, name, epsilon):
    return pd.Series(
        remembered(f"{which}-{name}-{epsilon}", lambda: running.run(which, name, epsilon))
    )


def aim(name, epsilon):
    """AIM gets the better of its two workloads on each measure."""
    both = pd.DataFrame([peer(f"aim-{workload}", name, epsilon) for workload in ("all", "label")])
    return pd.concat([both[["auc", "accuracy"]].max(), both[["tvd"]].min()])


def real(name):
    def measure():
        place = folder(name)
        return score(read_rows(place / "train.csv.gz"), place)

    return pd.Series(remembered(f"real-{name}", measure))


def cell(scores):
    return f"{scores.auc:.3f} / {100 * scores.accuracy:.1f} / {scores.tvd:.3f}".replace(
        " 0.", " ."
    ).lstrip("0")


def table(names, with_peers):
    rows = []
    for name in names:
        for epsilon in EPSILONS:
            rows.append(
                [
                    name,
                    epsilon,
                    cell(ours("adaptive", name, epsilon)),
                    cell(aim(name, epsilon)) if with_peers and name in WITH_PEERS else "",
                    cell(peer("mst", name, epsilon)) if with_peers and name in WITH_MST else "",
                    # On a made-up case its noisy total can be below zero, which leaves no rows.
                    cell(ours("paper", name, epsilon)) if name not in made_up.SHAPES else "",
                    cell(real(name)).rpartition(" / ")[0],
                ]
            )
    print_table(["Case", "ε", "adaptive", "AIM", "MST", "paper", "Real rows"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", default=CASES)
    parser.add_argument("--no-peers", action="store_true")
    args = parser.parse_args()
    names = args.cases
    if unknown := set(names) - set(CASES):
        raise SystemExit(
            f"No such case: {', '.join(sorted(unknown))}. Choose from {', '.join(CASES)}."
        )
    for name in names:
        folder(name)  # A missing case stops the run now, and not an hour into it.
    table(names, not args.no_peers)


if __name__ == "__main__":
    main()
