"""Release a case with AIM at its authors' settings.

    python -m benchmarks.peers.aim_full CASE_DIR EPSILON OUT.csv

Needs an environment of its own (mbi==2.0.0, pandas, pyyaml). mbi's wheel ships no mechanism, so the
rounds are our own writing, after McKenna, Mullins, Sheldon and Miklau (VLDB 2022). mbi makes the
last fit and the rows. The settings are the authors' defaults: all pairs of columns, an 80 MB model,
1,000 steps a round. δ is 1e-9. Float noise: a yardstick, not for private data. Numbers come out
whole, so it is unfair to a real column with a short range.
"""

# ruff: noqa: E402 - mbi reads JAX's settings as it is imported.
import argparse
import itertools
import math
import time
from pathlib import Path

import jax

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_enable_compilation_cache", False)

import mbi
import networkx
import numpy as np
import opt_einsum
import pandas as pd
from scipy import optimize, sparse, special

from benchmarks.peers.binning import SHORT_RANGE, spaced
from benchmarks.reading import categories, read_rows, read_spec

DELTA = 1e-9
MODEL_MB = 80
STEPS = 1000
MAX_CELLS = 10_000
MEASURE_SHARE = 0.9


def read_case(case: Path) -> tuple[dict, pd.DataFrame]:
    """The spec and the training rows, with every missing value as an empty string."""
    spec = read_spec(case)
    if spec["unit"] != "row":
        raise SystemExit("This peer protects one row, not one person")
    rows = read_rows(case / "train.csv.gz")
    columns = spec["columns"].items()
    return spec, pd.DataFrame(
        {n: rows[n].mask(rows[n].isin(c.get("missing", [])), "") for n, c in columns}
    )


def edges(column: dict, bins: int) -> np.ndarray:
    """Whole-number edges. On a long range, zero has a bin to itself."""
    low, high = float(column["min"]), float(column["max"])
    cuts = spaced(low, high, bins)
    if high - low > SHORT_RANGE:
        cuts = np.append(cuts[1:-1], [low, high, *([0, 1] if low <= 0 else [])])
    return np.unique([*np.round(cuts), high + 1])


def encode(spec: dict, rows: pd.DataFrame, case: Path, bins: int) -> tuple[mbi.Dataset, dict]:
    """Whole-number codes, and for each column its bins' edges or its categories."""
    codes, meanings, sizes = {}, {}, {}
    for name, column in spec["columns"].items():
        if "min" in column:
            cuts = meanings[name] = edges(column, bins)
            numbers = pd.to_numeric(rows[name], errors="coerce").to_numpy(float)
            codes[name] = np.where(
                np.isnan(numbers), len(cuts) - 1, np.digitize(numbers, cuts[1:-1])
            )
            sizes[name] = len(cuts) - 1 + ("missing" in column)
        else:
            known = meanings[name] = np.array(
                categories(column, case) + [""] * ("missing" in column)
            )
            codes[name] = rows[name].map({t: i for i, t in enumerate(known)}).to_numpy(int)
            sizes[name] = len(known)
    return mbi.Dataset(codes, mbi.Domain.fromdict(sizes)), meanings


def decode(data: mbi.Dataset, meanings: dict) -> pd.DataFrame:
    """A number is a whole one, drawn evenly from its bin."""
    rng, rows = np.random.default_rng(), {}
    for name, meaning in meanings.items():
        code = np.asarray(data.to_dict()[name]).astype(int)
        if meaning.dtype.kind == "f":
            known = np.minimum(code, len(meaning) - 2)
            drawn = rng.integers(meaning[known].astype(int), meaning[known + 1].astype(int))
            rows[name] = np.where(code == known, drawn.astype(str), "")
        else:
            rows[name] = meaning[code]
    return pd.DataFrame(rows)


def zcdp_budget(epsilon: float) -> float:
    """The largest ρ that gives (ε, δ), by Canonne, Kamath and Steinke's conversion."""

    def log_delta(rho: float) -> float:
        def bound(a: float) -> float:
            return (a - 1) * (a * rho - epsilon) + a * math.log1p(-1 / a) - math.log(a - 1)

        return optimize.minimize_scalar(
            bound, bounds=(1.001, epsilon / rho + 10), method="bounded"
        ).fun

    return optimize.brentq(
        lambda rho: log_delta(rho) - math.log(DELTA), 1e-8, epsilon + 1, xtol=1e-14
    )


