"""Ridge with uncertainty on the diabetes data (Efron et al. 2004) that scikit-learn ships."""

from saving import save
from sklearn.datasets import load_diabetes

import bayesridge as br

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)

result = br.compare(X, y)
print(result)
assert result.check.passed

save(result.plot_intervals(standardized=True), "intervals")  # per sd, to share one axis
save(result.plot_posterior()[0], "posterior")
