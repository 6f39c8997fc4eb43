"""More columns than rows: debiased intervals, and a τ learned from the data.

Usage: python examples/wide.py [PATH], where PATH is a CSV file with the response in the column y,
such as the riboflavin data of the R package hdi. Without it the data are simulated.
"""

import sys

import numpy as np
import pandas as pd
from saving import save

import bayesridge as br

if len(sys.argv) > 1:
    frame = pd.read_csv(sys.argv[1])
    if "y" not in frame:
        sys.exit(f"{sys.argv[1]} has no column y. Its first column is {frame.columns[0][:60]!r}.")
    X, y = frame.drop(columns="y"), frame["y"]
else:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 300)) + 0.5 * rng.normal(size=(80, 1))
    y = pd.Series(X[:, :3] @ [1.5, -1, 0.8] + rng.normal(size=80), name="growth")

# Cross-validation chooses the estimate's λ, and the posterior learns τ.
sparse = br.compare(X, y, penalty="lasso")
print(sparse, end="\n\n")
save(sparse.plot_intervals(sparse.summary()["p_value"].iloc[1:].nsmallest(10).index), "wide")
save(sparse.path.plot_criteria()[0], "wide_criteria")
