"""Repeat Table 1 and the Adult curve of Friedman and Schuster, KDD 2010.

Each figure is measured twice: as shipped, and at the paper's price, which pays the exponential
mechanism's factor of 2 although the scores are monotonic.
"""

from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from benchmarks.common import IMAGES, case, print_table, remembered
from diffgen import Spec
from diffgen.methods.trees.growth import grow_tree
from diffgen.methods.trees.settings import TreeSettings
from diffgen.methods.trees.tree import predict
from diffgen.privacy.budget import Cost
from diffgen.privacy.frame import FrameCounter
from diffgen.privacy.meter import Meter

RUNS, PAPER_RUNS, FOLDS, REPEATS = 500, 200, 10, 3
NAMES = {"max": "Max", "gini": "Gini", "infogain": "InfoGain", "sulq": "SuLQ"}
TABLE_1 = {
    1000: {"max": 94.7, "gini": 69.3, "infogain": 57.0, "sulq": 57.7},
    2000: {"max": 100, "gini": 93.0, "infogain": 60.5, "sulq": 57.0},
    5000: {"max": 100, "gini": 100, "infogain": 79.0, "sulq": 62.3},
}
# Read by eye from the paper's figure.
ADULT = {
    1: {"max": 82.2, "gini": 80.9, "infogain": 80.0},
    2: {"max": 82.6, "gini": 81.1, "infogain": 80.5},
    4: {"max": 84.0, "gini": 82.6, "infogain": 81.3},
}


class PaperMeter(Meter):
    def choose(self, groups, cost, purpose, **keys):
        return super().choose(groups, cost, purpose, **keys | {"monotonic": False})


METERS = {"paper": PaperMeter, "shipped": Meter}


def grow(spec, codes, meter, settings):
    counter = FrameCounter(np.asfortranarray(codes, dtype=np.int16), np.arange(len(codes)))
    return grow_tree(spec.table, counter, meter, settings)


def trunk(spec, node):
    """The columns on the path that takes the largest branch each time."""
    if not node.children:
        return []
    return [spec.column_names[node.column], *trunk(spec, max(node.children, key=lambda c: c.size))]


def one_split(rows, method, price):
    """Accuracies on all 1,024 clean rows, for a class that one of ten binary attributes sets."""

    def measure():
        names = [f"a{i}" for i in range(10)]
        keys = {"name": "t", "source": "t", "epsilon": 0.1, "unit": "row", "label": "y"}
        spec = Spec.from_dict(keys | {"columns": {n: {"values": [0, 1]} for n in [*names, "y"]}})
        clean = pd.DataFrame(list(product((0, 1), repeat=10)), columns=names)
        settings = TreeSettings("diffp-id3", 1, method, 5000) if method != "sulq" else None
        random, scores = np.random.default_rng(), []
        for _ in range(RUNS):
            cause, codes = random.integers(10), random.integers(0, 2, (rows, 11))
            codes[:, 10] = codes[:, cause]
            redrawn = random.random(codes.shape) < 0.1
            codes = np.where(redrawn, random.integers(0, 2, codes.shape), codes)
            meter = METERS[price](Cost(spec.epsilon))
            tree = grow(spec, codes, meter, settings or TreeSettings("sulq-id3", 1))
            scores.append(100 * np.mean(predict(spec.table, tree, clean) == clean[names[cause]]))
        return scores

    return np.array(remembered(f"trees-one-split-{rows}-{method}-{price}", measure))


