"""Penalized regression with uncertainty. Only the names in ``__all__`` are public."""

from typing import TYPE_CHECKING, Any

from bayesridge.api.compare import compare
from bayesridge.api.conversions import lam_from, lam_from_tau, lam_to, tau_from_lam
from bayesridge.api.effect import Effect, effect
from bayesridge.api.loading import load
from bayesridge.api.marginal_effects import MarginalEffects
from bayesridge.api.models import build_model, lasso_model, posterior_mode, ridge_model
from bayesridge.api.path import PenaltyPath, penalty_path
from bayesridge.api.result import Comparison
from bayesridge.api.sensitivity import Sensitivity
from bayesridge.api.single import Fit, fit, lasso, ols, ridge
from bayesridge.api.studies import Coverage, coverage, plot_risk, plot_shrinkage, risk
from bayesridge.api.validation import Validation
from bayesridge.ground.messages import BayesRidgeWarning

if TYPE_CHECKING:
    from bayesridge.api.classifier import BayesRidgeClassifier
    from bayesridge.api.estimator import BayesRidgeRegressor

__version__ = "0.2.0"

__all__ = [
    "BayesRidgeClassifier",
    "BayesRidgeRegressor",
    "BayesRidgeWarning",
    "Comparison",
    "Coverage",
    "Effect",
    "Fit",
    "MarginalEffects",
    "PenaltyPath",
    "Sensitivity",
    "Validation",
    "build_model",
    "compare",
    "coverage",
    "effect",
    "fit",
    "lam_from",
    "lam_from_tau",
    "lam_to",
    "lasso",
    "lasso_model",
    "load",
    "ols",
    "penalty_path",
    "plot_risk",
    "plot_shrinkage",
    "posterior_mode",
    "ridge",
    "ridge_model",
    "risk",
    "tau_from_lam",
]


def __getattr__(name: str) -> Any:
    # scikit-learn takes as long to import as all the rest.
    if name == "BayesRidgeRegressor":
        from bayesridge.api.estimator import BayesRidgeRegressor

        return BayesRidgeRegressor
    if name == "BayesRidgeClassifier":
        from bayesridge.api.classifier import BayesRidgeClassifier

        return BayesRidgeClassifier
    raise AttributeError(f"module 'bayesridge' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
