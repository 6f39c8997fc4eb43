"""Four priors on one simulated data set: 60 rows, 100 correlated columns, three real effects."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from saving import save
from sklearn.datasets import load_diabetes

import bayesridge as br

rng = np.random.default_rng(1)
X = rng.normal(size=(60, 100)) + 0.5 * rng.normal(size=(60, 1))
truth = np.r_[2, -1.5, 1, np.zeros(97)]
y = pd.Series(X @ truth + rng.normal(size=60), name="growth")

analyses = {
    "Gaussian": {},
    "elastic net": {"penalty": "elastic_net"},
    "Laplace": {"penalty": "lasso"},
    "horseshoe": {"penalty": "lasso", "prior": "horseshoe"},
}
shown = [f"x{j}" for j in range(8)]
_, axes = plt.subplots(2, 2, figsize=(11, 7), sharex=True, sharey=True, layout="constrained")
for ax, (name, options) in zip(axes.flat, analyses.items(), strict=True):
    result = br.compare(X, y, confidence=None, **options)
    result.plot_intervals(shown, ax=ax).set_title(f"{name} prior", pad=22)
    ax.plot(truth[:8], range(8), "k*", label="truth")
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, fontsize="small")
    error = np.linalg.norm(result.summary()["mean"].iloc[1:] - truth)
    print(f"{name}: the posterior mean lies {error:.2f} from the truth")
save(axes[0, 0], "priors")

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
study = br.compare(X, y, tau=10, standardize=True).sensitivity()
print(study)
save(study.plot()[0], "sensitivity")
