"""Logistic regression. y is the share of successes, and a row's weight counts its trials."""

from dataclasses import dataclass
from importlib.metadata import version

import numpy as np
import scipy
from scipy import special

from bayesridge.frequentist.families.base import Family, Words
from bayesridge.frequentist.penalties.base import Equivalent
from bayesridge.ground.arrays import Array
from bayesridge.linear.rows import Rows


@dataclass(frozen=True)
class Binomial(Family):
    """μ = 1/(1 + exp(−η)). Both μ and 1 − μ come from η, so that neither loses its digits."""

    words = Words(
        "logistic",
        "odds ratio",
        "log-odds",
        "probability",
        "the classes are separated by {}",
        "every outcome is of one class",
    )
    kernel = f"{__name__}_kernel"
    largest = 1.0
    can_overdisperse = True

    def link(self, mean: Array) -> Array:
        return special.logit(mean)

    def mean(self, eta: Array) -> Array:
        return special.expit(eta)

    def variance(self, mean: Array) -> Array:
        return mean * (1 - mean)

    def start(self, y: Array) -> Array:
        return special.logit((y + 0.5) / 2)

    def loss(self, y: Array, eta: Array) -> Array:
        return np.log1p(np.exp(-np.abs(eta))) + np.where(eta > 0, 1 - y, -y) * eta

    def constant(self, rows: Rows) -> Array:
        """The binomial coefficient's part, per trial."""
        y, trials = rows.y, rows.trials
        if trials is None:
            return np.zeros(len(y))
        return (np.log1p(trials) + special.betaln(trials * y + 1, trials * (1 - y) + 1)) / trials

    def deviance(self, y: Array, eta: Array) -> Array:
        is_share = np.any(y * (1 - y))
        return 2 * (self.loss(y, eta) - (special.entr(y) + special.entr(1 - y) if is_share else 0))

    def score(self, y: Array, eta: Array) -> Array:
        odds = np.exp(-np.abs(eta))  # NumPy's exp is vectorized, and SciPy's expit is not
        return np.where(eta > 0, y * odds - (1 - y), y - (1 - y) * odds) / (1 + odds)

    def curvature(self, y: Array, eta: Array) -> Array:
        return self.working_weights(eta)

    def working_weights(self, eta: Array) -> Array:
        odds = np.exp(-np.abs(eta))
        return odds / (1 + odds) ** 2

    def weight_growth(self, eta: Array) -> Array:
        return -np.tanh(eta / 2)

    def in_scikit_learn(self, lam: float, weight: float, equivalent: Equivalent) -> str | None:
        release = tuple(map(int, version("scikit-learn").split(".")[:2]))
        strength = f"alpha={lam:.6g}" if release >= (1, 10) else f"C={1 / lam:.6g}"
        call = f"LogisticRegression({strength}"
        if not (l1_ratio := equivalent.l1_ratio):
            return f"{call})"
        # Before scikit-learn 1.8, l1_ratio counts only beside this penalty.
        penalty = ", penalty='elasticnet'" if release < (1, 8) else ""
        return f"{call}{penalty}, l1_ratio={l1_ratio:g}, solver='saga')"

    def quantile(self, probability: Array, eta: Array, size: Array | None = None) -> Array:
        count = 1 if size is None else np.rint(size)
        return scipy.stats.binom.ppf(probability, count, self.mean(eta)) / count
