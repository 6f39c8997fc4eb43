"""Both penalties on the diabetes data, each at the λ that cross-validation picks."""

import matplotlib.pyplot as plt
import pandas as pd
from saving import save
from sklearn.datasets import load_diabetes

import bayesridge as br

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)

tables = {}
_, axes = plt.subplots(1, 2, figsize=(11, 4.6), sharey=True, layout="constrained")
for ax, penalty in zip(axes, ("ridge", "lasso"), strict=True):
    result = br.compare(X, y, lam="cv", penalty=penalty)
    tables[penalty] = result.summary(standardized=True)[["estimate", "mean"]]
    result.path.plot_trace(ax=ax).set_title(penalty, pad=24)
print("Per sd of each column. Only the lasso's estimate has zeros:")
print(pd.concat(tables, axis=1).round(2))
save(axes[0], "ridge_against_lasso")
