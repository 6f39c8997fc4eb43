"""What the scikit-learn regressor and classifier share."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from bayesridge.api.options import penalized_data
from bayesridge.api.result import Comparison, make_comparison
from bayesridge.api.single import make_fit
from bayesridge.comparison import findings
from bayesridge.comparison.forecast import Forecast, forecast
from bayesridge.comparison.options import Options
from bayesridge.comparison.pipeline import Pipeline
from bayesridge.comparison.request import suited
from bayesridge.ground.arguments import option
from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import warn
from bayesridge.ground.parallel import computing
from bayesridge.inputs.weights import SAMPLE_WEIGHT


@dataclass(kw_only=True, eq=False, repr=False)
class Estimator(BaseEstimator):
    """Its parameters are ``compare``'s arguments of the same names."""

    penalty: str = "ridge"
    lam: float | str | None = None
    tau: float | str | None = None
    standardize: bool | None = None
    fit_intercept: bool = True
    unpenalized: Any = None
    penalty_factor: Any = None
    prior_mean: Any = None
    cv: Any = None
    level: float = 0.95
    confidence: str | None = "auto"
    draws: int | None = None
    chains: int = 4
    random_state: int | None = 0
    l1_ratio: float | None = None
    errors: str | None = None
    column_groups: Any = None
    prior: str | None = None
    expected_nonzero: float | None = None
    unseen: str = "raise"
    pooled: str | list[str] | None = None

    @property
    def _is_folded(self) -> bool:
        return self.lam in ("cv", "cv_1se") or (self.tau == "infer" and self.prior is None)

    def _require_y(self, X: Any, y: Any) -> None:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        if isinstance(X, pd.DataFrame) and isinstance(y, pd.Series) and not X.index.equals(y.index):
            warn("X and y have different pandas indexes. Their rows are paired by position.")

    def _analyse(self, X: Any, y: Any, weights: Any, groups: Any, **others: Any) -> None:
        """A search over λ needs only estimates, so the posterior waits until it is needed."""
        seed, folded = self.random_state, self._is_folded
        if not folded and (self.cv is not None or groups is not None):
            warn('cv and groups have no effect unless lam is "cv" or "cv_1se".')
        option("unseen", self.unseen, ("raise", "prior"))
        given = Options.among(self.get_params(deep=False), X=X, y=y, **others)
        is_default = self.lam is None and (self.tau is None or not given.pair.is_tied)
        options = replace(
            given,
            lam=1.0 if is_default else self.lam,
            # One that is told its λ is used as scikit-learn's are, so units draw no warning.
            standardize=given.standardizing(self.tau, self.lam).standardize or False,
            weights=np.full(X.shape[0], weights) if np.isscalar(weights) else weights,
            weight_kind=SAMPLE_WEIGHT,
            cv=self.cv if folded else None,
            groups=groups if folded else None,
            random_seed=seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed,
        )
        request = options.request
        if is_default:  # λ = 1 is scikit-learn's, and says nothing of what the caller believes
            request = replace(request, learns_tau=self.tau in (None, "infer"))
        with computing():
            data, request = suited(penalized_data(options), request)
            self._analysis = analysis = self._with_data(Pipeline(data, request, progressbar=True))
            warn(*findings.estimate_cautions(analysis))
            if not request.from_lam and (request.infer or not request.sigma):
                warn(*findings.posterior_alarms(analysis))
            self._fit = make_fit(data, analysis.penalty, analysis.fitted)
        self.lam_ = analysis.solution.lam

    @property
    def feature_importances_(self) -> Array:
        """The size of each column's slope. A factor has one entry, the norm of its levels'."""
        check_is_fitted(self)
        data = self._analysis.data.unstacked
        slopes = self._fit.estimate.to_numpy().reshape(-1, len(data.terms.names))
        terms = data.terms.layout.by_term
        sizes = {name: np.linalg.norm(slopes[:, columns]) for name, columns in terms.items()}
        if not (pooling := self._analysis.pooling):
            return np.array(list(sizes.values()))
        for factor, span in zip(pooling.unstacked.factors, pooling.Z.spans, strict=True):
            name, own = factor.columns[-1], self._analysis.fitted.effects[span]
            sizes[name] = np.hypot(sizes.get(name, 0), np.linalg.norm(own))
        return np.array([sizes[name] for name in self.feature_names_in_])

    def _with_data(self, analysis: Pipeline) -> Pipeline:
        return analysis

    def _forecast(self, X: Any, offset: Any, exposure: Any = None) -> Forecast:
        """For what is read from the posterior, so with its warnings."""
        warn(*findings.posterior_alarms(self._analysis))
        return forecast(self._analysis, X, offset, self.unseen, exposure=exposure)

    def comparison(self) -> Comparison:
        """The full :func:`bayesridge.compare` on the training data."""
        check_is_fitted(self)
        with computing(True):
            return make_comparison(self._analysis.result())

    def _validated(self, X: Any, reset: bool) -> Any:
        """Tables keep their names and categories. Arrays get scikit-learn's checks and messages."""
        if not reset:
            check_is_fitted(self)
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
