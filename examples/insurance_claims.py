"""Car insurance claims, with exposure (Baxter, Coutts and Ross 1980; the R package MASS).

Usage: python examples/insurance_claims.py [PATH], a CSV file with the columns of MASS's Insurance.
Without it the data are simulated.
"""

import matplotlib.pyplot as plt
import pandas as pd
from reading import read
from saving import save
from simulated import insurance

import bayesridge as br

cells = read(insurance, "District", "Group", "Age", "Holders", "Claims")

# A factor's first level is its reference.
cells["Group"] = pd.Categorical(cells["Group"], ["<1l", "1-1.5l", "1.5-2l", ">2l"])
cells["Age"] = pd.Categorical(cells["Age"], ["<25", "25-29", "30-35", ">35"])
formula = "Claims ~ C(District) + Group + Age"
result = br.compare(formula, cells, family="poisson", exposure="Holders")
print(result, result.test("Age"), sep="\n\n")

_, (left, right) = plt.subplots(1, 2, figsize=(12, 5), width_ratios=[3, 2], layout="constrained")
result.plot_intervals(exponentiate=True, ax=left)
new = result.predict(cells)
right.vlines(new["mean"], new["predictive_low"], new["predictive_high"], label="95% predictive")
right.plot(new["mean"], cells["Claims"], "k.", label="observed")
right.set(
    xlabel="expected claims", ylabel="claims", xscale="log", yscale="symlog", ylim=(-0.1, None)
)
right.legend(frameon=False)
save(right, "insurance_claims")
