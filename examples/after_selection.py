"""On pure noise, naive intervals for the columns that the lasso kept rarely cover 0."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from saving import save

import bayesridge as br

rng = np.random.default_rng(0)
X = rng.normal(size=(50, 40))
options = {"penalty": "lasso", "lam": 13, "sigma": 1, "standardize": True, "confidence": None}
table = pd.concat(
    br.compare(X, rng.normal(size=50), **options).selective_intervals() for _ in range(80)
)

_, axes = plt.subplots(2, figsize=(9, 5), sharex=True, sharey=True, layout="constrained")
for ax, kind in zip(axes, ("naive", "selective"), strict=True):
    low, high = table[f"{kind}_low"].to_numpy(), table[f"{kind}_high"].to_numpy()
    covers = (low < 0) & (high > 0)
    title = f"{kind} 95% intervals: {covers.mean():.0%} of {len(table)} cover the true 0"
    print(title)
    ax.vlines(range(len(table)), low.clip(-9), high.clip(max=9), np.where(covers, "0.6", "#D55E00"))
    ax.axhline(0, color="black", linewidth=0.8)
    ax.set(title=title, ylim=(-1.2, 1.2), ylabel="coefficient")
axes[1].set_xlabel("selected columns of 80 samples; orange intervals miss")
save(axes[0], "after_selection")
