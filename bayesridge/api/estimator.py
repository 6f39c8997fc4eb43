"""The scikit-learn regressor."""

from dataclasses import dataclass
from typing import Any

from sklearn.base import RegressorMixin
from sklearn.utils.validation import column_or_1d

from bayesridge.api.base_estimator import Estimator
from bayesridge.comparison.pairs import read_family
from bayesridge.comparison.prediction import predictive_sd
from bayesridge.ground.arrays import Array
from bayesridge.ground.parallel import computing


@dataclass(kw_only=True, eq=False, repr=False)
class BayesRidgeRegressor(RegressorMixin, Estimator):
    """Penalized regression with uncertainty, as a scikit-learn estimator.

    The parameters are :func:`bayesridge.compare`'s, except that λ is 1 when neither ``lam`` nor
    ``tau`` is given, and ``random_state`` is the seed. As there, unless one of them is a number the
    columns are standardized and the posterior learns τ. ``sample_weight`` holds frequencies.
    ``unseen`` is that of ``Comparison.predict``. ``family`` may be any but the binomial.

    Attributes
    ----------
    coef_ : numpy.ndarray
        The penalized slopes, one per column or level.
    intercept_ : float
    lam_ : float

    Examples
    --------
    >>> model = BayesRidgeRegressor(lam=5).fit([[0], [1], [2], [3]], [1, 3, 4, 8])
    >>> mean, sd = model.predict([[4]], return_std=True)
    >>> mean.round(2).tolist(), model.comparison().check.passed
    ([6.75], True)
    """

    sigma: float | None = None
    family: str = "gaussian"
    dispersion: float | None = None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        clusters: Any = None,
        offset: Any = None,
        exposure: Any = None,
    ) -> "BayesRidgeRegressor":
        """Fit the penalized estimate. ``groups`` keeps rows together when ``lam="cv"``.

        So does ``clusters``. It and ``errors`` also set the intervals of :meth:`comparison`.
        """
        if (kind := read_family(self.family).reads) in ("ordered", "survival"):
            raise ValueError(f"family={self.family!r} has no estimator. Use compare() or fit().")
        if kind in ("labels", "classes"):
            raise ValueError(f"For family={self.family!r}, use BayesRidgeClassifier.")
        X = self._validated(X, reset=True)
        self._require_y(X, y)
        y = column_or_1d(y, warn=True)
        by_row = {"clusters": clusters, "offset": offset, "exposure": exposure}
        self._analyse(X, y, sample_weight, groups, **by_row)
        self.coef_, self.intercept_ = self._fit.estimate.to_numpy(copy=True), self._fit.intercept
        return self

    def predict(
        self, X: Any, return_std: bool = False, offset: Any = None, exposure: Any = None
    ) -> Array | tuple[Array, Array]:
        """The estimate's prediction; with ``return_std``, the posterior predictive sd too.

        That sd is a new response's, of weight 1, so it includes the noise.
        """
        X = self._validated(X, reset=False)
        fitted = self._fit.predict(X, offset, unseen=self.unseen, exposure=exposure)
        prediction = fitted.to_numpy(copy=True)
        if not return_std:
            return prediction
        with computing():
            return prediction, predictive_sd(self._forecast(X, offset, exposure))
