"""Both methods beside AIM, MST and the real rows: python -m benchmarks.utility [CASE... | speed]

The peers take about 90 minutes in all. Results are kept in benchmarks/work, so delete those that a
change outdates. `speed` times AIM and the default method on Adult, one after the other.
"""

import sys

import matplotlib.pyplot as plt
import pandas as pd

from benchmarks import made_up
from benchmarks.common import IMAGES, case, print_table, remembered
from benchmarks.peers import running
from benchmarks.reading import read_rows
from benchmarks.scorers.score import run_diffgen, score

CASES = ("adult", "bank", "acs", "nursery", "diabetes", *made_up.SHAPES)
WITH_PEERS = ("adult", "bank", "acs", "nursery")
EPSILONS = ("1", "0.1")
SWEEP = ("0.05", "0.1", "1", "4")
RUNS = {"adaptive": 8, "paper": 3}
MEASURES = {"auc": "AUC", "accuracy": "accuracy", "tvd": "TVD (lower is better)"}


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


def table(names):
    rows = []
    for name in names:
        for epsilon in EPSILONS:
            rows.append(
                [
                    name,
                    epsilon,
                    cell(ours("adaptive", name, epsilon)),
                    cell(aim(name, epsilon)) if name in WITH_PEERS else "",
                    cell(peer("mst", name, epsilon)) if name in ("adult", "nursery") else "",
                    # On a made-up case its noisy total can be below zero, which leaves no rows.
                    cell(ours("paper", name, epsilon)) if name not in made_up.SHAPES else "",
                    cell(real(name)).rpartition(" / ")[0],
                ]
            )
    print_table(["Case", "ε", "adaptive", "AIM", "MST", "paper", "Real rows"], rows)


def plot():
    lines = {
        "diffgen, adaptive": [ours("adaptive", "adult", epsilon) for epsilon in SWEEP],
        "AIM": [aim("adult", epsilon) for epsilon in SWEEP],
        "MST": [peer("mst", "adult", epsilon) for epsilon in SWEEP],
        "diffgen, paper": [ours("paper", "adult", epsilon) for epsilon in SWEEP],
    }
    figure, plots = plt.subplots(1, 3, figsize=(11, 3.9), layout="constrained")
    for axes, (measure, title) in zip(plots, MEASURES.items(), strict=True):
        for name, points in lines.items():
            axes.plot(list(map(float, SWEEP)), [p[measure] for p in points], marker="o", label=name)
        axes.axhline(real("adult")[measure], color="grey", linestyle=":", label="real rows")
        axes.set(xscale="log", xlabel="ε", title=f"Adult: {title}")
        axes.set_xticks(list(map(float, SWEEP)), SWEEP)
        axes.minorticks_off()
        axes.grid(alpha=0.25)
    figure.legend(
        *plots[0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False
    )
    figure.savefig(IMAGES / "utility.png", dpi=100)


def speed():
    theirs = running.run("aim-label", "adult", "1")["seconds"]
    runs = [run_diffgen(case("adult"), "1", "adaptive")["seconds"] for _ in range(5)]
    mean = sum(runs) / len(runs)
    print(f"AIM {theirs:.0f} CPU s; diffgen {mean:.2f} s by the clock: {theirs / mean:.0f} times.")


def main(names):
    if unknown := set(names) - set(CASES):
        raise SystemExit(
            f"No such case: {', '.join(sorted(unknown))}. Choose from {', '.join(CASES)}."
        )
    for name in names:
        folder(name)  # A missing case stops the run now, and not an hour into it.
    table(names)
    if "adult" in names:
        plot()


if __name__ == "__main__":
    if sys.argv[1:] == ["speed"]:
        speed()
    else:
        main(sys.argv[1:] or CASES)
