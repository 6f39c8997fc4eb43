"""Ridge with uncertainty on the diabetes data (Efron et al. 2004) that scikit-learn ships."""

from saving import save
from sklearn.datasets import load_diabetes

import bayesridge as br

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)

# The prior: one sd of a predictor moves y by about ±10.
result = br.compare(X, y, tau=10, standardize=True)
print(result)
assert result.check.passed

save(result.plot_intervals(), "intervals")
save(result.plot_posterior()[0], "posterior")
