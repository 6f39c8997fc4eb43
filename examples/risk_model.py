"""From a table with gaps to a validated risk model, its risk differences and its methods."""

import numpy as np
from saving import save
from sklearn.datasets import load_diabetes

import bayesridge as br

patients = load_diabetes(as_frame=True, scaled=False).frame
patients["worsening"] = patients["target"] > 140
patients["sex"] = patients["sex"].map({1: "A", 2: "B"})

# These data are complete, so we make the gaps: more of them among those who got worse.
rng = np.random.default_rng(0)
for name in ("bmi", "sex"):
    is_lost = rng.random(len(patients)) < 0.05 + 0.1 * patients["worsening"]
    patients[name] = patients[name].mask(is_lost)

formula = "worsening ~ sex + bmi + bp + s5"
result = br.compare(formula, patients, family="binomial", missing="impute")
validation = result.validate()
differences = result.marginal_effects({"sex": None, "bmi": (25, 30), "bp": (90, 100)})
print(result, validation, differences, result.methods(), sep="\n\n")
save(validation.plot()[0], "risk_model")
