"""The paper's Adult experiment: python -m benchmarks.paper

A decision tree learns from the released cells, and is tested on generalized test rows.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.tree import DecisionTreeClassifier

from benchmarks.common import IMAGES, case, print_table, remembered
from benchmarks.reading import read_rows
from diffgen import CutTransformer, Spec, anonymize

EPSILONS = ("0.1", "0.25", "0.5", "1")
SPECIALIZATIONS = (4, 7, 10, 13, 16)
SCORES = {"max": "Max", "infogain": "InfoGain"}
RUNS = 10
# A leaf holds at least this share of the released rows, which stands in for C4.5's pruning.
SMALLEST_LEAF = 0.002


def accuracy(spec, train, test):
    release = anonymize(train, spec)
    cells = release.table[release.table["_count"] > 0]
    learned = CutTransformer(release.cut, "onehot", generalized=True).fit_transform(cells)
    tree = DecisionTreeClassifier(criterion="entropy", min_weight_fraction_leaf=SMALLEST_LEAF)
    tree.fit(learned, cells[spec.label], sample_weight=cells["_count"])
    return 100 * tree.score(
        CutTransformer(release.cut, "onehot").fit_transform(test), test[spec.label]
    )


def main():
    folder = case("adult")
    train, test = (read_rows(folder / f"{part}.csv.gz") for part in ("train", "test"))
    keys = Spec.from_file(folder / "spec.yaml").to_dict() | {"method": "paper"}
    floor = 100 * test[keys["label"]].value_counts(normalize=True).max()
    figure, plots = plt.subplots(1, 2, figsize=(9, 3.8), sharey=True, layout="constrained")
    rows = []
    for plot, (score, title) in zip(plots, SCORES.items(), strict=True):
        for epsilon in EPSILONS:
            means = []
            for h in SPECIALIZATIONS:
                spec = Spec.from_dict(
                    keys | {"epsilon": epsilon, "score": score, "specializations": h}
                )
                runs = remembered(
                    f"paper-{score}-{epsilon}-{h}",
                    lambda spec=spec: [accuracy(spec, train, test) for _ in range(RUNS)],
                )
                means.append(np.mean(runs))
            plot.plot(SPECIALIZATIONS, means, marker="o", label=f"ε = {epsilon}")
            rows.append([title, epsilon, *(f"{mean:.1f}" for mean in means)])
        plot.axhline(floor, color="grey", linestyle=":", label="majority class")
        plot.set(title=title, xlabel="specializations", xticks=SPECIALIZATIONS)
        plot.grid(alpha=0.25)
    plots[0].set_ylabel("accuracy on Adult, %")
    figure.legend(*plots[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(IMAGES / "paper.png", dpi=110)
    print_table(["Score", "ε", *(f"h = {h}" for h in SPECIALIZATIONS)], rows)


if __name__ == "__main__":
    main()
