"""The scikit-learn classifier."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, column_or_1d

from bayesridge.api.base_estimator import Estimator
from bayesridge.comparison.pipeline import Pipeline
from bayesridge.ground.arrays import EPS, Array
from bayesridge.ground.parallel import computing
from bayesridge.linear.reduced import reduce_rows
from bayesridge.linear.rows import Rows
from bayesridge.linear.working import make_problem


class BayesRidgeClassifier(ClassifierMixin, Estimator):
    """Penalized logistic regression of two classes, with probabilities from the posterior.

    The parameters are :class:`BayesRidgeRegressor`'s, without ``sigma``, ``family`` and
    ``dispersion``. scikit-learn's ``C`` is 1/``lam``. The event is the later of ``classes_``.

    Attributes
    ----------
    classes_ : numpy.ndarray
    coef_ : numpy.ndarray
        The penalized slopes, shaped (1, columns) as in ``LogisticRegression``.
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
        if len(self.classes_) > 2:
            raise ValueError(
                f"Only binary classification is supported. y has {len(self.classes_):,} classes: "
                "wrap this in OneVsRestClassifier."
            )
        event = self.classes_.tolist()[-1] if len(self.classes_) == 2 else None
        by_row = {"clusters": clusters, "offset": offset}
        self._analyse(X, y, sample_weight, groups, family="binomial", event=event, **by_row)
        self.coef_ = self._fit.estimate.to_numpy(copy=True)[None]
        self.intercept_ = np.array([self._fit.intercept])
        return self

    def _with_data(self, analysis: Pipeline) -> Pipeline:
        """Sample on the distinct rows, sorted, so that the draws depend on the likelihood alone.

        A weight of 2 then gives the same probabilities as a repeated row, to the last digit.
        """
        if analysis.pooling:
            return analysis
        data, rows = analysis.data, analysis.data.observations.in_memory("The classifier")
        offset = np.zeros(len(rows)) if rows.offset is None else rows.offset
        distinct, which = np.unique(np.c_[rows.X, rows.y, offset], axis=0, return_inverse=True)
        X, (y, offset) = distinct[:, :-2].copy(), distinct[:, -2:].T.copy()
        merged = Rows(X, y, np.bincount(which.ravel(), rows.w), offset=offset)
        reduced, observations = reduce_rows(merged), replace(data.observations, rows=merged)
        problem = make_problem(reduced, data.terms)
        data = replace(data, observations=observations, reduced=reduced, problem=problem)
        return replace(analysis, merged=analysis.request.family.adapted(data))

    def predict_proba(self, X: Any, offset: Any = None) -> Array:
        """The posterior mean of each class's probability."""
        X = self._validated(X, reset=False)
        with computing():
            event = self._forecast(X, offset).predictions.summary(0.5)["mean"]
        return np.column_stack([1 - event, event])

    def decision_function(self, X: Any, offset: Any = None) -> Array:
        """The log-odds of the event's posterior mean probability."""
        return logit(np.clip(self.predict_proba(X, offset)[:, 1], 1e-300, 1 - EPS))

    def predict(self, X: Any, offset: Any = None) -> Array:
        """The more probable class."""
        likelier = self.predict_proba(X, offset).argmax(axis=1)
        return self.classes_[likelier]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