def places(domain: mbi.Domain, whole: tuple, part: tuple) -> np.ndarray:
    """For each cell of the table `whole`, the cell of the smaller table `part` that it falls in."""
    grid = np.indices([domain[name] for name in whole], sparse=True)
    place = np.zeros([domain[name] for name in whole], np.int64)
    for name in part:
        place = place * domain[name] + grid[whole.index(name)]
    return place.ravel()


def table_reader(domain: mbi.Domain, cliques: list[tuple]):
    """Functions from log-weights to the cliques' shares, and to the junction tree's tables."""
    tree, _ = mbi.junction_tree.make_junction_tree(domain, cliques)
    nodes = list(tree)
    ends = np.cumsum([domain.size(node) for node in nodes])
    spans = {
        node: slice(end - domain.size(node), end) for node, end in zip(nodes, ends, strict=True)
    }
    blocks = []
    for clique in cliques:
        node = min((node for node in nodes if set(clique) <= set(node)), key=domain.size)
        cells = places(domain, node, clique), np.arange(spans[node].start, spans[node].stop)
        blocks.append(
            sparse.csr_array((np.ones(len(cells[0])), cells), (domain.size(clique), ends[-1]))
        )
    gather = sparse.vstack(blocks, format="csr")
    spread, links = gather.T.tocsr(), []
    tree.add_edges_from(
        (nodes[0], min(part)) for part in list(networkx.connected_components(tree))[1:]
    )
    for parent, child in networkx.bfs_edges(tree, nodes[0]):
        shared = tuple(name for name in parent if name in child)
        links.append((parent, child, places(domain, parent, shared), places(domain, child, shared)))

    def conditionals(weights: np.ndarray) -> tuple[np.ndarray, dict]:
        cells = spread @ weights
        tables = {node: cells[span] for node, span in spans.items()}
        for parent, child, in_parent, in_child in reversed(links):
            peak = np.full(in_child[-1] + 1, -np.inf)
            np.maximum.at(peak, in_child, tables[child])
            np.exp(np.maximum(tables[child] - peak[in_child], -200), out=tables[child])
            sums = np.bincount(in_child, tables[child])
            tables[child] /= sums[in_child]
            tables[parent] += (peak + np.log(sums))[in_parent]
        tables[nodes[0]][:] = special.softmax(tables[nodes[0]])
        return cells, tables

    def shares(weights: np.ndarray) -> np.ndarray:
        cells, tables = conditionals(weights)
        for parent, child, in_parent, in_child in links:
            tables[child] *= np.bincount(in_parent, tables[parent])[in_child]
        return gather @ cells

    return shares, conditionals


def refit(domain: mbi.Domain, measured: list, start: dict) -> tuple[dict, dict]:
    """mbi's mirror descent, in NumPy: JAX would spend over ten seconds a round on compiling."""
    cliques = list(dict.fromkeys(m.clique for m in measured))
    total = float(mbi.estimation.minimum_variance_unbiased_total(measured))
    trust, seen = [], []
    for clique in cliques:
        repeats = [m for m in measured if m.clique == clique]
        precisions = [m.stddev**-2 for m in repeats]
        trust.append(np.full(domain.size(clique), sum(precisions)))
        seen.append(np.average([m.noisy_measurement for m in repeats], axis=0, weights=precisions))
    trust, seen = np.concatenate(trust), np.concatenate(seen)
    shares, conditionals = table_reader(domain, cliques)
    weights = np.concatenate(
        [start.get(clique, np.zeros(domain.size(clique))) for clique in cliques]
    )
    gap, rate = shares(weights) * total - seen, 2 / (trust.max() * total)
    for _ in range(STEPS):
        slope = trust * gap
        new_gap = shares(weights - rate * slope) * total - seen
        if slope @ gap - trust @ new_gap**2 >= slope @ (gap - new_gap):
            weights, gap, rate = weights - rate * slope, new_gap, rate * 1.01
        else:
            rate /= 2
    pieces = np.split(weights, np.cumsum([domain.size(clique) for clique in cliques])[:-1])
    return dict(zip(cliques, pieces, strict=True)), conditionals(weights)[1]


