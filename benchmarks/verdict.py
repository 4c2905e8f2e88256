"""Whether what a release's verdict claims holds in the source: python -m benchmarks.verdict

For each size that a verdict names, it asks about groups of the released rows that have from that
size to twice it, which are the smallest that the claim covers. One or two conditions pick a group.
"""

import argparse
import re

import numpy as np
import pandas as pd

import diffgen
from benchmarks.common import case, print_table
from benchmarks.reading import read_rows, read_spec, typed
from benchmarks.scorers.questions import condition, group

# A case, how many of its rows to take, and ε.
TRIALS = ("hmda:300:1", "hmda::1", "hmda::5", "nursery::1", "acs::1", "nist::1", "bank::5")
QUESTIONS, TRIES = 200, 4000


def errors(both, is_real, kind, least, most):
    """Those of counts, which are relative, or of shares, in released groups of these sizes."""
    rng, found = np.random.default_rng(0), []
    for _ in range(TRIES):
        name = rng.choice(both.columns)
        inside = np.ones(len(both), dtype=bool)
        if least < (~is_real).sum():
            inside = group(both, both.columns.difference([name]), 2, rng)[1]
        real, released = inside & is_real, inside & ~is_real
        if not least <= released.sum() <= most:
            continue
        if kind == "counts":
            found.append(abs(real.sum() / released.sum() - 1))
        elif 0.1 < (passed := condition(both, name, rng)[1])[is_real].mean() < 0.9:
            found.append(abs(passed[real].mean() - passed[released].mean()) if real.any() else 1)
        if len(found) == QUESTIONS:
            break
    return np.array(found)


def claims(verdict, rows):
    """Each one's kind, its tolerance, and the least and most rows of the groups to ask about."""
    pattern = r"(counts|shares) \(typically to ±(\d+).*?\) in groups of ([\d,]+)"
    for kind, tolerance, size in (found := re.findall(pattern, verdict)):
        least = int(size.replace(",", ""))
        yield kind, int(tolerance) / 100, least, 2 * least
    if not found and (points := re.search(r"±(\d+) point", verdict)):
        yield "shares", int(points[1]) / 100, rows, rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="*", default=TRIALS, metavar="CASE:ROWS:EPSILON")
    lines = []
    for trial in parser.parse_args().trials:
        name, count, epsilon = trial.split(":")
        keys, real = read_spec(case(name)), read_rows(case(name) / "train.csv.gz")
        real = real.sample(int(count or len(real)), random_state=0)
        spec = diffgen.Spec.from_dict(keys, case(name)).with_epsilon(epsilon)
        release = diffgen.anonymize(real, spec)
        print(f"{trial}: {release.verdict}")
        parts = [typed(rows, keys["columns"]) for rows in (real, release.rows())]
        both = pd.concat(parts, ignore_index=True)
        is_real = np.arange(len(both)) < len(real)
        for kind, tolerance, least, most in claims(release.verdict, release.row_count):
            if len(found := errors(both, is_real, kind, least, most)):
                claim = f"{kind} to {tolerance:.0%} from {least:,} rows"
                held, usual = (found <= tolerance).mean(), np.median(found)
                lines.append([name, len(real), epsilon, claim, f"{held:.0%}", f"{usual:.1%}"])
    print_table(["Case", "Rows", "ε", "Claim", "Held", "Median error"], lines)


if __name__ == "__main__":
    main()
