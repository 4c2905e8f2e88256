"""Rules, totals and verdicts against the real rows: python -m benchmarks.trust [--nist FOLDER]

With a FOLDER of NIST's files, the census releases get NIST's own score. Results are kept
in benchmarks/work, so delete those that a change outdates.
"""

import argparse
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import yaml

from benchmarks.common import SPECS, case, print_table, remembered
from benchmarks.reading import as_numbers, read_rows, read_spec
from benchmarks.scorers.fidelity import Tables, as_codes
from benchmarks.sql import nist_scores
from diffgen import Spec, anonymize
from diffgen.privacy.frame import FrameCounter
from diffgen.schema.axes import count_codes

NEAR = 0.1
RUNS = {"0.1": 3, "1": 4, "10": 2}
VERDICTS = (
    ("adult", "0.1"),
    ("adult", "1"),
    ("bank", "1"),
    ("acs", "1"),
    ("nist", "1"),
    ("nist", "10"),
)
INCOME = [{"of": "PINCP", "by": ["SEX"]}]


def census_rules():
    return yaml.safe_load((SPECS / "nist-rules.yaml").read_text("utf-8"))["rules"]


def releases(name, epsilon, **keys):
    """Each run's release and rows, and the real rows."""
    real = read_rows(case(name) / "train.csv.gz")
    spec = Spec.from_dict(
        read_spec(case(name)) | {"label": None, "epsilon": epsilon} | keys, case(name)
    )
    for _ in range(RUNS[epsilon]):
        release = anonymize(real, spec)
        yield release, release.rows(), real


def distances(name, release, rows, real):
    """Each pair's verdict and distance. A coarse pair is judged in its own groups, and the others
    in the scorer's: every value of a category, and ten bins of the real numbers.
    """
    keys, domain = read_spec(case(name)), release.spec.domain
    numeric = [column for column in real if "min" in keys["columns"][column]]
    truth, ours = (as_numbers(frame, keys, case(name)) for frame in (real, rows))
    tables = Tables(as_codes(truth, truth, numeric), as_codes(ours, truth, numeric))
    found = {(a, b): [v, tables.distance((a, b))] for a, b, v in release.links.iloc[:, :3].values}
    codes = [FrameCounter.of(frame, release.spec.schema).codes for frame in (real, rows)]
    for link in (link for link in release.link_verdicts if link.verdict == "coarse"):
        true, shown = (count_codes(own, link.axes) / len(own) for own in codes)
        found[tuple(domain.names[i] for i in link.pair)][1] = np.abs(true - shown).sum() / 2
    return list(found.values())


def verdict_line(name, epsilon):
    def measure():
        return [pair for run in releases(name, epsilon) for pair in distances(name, *run)]

    pairs = pd.DataFrame(
        remembered(f"trust-links-{name}-{epsilon}", measure), columns=["verdict", "far"]
    )
    line = [name, epsilon]
    for verdict in ("kept", "coarse", "unknown"):
        own = pairs.far[pairs.verdict == verdict]
        line += [f"{len(own) / len(pairs):.0%}", f"{(own <= NEAR).mean():.1%}" if len(own) else ""]
    return line


def census_figures(release, rows, real):
    real = real.assign(AGEP=real.AGEP.astype(int), PINCP=pd.to_numeric(real.PINCP, errors="coerce"))
    true = real.groupby("SEX").PINCP.sum().to_numpy()
    # Categories that are numbers compare as numbers in a rule, and DuckDB casts quoted constants.
    numbers = rows.drop(columns="PUMA").astype(float)
    broken = " OR ".join(f"({rule}) IS FALSE" for rule in census_rules())
    table = release.totals.get(("PINCP", "SEX"))
    return {
        "broken": duckdb.from_df(numbers).aggregate(f"avg(({broken})::INT)").fetchall()[0][0],
        "children": abs((rows.AGEP < 15).mean() - (real.AGEP < 15).mean()),
        "rows": abs(rows.groupby("SEX").PINCP.sum().to_numpy() / true - 1).tolist(),
        "table": [] if table is None else abs(table["_noisy_sum"].to_numpy() / true - 1).tolist(),
    }


def census_line(epsilon, title, keys, nist):
    def measure():
        runs = list(releases("nist", epsilon, **keys))
        scores = nist_scores([rows for _, rows, _ in runs], nist) if nist else [None] * len(runs)
        return [census_figures(*run) | {"nist": n} for run, n in zip(runs, scores, strict=True)]

    runs = pd.DataFrame(remembered(f"trust-census-{epsilon}-{title}", measure))
    rows, table = (runs[key].sum() for key in ("rows", "table"))
    return [
        epsilon,
        title,
        f"{runs.broken.mean():.1%}",
        f"{100 * runs.children.mean():.2f} / {100 * runs.children.max():.2f}",
        f"{np.median(rows):.1%}",
        f"{np.median(table):.1%}" if table else "",
        f"{runs.nist.mean():.0f} ± {runs.nist.sem():.0f}" if runs.nist.notna().all() else "",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nist", type=Path, metavar="FOLDER")
    nist, rules = parser.parse_args().nist, {"rules": census_rules()}
    specs = [
        ("1", "Neither", {}),
        ("1", "Rules", rules),
        ("1", "Rules, total", rules | {"totals": INCOME}),
    ]
    specs += [("10", "Neither", {}), ("10", "Rules", rules)]
    header = [
        "ε",
        "Spec",
        "Rows that break a rule",
        "Children",
        "Income, rows",
        "Income, table",
        "NIST",
    ]
    print_table(header, [census_line(*spec, nist) for spec in specs])
    print()
    header = ["Case", "ε", "kept", "near", "coarse", "near", "unknown", "near"]
    print_table(header, [verdict_line(*asked) for asked in VERDICTS])


if __name__ == "__main__":
    main()
