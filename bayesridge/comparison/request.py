"""What the caller asked for, checked before any work starts."""

from dataclasses import dataclass
from typing import Any

from bayesridge.bayesian.draws import ChainSettings
from bayesridge.comparison.pairs import Pair
from bayesridge.frequentist.intervals.errors import Errors, read_errors
from bayesridge.frequentist.tuning.criteria import CRITERIA, FOLDED, default_criterion, unavailable
from bayesridge.ground import arguments
from bayesridge.inputs.folds import read_cv

_FEWEST_REFITS = 200


@dataclass(frozen=True)
class Request:
    """``criterion`` picks λ; with ``infer`` it picks only the λ that is shown for comparison."""

    pair: Pair
    tau: float | None
    infer: bool
    lam: float | None
    criterion: str | None
    sigma: float | None
    level: float
    sampler: str
    chains: ChainSettings
    refits: int
    confidence: str | None
    cv: Any
    errors: Errors | None = None

    @property
    def folded(self) -> bool:
        """Whether the criterion is K-fold cross-validation."""
        return self.criterion in FOLDED

    @property
    def unknown(self) -> tuple[str, ...]:
        """The scales that the posterior integrates over."""
        is_unknown = {"sigma": self.sigma is None, "tau": self.infer}
        return tuple(name for name in is_unknown if is_unknown[name])

    @property
    def from_lam(self) -> bool:
        """Whether λ comes first, given or chosen, and τ follows from it."""
        return self.lam is not None or (self.criterion is not None and not self.infer)


def read_tau(tau: Any) -> float | None:
    """A prior scale, or None for ``"infer"``."""
    if isinstance(tau, str):
        if tau != "infer":
            raise ValueError(f'tau must be a number above 0 or "infer", not {tau!r}.')
        return None
    return arguments.positive("tau", tau)


def make_request(
    pair: Pair,
    *,
    tau: Any,
    lam: Any,
    sigma: Any,
    level: Any,
    sampler: Any,
    draws: Any,
    chains: Any,
    random_seed: Any,
    confidence: Any,
    cv: Any,
    grouped: bool,
    errors: Any = None,
    clustered: bool = False,
) -> Request:
    """Check each argument, and that none would be silently ignored."""
    cv = read_cv(cv)
    sigma = arguments.optional_positive("sigma", sigma)
    scale = None if tau is None else read_tau(tau)
    infer = tau is not None and scale is None
    if infer and lam is not None:
        raise ValueError('tau="infer" learns λ along with τ, so leave lam out.')
    if scale is not None and lam is not None and sigma is None:
        raise ValueError(
            "tau and lam are tied through σ, so with both you must pass sigma too. "
            "Or pass only one of them."
        )
    criterion, folded = None, cv is not None or grouped
    if isinstance(lam, str):
        criterion, lam = arguments.option("lam", lam, CRITERIA), None
        if reason := unavailable(pair.penalty, criterion):
            raise ValueError(f"lam={criterion!r} does not work here: {reason}")
    elif lam is not None:
        lam = arguments.positive("lam", lam, or_zero=True)
        if not lam:
            raise ValueError("lam=0 is least squares, which no prior scale matches. Use ols().")
    elif scale is None:
        criterion = default_criterion(pair.penalty, folded or clustered)
    if folded and criterion not in FOLDED:
        raise ValueError(
            "cv and groups serve only to choose λ by K-fold cross-validation. Leave them out, or "
            'pass lam="cv" or "cv_1se" and no tau. For intervals that allow for related rows, '
            "pass clusters."
        )
    settings = ChainSettings(
        arguments.whole("draws", draws, 4),
        arguments.whole("chains", chains, 1),
        arguments.seed(random_seed),
    )
    return Request(
        pair=pair,
        tau=scale,
        infer=infer,
        lam=lam,
        criterion=criterion,
        sigma=sigma,
        level=arguments.probability("level", level),
        sampler=arguments.option("sampler", sampler, ("auto", "nuts")),
        chains=settings,
        refits=max(2 * settings.draws, _FEWEST_REFITS),
        confidence=arguments.option("confidence", confidence, ("auto", "ols", "debiased", None)),
        cv=cv,
        errors=read_errors(errors, clustered),
    )
