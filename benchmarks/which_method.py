"""The three private trees and k-anonymous TDS on Adult: python -m benchmarks.which_method

The plot sets them beside the releases and the real rows of `benchmarks.utility`, whose runs it
shares, so that each is measured once.
"""

from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

import diffgen
from benchmarks import utility
from benchmarks.common import IMAGES, case, print_table, remembered
from diffgen.baselines import KAnonymity, top_down_specialization
from diffgen.trees import DiffPC45, DiffPID3, SuLQID3

EPSILONS = ("0.1", "0.25", "0.5", "1", "2")
KS = (5, 20, 100, 500)
RUNS = 20
RELEASES = {"DiffGen, adaptive": "adaptive", "DiffGen, paper": "paper"}
TREES = {"DiffPC4.5": DiffPC45, "DiffPID3": DiffPID3, "SuLQ-ID3": SuLQID3}
COLOURS = dict(
    zip((*RELEASES, *TREES), ("#0072b2", "#56b4e9", "#d55e00", "#e69f00", "#cc79a7"), strict=True)
)


@cache
def adult():
    folder = case("adult")
    train, test = (pd.read_csv(folder / f"{part}.csv.gz") for part in ("train", "test"))
    return diffgen.Spec.from_file(folder / "spec.yaml"), train, test


def judge(model, features):
    spec, _, test = adult()
    actual = test[spec.label]
    return {
        "accuracy": np.mean(model.predict(features) == actual),
        "auc": roc_auc_score(actual == model.classes_[1], model.predict_proba(features)[:, 1]),
    }


def trees(name, epsilon):
    """A row for each run."""
    spec, train, test = adult()

    def measure():
        return [judge(TREES[name](spec, epsilon=epsilon).fit(train), test) for _ in range(RUNS)]

    return pd.DataFrame(remembered(f"which-{name}-{epsilon}", measure))


def k_anonymous(k):
    """The same kind of classifier, trained on the generalized rows."""

    def measure():
        spec, train, test = adult()
        result = top_down_specialization(train, spec, KAnonymity(k))
        cut = result.generalize(train).astype("category")
        model = HistGradientBoostingClassifier(
            early_stopping=False, l2_regularization=1.0, random_state=0
        ).fit(cut, train[spec.label])
        groups = train[spec.label].groupby([cut[name] for name in cut])
        exposed = int((groups.transform("nunique") == 1).sum())
        scores = judge(model, result.generalize(test).astype("category"))
        return scores | {"groups": groups.ngroups, "exposed": exposed}

    return remembered(f"which-tds-{k}", measure)


def majority():
    spec, _, test = adult()
    return {"accuracy": test[spec.label].value_counts(normalize=True).max(), "auc": 0.5}


def entry(scores):
    return f"{100 * scores['accuracy']:.1f} / {scores['auc']:.3f}"


def print_results():
    rows = []
    for name in TREES:
        runs = [trees(name, epsilon) for epsilon in EPSILONS]
        spread = 100 * max(own.accuracy.std() for own in runs)
        rows.append([name, *(entry(own.mean()) for own in runs), f"{spread:.1f}"])
    print_table(["Method", *(f"ε = {e}" for e in EPSILONS), "Largest spread"], rows)
    print()
    rows = [
        [k, entry(found), found["groups"], f"{found['exposed']:,}"]
        for k, found in zip(KS, map(k_anonymous, KS), strict=True)
    ]
    print_table(["k", "TDS", "Groups", "People in a group with one income"], rows)
    print(f"\nMajority class: {entry(majority())}.")


def plot():
    figure, panels = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
    measures = (("accuracy", 100, "Accuracy (%)"), ("auc", 1, "ROC AUC"))
    places = list(map(float, EPSILONS))
    for panel, (measure, unit, title) in zip(panels, measures, strict=True):
        for name, method in RELEASES.items():
            means = [unit * utility.ours(method, "adult", e)[measure] for e in utility.EPSILONS]
            at = list(map(float, utility.EPSILONS))
            panel.plot(at, means, "o-", color=COLOURS[name], label=name)
        for name in TREES:
            means = [unit * trees(name, epsilon)[measure].mean() for epsilon in EPSILONS]
            panel.plot(places, means, "s-", color=COLOURS[name], label=name)
        tds = [unit * k_anonymous(k)[measure] for k in KS]
        label = f"TDS, k = {KS[0]} to {KS[-1]} (not private)"
        panel.axhspan(min(tds), max(tds), color="#009e73", alpha=0.15, label=label)
        real = utility.real("adult")[measure]
        panel.axhline(unit * real, color="#333", linestyle="--", label="real rows")
        panel.axhline(
            unit * majority()[measure], color="#999", linestyle=":", label="majority class"
        )
        panel.set(xscale="log", xlabel="ε", title=title)
        panel.set_xticks(places, EPSILONS)
        panel.minorticks_off()
        panel.spines[["top", "right"]].set_visible(False)
    handles = panels[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=4, frameon=False)
    IMAGES.mkdir(parents=True, exist_ok=True)
    figure.savefig(IMAGES / "which-method.png", dpi=110)


if __name__ == "__main__":
    print_results()
    plot()