def adult(budget, criterion, price):
    """Each fold's accuracy and trunk. The paper's price comes with its even grid."""

    def measure():
        folder = case("adult")
        spec = Spec.from_file(folder / "spec.yaml")
        if price == "paper":
            spec = Spec.from_dict(spec.to_dict() | {"method": "paper"})
        frame = pd.concat(pd.read_csv(folder / f"{part}.csv.gz") for part in ("train", "test"))
        codes, scores = FrameCounter.of(frame, spec.schema).codes, []
        settings = TreeSettings("diffp-c45", 5, criterion, 50_000)
        for repeat in range(REPEATS):
            folds = np.random.default_rng(repeat).permutation(len(frame)) % FOLDS
            for held in (folds == fold for fold in range(FOLDS)):
                tree = grow(
                    spec,
                    codes[~held],
                    METERS[price](Cost(spec.with_epsilon(budget).epsilon)),
                    settings,
                )
                actual = codes[held, spec.table.label_axis.column]
                accuracy = 100 * np.mean(predict(spec.table, tree, frame[held]) == actual)
                scores.append({"accuracy": accuracy, "trunk": trunk(spec, tree.root)})
        return scores

    return pd.DataFrame(remembered(f"trees-adult-{budget}-{criterion}-{price}", measure))


def print_table_1():
    """The gap is in standard errors of a difference between their 200 runs and ours."""
    rows = []
    for size, published in TABLE_1.items():
        for method, theirs in published.items():
            priced = one_split(size, method, "paper")
            shipped = priced if method == "sulq" else one_split(size, method, "shipped")
            error = priced.std(ddof=1) * np.sqrt(1 / RUNS + 1 / PAPER_RUNS)
            gap = f"{(priced.mean() - theirs) / error:+.1f}" if error else "0"
            figures = (f"{figure:.1f}" for figure in (theirs, priced.mean(), error))
            rows.append([f"{size:,}", NAMES[method], *figures, gap, f"{shipped.mean():.1f}"])
    header = ["Rows", "Method", "Paper", "Paper's price", "Standard error", "Gap", "As shipped"]
    print_table(header, rows)


def print_adult():
    rows = []
    for budget, published in ADULT.items():
        for criterion, theirs in published.items():
            runs = [adult(budget, criterion, price).accuracy for price in METERS]
            ours = (f"{scores.mean():.1f} ± {scores.std(ddof=1):.1f}" for scores in runs)
            rows.append([budget, NAMES[criterion], theirs, *ours])
    print_table(["ε", "Criterion", "Paper", "Paper's price and grid", "As shipped"], rows)


def print_widest_gap():
    """Max at ε = 4, by the tree's first three splits."""
    runs = pd.concat((adult(4, "max", price) for price in METERS), ignore_index=True)
    rows = [
        [start, len(own), f"{own.mean():.1f} ± {own.std():.1f}"]
        for start, own in runs.groupby(runs.trunk.str[:3].str.join(", ")).accuracy
    ]
    print_table(["First three splits of the largest branch", "Runs", "Accuracy"], rows)


def plot_adult():
    figure, panels = plt.subplots(1, 3, figsize=(9, 3.2), sharey=True, layout="constrained")
    for panel, criterion in zip(panels, ADULT[1], strict=True):
        published = [ADULT[budget][criterion] for budget in ADULT]
        panel.plot(list(ADULT), published, "s--", color="#555", label="paper")
        for price, colour, label in (
            ("paper", "#e69f00", "ours, paper's price and grid"),
            ("shipped", "#0072b2", "ours, as shipped"),
        ):
            runs = np.array([adult(budget, criterion, price).accuracy for budget in ADULT])
            mean, spread = runs.mean(axis=1), runs.std(axis=1, ddof=1)
            panel.plot(list(ADULT), mean, "o-", color=colour, label=label)
            panel.fill_between(list(ADULT), mean - spread, mean + spread, color=colour, alpha=0.15)
        panel.set(title=NAMES[criterion], xlabel="ε", xticks=list(ADULT))
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("Accuracy on Adult (%)")
    handles = panels[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=3, frameon=False)
    IMAGES.mkdir(parents=True, exist_ok=True)
    figure.savefig(IMAGES / "trees-adult.png", dpi=110)


if __name__ == "__main__":
    print_table_1()
    print()
    print_adult()
    print()
    print_widest_gap()
    plot_adult()