def model_shares(domain: mbi.Domain, tree: dict, wanted: list[tuple]) -> dict[tuple, np.ndarray]:
    axis = {name: i for i, name in enumerate(domain)}
    operands = []
    for node, table in tree.items():
        operands += [table.reshape([domain[n] for n in node]), [axis[n] for n in node]]
    tables = {
        names: opt_einsum.contract(*operands, [axis[n] for n in names], optimize="greedy")
        for names in wanted
    }
    return {names: table.ravel() / table.sum() for names, table in tables.items()}


def aim(data: mbi.Dataset, workload: list[tuple], rho: float) -> mbi.Dataset:
    rng, domain, codes = np.random.default_rng(), data.domain, data.to_dict()
    uses = {name: sum(name in query for query in workload) for name in domain}
    parts = {
        p
        for query in workload
        for k in range(len(query))
        for p in itertools.combinations(query, k + 1)
    }
    weights = {names: sum(uses[name] for name in names) for names in parts}
    truth = {}
    for names in parts:
        cells = np.ravel_multi_index(
            [np.asarray(codes[n]) for n in names], [domain[n] for n in names]
        )
        truth[names] = np.bincount(cells, minlength=domain.size(names))

    def measure(names: tuple, sigma: float) -> mbi.LinearMeasurement:
        return mbi.LinearMeasurement(rng.normal(truth[names], sigma), names, stddev=sigma)

    each = rho / (16 * len(domain))
    measured = [measure((name,), (2 * MEASURE_SHARE * each) ** -0.5) for name in domain]
    left = rho - len(domain) * MEASURE_SHARE * each
    model, tree = refit(domain, measured, {})
    while left > 0:
        each = left if left < 2 * each else each
        left -= each
        sigma = (2 * MEASURE_SHARE * each) ** -0.5
        noise = {names: math.sqrt(2 / math.pi) * sigma * domain.size(names) for names in parts}
        room = MODEL_MB * (1 - left / rho)
        offered = [
            names
            for names in parts
            if any(set(names) <= set(clique) for clique in model)
            or mbi.junction_tree.hypothetical_model_size(domain, [*model, names]) <= room
        ]
        total = float(mbi.estimation.minimum_variance_unbiased_total(measured))
        before = model_shares(domain, tree, offered)
        gains = np.array(
            [weights[n] * (np.abs(truth[n] - total * before[n]).sum() - noise[n]) for n in offered]
        )
        sharpness = math.sqrt(8 * (1 - MEASURE_SHARE) * each) / (
            2 * max(weights[n] for n in offered)
        )
        chosen = offered[rng.choice(len(offered), p=special.softmax(sharpness * gains))]
        measured.append(measure(chosen, sigma))
        model, tree = refit(domain, measured, model)
        print(
            f"{1 - left / rho:.2f} spent, {time.process_time():.0f} s, σ={sigma:.0f}",
            chosen,
            flush=True,
        )
        if (
            total * np.abs(model_shares(domain, tree, [chosen])[chosen] - before[chosen]).sum()
            <= noise[chosen]
        ):
            each *= 4
    factors = {
        c: mbi.Factor(domain.project(c), w.reshape([domain[n] for n in c]))
        for c, w in model.items()
    }
    start = mbi.CliqueVector(domain, list(factors), factors)
    return (
        mbi.estimation.MirrorDescent()
        .estimate(domain, measured, iters=STEPS, warm_start=start)
        .synthetic_data()
    )


def workload(spec: dict, domain: mbi.Domain, kind: str) -> list[tuple]:
    """`pairs`: every two columns. `label`: every two columns with the label."""
    if kind == "label":
        return [names for names in itertools.combinations(domain, 3) if spec["label"] in names]
    return [names for names in itertools.combinations(domain, 2) if domain.size(names) <= MAX_CELLS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("epsilon", type=float)
    parser.add_argument("out", type=Path)
    parser.add_argument("--bins", type=int, default=20)
    parser.add_argument("--workload", choices=["pairs", "label"], default="pairs")
    args = parser.parse_args()
    spec, rows = read_case(args.case)
    data, meanings = encode(spec, rows, args.case, args.bins)
    released = aim(data, workload(spec, data.domain, args.workload), zcdp_budget(args.epsilon))
    decode(released, meanings).to_csv(args.out, index=False)
    print(f"{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    main()
