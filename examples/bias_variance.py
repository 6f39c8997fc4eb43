"""A little bias buys a lot of variance: some λ always beats OLS."""

import matplotlib.pyplot as plt
import numpy as np
from saving import save

import bayesridge as br

rng = np.random.default_rng(0)
X = rng.normal(size=(40, 12)) + rng.normal(size=(40, 1))
truth = {"true_beta": np.r_[1.5, -1, 0.8, np.zeros(9)], "true_sigma": 2}

_, axes = plt.subplots(1, 2, figsize=(11, 4.4), sharey=True, layout="constrained")
for ax, penalty in zip(axes, ("ridge", "lasso"), strict=True):
    table = br.risk(X, lams=np.geomspace(0.1, 1000, 60), penalty=penalty, **truth)
    best = table.loc[table["mse"].idxmin()]
    print(f"{penalty}: MSE {best['mse']:.2f} at λ = {best.name:.3g}; OLS has {best['ols_mse']:.2f}")
    br.plot_risk(table, ax=ax).set_title(penalty, pad=24)
save(axes[0], "bias_variance")
