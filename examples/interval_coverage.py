"""What each interval promises: coverage for one fixed β, and on average over the prior."""

import matplotlib.pyplot as plt
from saving import save
from sklearn.datasets import load_diabetes

import bayesridge as br

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
truths = {"β fixed at the OLS estimate": br.ols(X, y).estimate, "β drawn from the prior": "prior"}

_, axes = plt.subplots(1, 2, figsize=(12, 4.8), layout="constrained")
for ax, (title, beta) in zip(axes, truths.items(), strict=True):
    study = br.coverage(X, true_beta=beta, true_sigma=54, sigma=54, tau=10, standardize=True)
    print(study, end="\n\n")
    study.plot(ax=ax).set_title(title, pad=24)
save(axes[0], "coverage")
