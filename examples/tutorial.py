# %% [markdown]
# # From OLS to the three intervals
#
# Two columns that say nearly the same thing defeat least squares. This tutorial repairs the fit
# with a penalty, shows that the penalty is a prior, and ends with what each interval promises.
#
# Run it with `python examples/tutorial.py`, which saves its pictures in the folder `output`, or
# open `tutorial.ipynb`.

# %%
import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import bayesridge as br

if isinstance(sys.stdout, io.TextIOWrapper):
    sys.stdout.reconfigure(encoding="utf-8")  # the reports have Greek letters
output = Path("output")
output.mkdir(exist_ok=True)

# %% [markdown]
# ## 1. OLS on collinear data
#
# `x2` is `x1` plus a little noise. Both have a true slope of 1, `x3` has 0.5, and `x4` has none.

# %%
rng = np.random.default_rng(11)
X = pd.DataFrame(rng.normal(size=(40, 4)), columns=["x1", "x2", "x3", "x4"])
X["x2"] = X["x1"] + 0.02 * X["x2"]
truth = pd.Series({"x1": 1.0, "x2": 1.0, "x3": 0.5, "x4": 0.0})
samples = [3 + X @ truth + rng.normal(size=40) for _ in range(100)]
y = samples[0]

print(pd.DataFrame({"truth": truth, "OLS": br.ols(X, y).estimate}).round(2))

# %% [markdown]
# The slopes of `x1` and `x2` are far off, though their sum is near 2. The data say what the two
# columns do together, and next to nothing of how they share it.
#
# ## 2. Ridge
#
# Ridge minimizes ½RSS + (λ/2)‖β‖². Among fits that are about equally good, it prefers small slopes.
# That costs a little bias and saves much variance, as 100 samples of y show.

# %%
fits = {
    "OLS": pd.DataFrame([br.ols(X, sample).estimate for sample in samples]),
    "ridge": pd.DataFrame([br.ridge(X, sample, lam=4).estimate for sample in samples]),
}
print(pd.concat({name: fit.agg(["mean", "std"]) for name, fit in fits.items()}).round(2))

# %% [markdown]
# ## 3. The penalty is a prior
#
# Give each slope a Normal(0, τ²) prior, and let the noise have sd σ. Minus the log posterior is
# then RSS/2σ² + ‖β‖²/2τ², which is ridge's objective divided by σ², with λ = σ²/τ². So the
# posterior's mode is ridge's estimate. `compare` finds each on its own, and checks that they meet.

# %%
ridge = br.compare(X, y, tau=0.5, sigma=1)
print(f"λ = {ridge.lam:g}; the check passed: {ridge.check.passed}")
print(pd.concat([ridge.estimate, ridge.mode], axis=1).round(6))
ridge.plot_update("x1").figure.savefig(output / "tutorial_ridge.png")

# %% [markdown]
# The lines hold the other slopes at the estimate. Multiply the prior by the likelihood, and the
# product peaks at the estimate. The shaded *marginal* posterior lets `x2` move too, so it is wider.
# OLS also lets `x2` move, with no prior to hold it, and lands far from the likelihood's peak here.
#
# A prior is a claim about the data, so look at the data that it would produce.

# %%
ridge.plot_prior_predictive().figure.savefig(output / "tutorial_prior.png")

# %% [markdown]
# The observed y is more spread out than most of these data sets, though not all. The prior is on
# the tight side, and so it shrinks.
#
# ## 4. The lasso
#
# The lasso's penalty λ‖β‖₁ is the Laplace prior, with λ = σ²/τ. It has a corner at 0. Unless
# the likelihood climbs more steeply there than the prior falls, the posterior peaks at the corner.

# %%
lasso = br.compare(X, y, penalty="lasso", tau=0.5, sigma=1)
print(lasso.summary()[["estimate", "mode", "mean"]].round(3))
lasso.plot_update("x4").figure.savefig(output / "tutorial_lasso.png")

# %% [markdown]
# The mode of `x4` is exactly 0. So is that of `x2`, as the lasso gives the twins' whole effect to
# `x1`. Yet their posterior means are both near 1: only the mode is sparse.
#
# ## 5. The three intervals
#
# - The **credible** interval holds the slope with probability 95%, given the data and the prior.
# - The **sampling** interval shows how far the penalized estimate moves from sample to sample. It
#   ignores the bias of shrinkage.
# - The **confidence** interval covers the true slope in 95% of samples, whatever the prior.

# %%
print(ridge.report(detail="full"))  # print(ridge) is briefer, and has no sampling interval
ridge.plot_intervals().figure.savefig(output / "tutorial_intervals.png")

# %% [markdown]
# We know the truth, so we can ask how often each interval covers it.

# %%
study = br.coverage(X, true_beta=truth, true_sigma=1, tau=0.5, sigma=1)
print(study.table[["true_beta", "credible", "sampling", "confidence"]].round(2))

# %% [markdown]
# The confidence interval covers at 95% whatever the truth, and it pays in width. The credible
# interval does so on average over slopes drawn from the prior. Here it does better, because the
# prior is right that the twins' slopes are alike. The sampling interval is the narrowest, and falls
# short for the twins, which it shrinks.
#
# With your own data, leave out `tau` and `sigma`: `br.compare(X, y)` standardizes the columns,
# chooses λ by cross-validation, and learns the prior's scale.
