"""Simulated hospital visits, which rise in cold and in heat, and more steeply for the old."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from saving import save

import bayesridge as br

rng = np.random.default_rng(0)
days = pd.DataFrame({"heat": rng.normal(15, 8, 400), "age": rng.choice(["old", "young"], 400)})
strain = np.where(days["age"] == "old", 1, 0.2) * ((days["heat"] - 18) / 25) ** 2
days["visits"] = rng.poisson(np.exp(2 + 0.4 * (days["age"] == "old") + strain))

result = br.compare("visits ~ age + s(heat, by=age)", days, family="poisson")
print(result)
old = br.compare("visits ~ s(heat)", days[days["age"] == "old"], family="poisson")
_, (left, right) = plt.subplots(1, 2, figsize=(12, 4.5), layout="constrained", sharey=True)
old.plot_curve("heat", ax=left)
result.plot_curve("heat", by="age", ax=right)
save(right, "smooths")
