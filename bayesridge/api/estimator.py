"""The scikit-learn estimator."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from bayesridge.api.options import DataOptions, prepared
from bayesridge.api.result import Comparison, make_comparison
from bayesridge.api.single import make_fit
from bayesridge.comparison import findings
from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.pairs import read_pair
from bayesridge.comparison.request import make_request
from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import warn
from bayesridge.ground.parallel import computing
from bayesridge.linear.targets import predictions


class BayesRidgeRegressor(RegressorMixin, BaseEstimator):
    """Penalized regression with uncertainty, as a scikit-learn estimator.

    The parameters are :func:`bayesridge.compare`'s, except that λ is 1 when neither ``lam`` nor
    ``tau`` is given, and ``random_state`` is the seed. ``sample_weight`` holds precisions.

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
        standardize: bool = False,
        fit_intercept: bool = True,
        unpenalized: Any = None,
        penalty_factor: Any = None,
        prior_mean: Any = None,
        cv: Any = None,
        level: float = 0.95,
        confidence: str | None = "auto",
        draws: int = 1000,
        chains: int = 4,
        random_state: int | None = 0,
        l1_ratio: float | None = None,
        errors: str | None = None,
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

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, clusters: Any = None
    ) -> "BayesRidgeRegressor":
        """Fit the penalized estimate. ``groups`` keeps rows together when ``lam="cv"``.

        So does ``clusters``. It and ``errors`` also set the intervals of :meth:`comparison`.
        """
        seed, folded = self.random_state, self.lam in ("cv", "cv_1se") or self.tau == "infer"
        if not folded and (self.cv is not None or groups is not None):
            warn('cv and groups have no effect unless lam is "cv" or "cv_1se".')
        groups = groups if folded else None
        request = make_request(
            read_pair(self.penalty, l1_ratio=self.l1_ratio),
            tau=self.tau,
            lam=1.0 if self.lam is None and self.tau is None else self.lam,
            sigma=self.sigma,
            level=self.level,
            sampler="auto",
            draws=self.draws,
            chains=self.chains,
            random_seed=seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed,
            confidence=self.confidence,
            cv=self.cv if folded else None,
            grouped=groups is not None,
            errors=self.errors,
            clustered=clusters is not None,
        )
        X = self._validated(X, reset=True)
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        if isinstance(X, pd.DataFrame) and isinstance(y, pd.Series) and not X.index.equals(y.index):
            warn("X and y have different pandas indexes. Their rows are paired by position.")
        options: DataOptions = {
            "standardize": self.standardize,
            "fit_intercept": self.fit_intercept,
            "weights": np.full(X.shape[0], sample_weight)
            if np.isscalar(sample_weight)
            else sample_weight,
            "unpenalized": self.unpenalized,
            "penalty_factor": self.penalty_factor,
            "prior_mean": self.prior_mean,
        }
        with computing():
            y = column_or_1d(y, warn=True)
            data = prepared(X, y, request.pair.penalty, options, groups, clusters)
            # A search over λ needs only estimates, so the posterior waits until it is needed.
            self._analysis = analysis = Analysis(data, request, progressbar=True)
            warn(*findings.estimate_cautions(analysis))
            if not request.from_lam:
                warn(*findings.alarms(analysis))
            self._fit = make_fit(data, analysis.penalty, analysis.solution)
        self.coef_ = self._fit.estimate.to_numpy(copy=True)
        self.intercept_, self.lam_ = self._fit.intercept, analysis.solution.lam
        return self

    def predict(self, X: Any, return_std: bool = False) -> Array | tuple[Array, Array]:
        """The estimate's prediction; with ``return_std``, the posterior predictive sd too.

        That sd is a new response's, of weight 1, so it includes the noise.
        """
        check_is_fitted(self)
        X = self._validated(X, reset=False)
        prediction = self._fit.predict(X).to_numpy(copy=True)
        if not return_std:
            return prediction
        with computing():
            data, posterior = self._analysis.data, self._analysis.posterior
            warn(*findings.alarms(self._analysis))
            sd = posterior.moments(predictions(data.design, data.new_rows(X)[0]))[1]
        return prediction, np.sqrt(sd**2 + posterior.noise_variance)

    def comparison(self) -> Comparison:
        """The full :func:`bayesridge.compare` on the training data."""
        check_is_fitted(self)
        with computing(True):
            return make_comparison(self._analysis)

    def _validated(self, X: Any, reset: bool) -> Any:
        """Tables keep their names and categories. Arrays get scikit-learn's checks and messages."""
        if hasattr(X, "columns"):
            validate_data(self, X, reset=reset, skip_check_array=True)
            return X
        return validate_data(
            self, X, reset=reset, accept_sparse="csr", ensure_min_samples=1 + reset
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
