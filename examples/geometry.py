"""The RSS contours touch a circle anywhere, but a diamond often at its corner."""

import warnings

import matplotlib.pyplot as plt
import numpy as np
from saving import save

import bayesridge as br

# The penalty is far too strong on purpose, so that the picture is clear.
warnings.filterwarnings("ignore", "The data reject the prior")

rng = np.random.default_rng(7)
X = rng.normal(size=(30, 2)) + 0.6 * rng.normal(size=(30, 1))
y = X @ [2, 0.3] + rng.normal(0, 2, 30)

_, axes = plt.subplots(1, 2, figsize=(11, 6.2), layout="constrained")
for ax, penalty, lam in zip(axes, ("ridge", "lasso"), (30, 35), strict=True):
    result = br.compare(X, y, lam=lam, sigma=3, penalty=penalty)
    print(penalty, result.estimate.round(3).to_dict())
    result.plot_geometry("x0", "x1", ax=ax).set_title(penalty, pad=54)
save(axes[0], "geometry")
save(br.plot_shrinkage(), "shrinkage")
