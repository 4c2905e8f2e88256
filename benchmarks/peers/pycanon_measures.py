"""Print pycanon's measures of a CSV file as JSON. Runs in pycanon's own environment."""

import json
import sys

import pandas as pd
from pycanon import anonymity

if __name__ == "__main__":
    file, sensitive, *quasi = sys.argv[1:]
    table = pd.read_csv(file)
    alpha, k = anonymity.alpha_k_anonymity(table, quasi, [sensitive])
    measures = {
        "k": k,
        "l": anonymity.l_diversity(table, quasi, [sensitive]),
        "entropy_l": anonymity.entropy_l_diversity(table, quasi, [sensitive]),
        "alpha": alpha,
        "t": anonymity.t_closeness(table, quasi, [sensitive]),
    }
    print(json.dumps({name: float(value) for name, value in measures.items()}))
