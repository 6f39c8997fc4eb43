"""Car insurance claims, with exposure (Baxter, Coutts and Ross 1980; the R package MASS).

Usage: python examples/insurance_claims.py PATH, a CSV file with the columns of MASS's Insurance.
"""

import matplotlib.pyplot as plt
from reading import read
from saving import save

import bayesridge as br

cells = read("District", "Group", "Age", "Holders", "Claims")

# Each level is compared with a reference, so that a rate ratio means what it usually does.
formula = "Claims ~ C(District, Treatment) + C(Group, Treatment('<1l')) + C(Age, Treatment('<25'))"
result = br.compare(formula, cells, tau=0.5, family="poisson", exposure="Holders")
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
