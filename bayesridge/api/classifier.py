"""The scikit-learn classifier."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, column_or_1d

from bayesridge.api.base_estimator import Estimator
from bayesridge.comparison.class_prediction import mean_probabilities
from bayesridge.comparison.pipeline import Pipeline
from bayesridge.ground.arrays import EPS, Array
from bayesridge.ground.parallel import computing
from bayesridge.linear.reduced import reduce_rows
from bayesridge.linear.rows import Rows
from bayesridge.linear.working import make_problem


class BayesRidgeClassifier(ClassifierMixin, Estimator):
    """Penalized logistic regression, with probabilities from the posterior.

    The parameters are :class:`BayesRidgeRegressor`'s, without ``sigma``, ``family`` and
    ``dispersion``. scikit-learn's ``C`` is 1/``lam``. Of two ``classes_``, the event is the
    later. More get the multinomial model.

    Attributes
    ----------
    classes_ : numpy.ndarray
    coef_ : numpy.ndarray
        The penalized slopes, shaped as in ``LogisticRegression``.
    intercept_ : numpy.ndarray
    lam_ : float

    Examples
    --------
    >>> model = BayesRidgeClassifier().fit([[0], [1], [2], [3]], ["no", "no", "yes", "yes"])
    >>> model.predict([[-1], [4]]).tolist()
    ['no', 'yes']
    """

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        clusters: Any = None,
        offset: Any = None,
    ) -> "BayesRidgeClassifier":
        """Fit the penalized estimate. The posterior is sampled when it is first needed."""
        X = self._validated(X, reset=True)
        self._require_y(X, y)
        y = column_or_1d(y, warn=True)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        by_row = {"clusters": clusters, "offset": offset}
        if len(self.classes_) > 2:
            self._analyse(X, y, sample_weight, groups, family="multinomial", **by_row)
            seen, slopes = self._seen, self._fit.estimate.to_numpy()
            self.coef_ = np.zeros((len(seen), len(slopes) // seen.sum()))
            self.intercept_ = np.full(len(seen), -np.inf)
            self.coef_[seen], self.intercept_[seen] = (
                slopes.reshape(seen.sum(), -1),
                self._fit.intercept,
            )
            return self
        event = self.classes_.tolist()[-1] if len(self.classes_) == 2 else None
        self._analyse(X, y, sample_weight, groups, family="binomial", event=event, **by_row)
        self.coef_ = self._fit.estimate.to_numpy(copy=True)[None]
        self.intercept_ = np.array([self._fit.intercept])
        return self

    @property
    def _seen(self) -> Array:
        """Which of many classes have any weight."""
        return np.isin(self.classes_, self._analysis.data.observations.classes)

    def _with_data(self, analysis: Pipeline) -> Pipeline:
        """Sample on the distinct rows, sorted, so that the draws depend on the likelihood alone.

        A weight of 2 then gives the same probabilities as a repeated row, to the last digit.
        """
        if analysis.pooling:
            return analysis
        data = analysis.data.unstacked
        rows = data.observations.in_memory("The classifier")
        offset = np.zeros(len(rows)) if rows.offset is None else rows.offset
        distinct, which = np.unique(np.c_[rows.X, rows.y, offset], axis=0, return_inverse=True)
        X, (y, offset) = distinct[:, :-2].copy(), distinct[:, -2:].T.copy()
        merged = Rows(X, y, np.bincount(which.ravel(), rows.w))
        merged = merged if rows.offset is None else replace(merged, offset=offset)
        reduced, observations = reduce_rows(merged), replace(data.observations, rows=merged)
        problem = make_problem(reduced, data.terms)
        data = replace(data, observations=observations, reduced=reduced, problem=problem)
        return replace(analysis, merged=analysis.request.family.adapted(data))

    def predict_proba(self, X: Any, offset: Any = None) -> Array:
        """The posterior mean of each class's probability."""
        X = self._validated(X, reset=False)
        with computing():
            new = self._forecast(X, offset)
            if len(self.classes_) > 2:
                shares = np.zeros((len(new.rows.index), len(self.classes_)))
                shares[:, self._seen] = mean_probabilities(new)
                return shares
            event = new.predictions.summary(0.5)["mean"]
        return np.column_stack([1 - event, event])

    def decision_function(self, X: Any, offset: Any = None) -> Array:
        """The log-odds of the event's posterior mean probability; or each class's logarithm."""
        shares = np.maximum(self.predict_proba(X, offset), 1e-300)
        return np.log(shares) if shares.shape[1] > 2 else logit(np.minimum(shares[:, 1], 1 - EPS))

    def predict(self, X: Any, offset: Any = None) -> Array:
        """The more probable class."""
        likelier = self.predict_proba(X, offset).argmax(axis=1)
        return self.classes_[likelier]
