"""The scikit-learn regressor."""

from typing import Any

from sklearn.base import RegressorMixin
from sklearn.utils.validation import column_or_1d

from bayesridge.api.base_estimator import Estimator
from bayesridge.comparison.families import read_family
from bayesridge.comparison.prediction import predictive_sd
from bayesridge.ground.arrays import Array
from bayesridge.ground.parallel import computing


class BayesRidgeRegressor(RegressorMixin, Estimator):
    """Penalized regression with uncertainty, as a scikit-learn estimator.

    The parameters are :func:`bayesridge.compare`'s, except that λ is 1 when neither ``lam`` nor
    ``tau`` is given, and ``random_state`` is the seed. As there, unless one of them is a number the
    columns are standardized and the posterior learns τ. ``sample_weight`` holds frequencies.
    ``unseen`` is that of ``Comparison.predict``. ``family`` may be Gaussian or one of counts.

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

    def __init__(
        self,
        *,
        penalty: str = "ridge",
        lam: float | str | None = None,
        tau: float | str | None = None,
        sigma: float | None = None,
        standardize: bool | None = None,
        fit_intercept: bool = True,
        unpenalized: Any = None,
        penalty_factor: Any = None,
        prior_mean: Any = None,
        cv: Any = None,
        level: float = 0.95,
        confidence: str | None = "auto",
        draws: int | None = None,
        chains: int = 4,
        random_state: int | None = 0,
        l1_ratio: float | None = None,
        errors: str | None = None,
        column_groups: Any = None,
        prior: str | None = None,
        expected_nonzero: float | None = None,
        unseen: str = "raise",
        family: str = "gaussian",
        dispersion: float | None = None,
        pooled: str | list[str] | None = None,
    ) -> None:
        self.penalty = penalty
        self.lam = lam
        self.tau = tau
        self.sigma = sigma
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.unpenalized = unpenalized
        self.penalty_factor = penalty_factor
        self.prior_mean = prior_mean
        self.cv = cv
        self.level = level
        self.confidence = confidence
        self.draws = draws
        self.chains = chains
        self.random_state = random_state
        self.l1_ratio = l1_ratio
        self.errors = errors
        self.column_groups = column_groups
        self.prior = prior
        self.expected_nonzero = expected_nonzero
        self.unseen = unseen
        self.pooled = pooled
        self.family = family
        self.dispersion = dispersion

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
        if read_family(self.family).reads == "labels":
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
