"""Two nearly identical columns: OLS cannot tell them apart, and ridge shares the effect."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from saving import save

import bayesridge as br

rng = np.random.default_rng(11)
x1 = rng.normal(size=20)
X = pd.DataFrame({"x1": x1, "x2": x1 + rng.normal(0, 0.01, 20)})
samples = [3 + X["x1"] + X["x2"] + rng.normal(size=20) for _ in range(200)]

result = br.compare(X, samples[0], lam=2, standardize=True)
print(result)
print("\nThe data do determine the sum, which is truly 2:")
print(result.contrast({"x1": 1, "x2": 1}).filter(regex="^estimate|_low|_high").T.round(2))

estimates = {
    "OLS": pd.DataFrame([br.ols(X, y).estimate for y in samples]),
    "ridge, λ = 2": pd.DataFrame([br.ridge(X, y, 2, standardize=True).estimate for y in samples]),
}
_, axes = plt.subplots(1, 2, figsize=(9, 4.4), layout="constrained")
for ax, (name, slopes) in zip(axes, estimates.items(), strict=True):
    print(f"{name}: over 200 samples the slope of x1 has an sd of {slopes['x1'].std():.2f}")
    ax.plot(slopes["x1"], slopes["x2"], ".", color="#E69F00", alpha=0.6, label="one sample")
    ax.plot(1, 1, "k+", markersize=14, label="truth")
    ax.set(title=name, xlabel="slope of x1", ylabel="slope of x2")
axes[0].legend()
save(axes[0], "collinearity")
