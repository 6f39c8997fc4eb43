"""A simulated trial: the drug lowers the hazard throughout, and surgery helps only later."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from saving import save

import bayesridge as br

rng, n = np.random.default_rng(0), 500
trial = pd.DataFrame({"age": rng.uniform(40, 80, n), "arm": rng.choice(["drug", "usual"], n)})
trial["surgery"] = rng.random(n) < 0.5
hazard = 0.03 * np.exp(0.04 * (trial["age"] - 60) + 0.6 * (trial["arm"] == "usual"))
death = rng.exponential(1 / hazard)
death = np.where(trial["surgery"] & (death > 12), 12 + 4 * (death - 12), death)
end = rng.uniform(24, 60, n)
trial = trial.assign(months=np.minimum(death, end), died=death < end)

result = br.compare("Surv(months, died) ~ age + arm + surgery", trial, family="cox")
print(result)
print(result.predict(trial.head(2), times=[12, 36]).round(2).to_string())
left, right = plt.figure(figsize=(13, 4.5), layout="constrained").subfigures(1, 2)
result.plot_survival(by="arm", ax=left)
save(result.plot_proportionality(["arm", "surgery"], ax=right)[0], "survival")
