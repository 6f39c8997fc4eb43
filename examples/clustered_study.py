"""A simulated trial that assigns whole schools to a programme, which has no effect."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from saving import save

import bayesridge as br

rng = np.random.default_rng(4)
school = np.repeat(np.arange(24), rng.integers(10, 50, 24))
pupils = pd.DataFrame({"school": school, "programme": school % 2})
pupils["pretest"], pupils["attendance"] = rng.normal(size=(2, len(pupils)))
noise = 0.6 * rng.normal(size=24)[school] + 0.8 * rng.normal(size=len(pupils))
pupils["score"] = 0.5 * pupils["pretest"] + 0.2 * pupils["attendance"] + noise

formula, columns = (
    "score ~ programme + pretest + attendance",
    ["programme", "pretest", "attendance"],
)
truth = {"true_beta": [0, 0.5, 0.2], "true_sigma": 1, "true_icc": 0.36, "true_clusters": school}
analyses = {"Pupils taken as independent": None, 'clusters="school"': school}

_, axes = plt.subplots(2, 2, figsize=(12, 6), sharex="row", layout="constrained")
for (above, below), (title, clusters) in zip(axes.T, analyses.items(), strict=True):
    result = br.compare(formula, pupils, tau=1, clusters=clusters)
    result.plot_intervals(ax=above).set_title(title, pad=24)
    study = br.coverage(pupils[columns], tau=1, clusters=clusters, repeats=300, **truth)
    study.plot(ax=below)
    print(result, study, sep="\n\n", end="\n\n")
save(axes[0, 0], "clustered_study")
