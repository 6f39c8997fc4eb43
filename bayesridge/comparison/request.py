"""What the caller asked for, checked before any work starts."""

from dataclasses import dataclass
from typing import Any

from bayesridge.bayesian.draws import ChainSettings
from bayesridge.comparison.families import LEAST_SQUARES, FamilyPair
from bayesridge.comparison.pairs import Pair
from bayesridge.frequentist.families.tuning import GAUSSIAN_ONLY
from bayesridge.frequentist.intervals.errors import CLUSTERED, LEVERAGE_POWER, Errors, read_errors
from bayesridge.frequentist.tuning.criteria import CRITERIA, FOLDED, default_criterion, unavailable
from bayesridge.ground import arguments
from bayesridge.inputs.folds import read_cv

_DRAWS = 1000
_FEWEST_REFITS = 200
_IN_EACH_TAIL = 50  # with this many refits beyond a limit, its error is 3% of the half-width


@dataclass(frozen=True)
class Request:
    """``criterion`` picks λ; where λ follows from an inferred τ, only the one shown beside it."""

    pair: Pair
    tau: float | None
    infer: bool
    lam: float | None
    criterion: str | None
    sigma: float | None  # 1 outside the Gaussian family
    level: float
    sampler: str
    chains: ChainSettings
    refits: int
    confidence: str | None
    cv: Any
    errors: Errors | None = None  # those that errors or clusters ask for
    family: FamilyPair = LEAST_SQUARES
    by_default: bool = False  # whether the criterion is ours and not the caller's
    learns_tau: bool = False  # whether the posterior averages over τ
    errors_given: str | None = None  # as the caller typed it
    until_converged: bool = False  # whether the chains go on until their diagnostics pass
    tau_df: float | None = None  # of τ's half-t prior, where a saved result had another

    @property
    def folded(self) -> bool:
        """Whether the criterion is K-fold cross-validation."""
        return self.criterion in FOLDED

    @property
    def is_gaussian(self) -> bool:
        return self.family.family is None

    @property
    def from_lam(self) -> bool:
        """Whether λ comes first, given or chosen, rather than from τ."""
        chosen = self.criterion is not None and not self.infer
        return self.lam is not None or chosen or not self.pair.is_tied


def read_tau(tau: Any, pair: Pair) -> float | None:
    """A prior scale, or None for ``"infer"``."""
    if isinstance(tau, str):
        if tau != "infer":
            raise ValueError(f'tau must be a number above 0 or "infer", not {tau!r}.')
        return None
    if getattr(pair.prior, "expected_nonzero", None):
        raise ValueError(
            "expected_nonzero sets the prior of τ, and a number for tau fixes τ. Pass one of them."
        )
    return arguments.positive("tau", tau)


def standardizes(standardize: Any, *scales: Any) -> Any:
    """A number for τ or λ is in the data's units. Without one, units must not matter."""
    is_typed = any(scale is not None and not isinstance(scale, str) for scale in scales)
    return True if standardize is None and not is_typed else standardize


def read_sigma(sigma: Any, family: FamilyPair) -> float | None:
    family.refuse_sigma("sigma", sigma)
    return 1.0 if family.family else arguments.optional_positive("sigma", sigma)


def make_request(
    pair: Pair,
    family: FamilyPair,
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
    cv, sigma = read_cv(cv), read_sigma(sigma, family)
    scale = None if tau is None else read_tau(tau, pair)
    infer = scale is None and (tau is not None or not pair.is_tied)
    if pair.is_tied and infer and lam is not None:
        raise ValueError('tau="infer" learns λ along with τ, so leave lam out.')
    if pair.is_tied and scale is not None and lam is not None and sigma is None:
        raise ValueError(
            "tau and lam are tied through σ, so with both you must pass sigma too. "
            "Or pass only one of them."
        )
    folded, by_default = cv is not None or grouped, lam is None and not (scale and pair.is_tied)
    lam, criterion = _read_lam(lam, pair, family)
    if by_default:
        criterion = default_criterion(pair.penalty, folded or clustered)
    if folded and criterion not in FOLDED:
        raise ValueError(
            "cv and groups serve only to choose λ by K-fold cross-validation. Leave them out, or "
            'pass lam="cv" or "cv_1se" and no tau. For intervals that allow for related rows, '
            "pass clusters."
        )
    settings = ChainSettings(
        _DRAWS if draws is None else arguments.whole("draws", draws, 4),
        arguments.whole("chains", chains, 1),
        arguments.seed(random_seed),
    )
    level = arguments.probability("level", level)
    errors = arguments.option(
        "errors", errors, (None, "model", "robust", *LEVERAGE_POWER, *CLUSTERED)
    )
    sandwich = None if errors == "model" else read_errors(errors, clustered)
    enough = round(2 * _IN_EACH_TAIL / min(1 - level, 0.05))
    return Request(
        pair=pair,
        tau=scale,
        infer=infer,
        lam=lam,
        criterion=criterion,
        sigma=sigma,
        level=level,
        sampler=arguments.option("sampler", sampler, ("auto", "nuts")),
        chains=settings,
        refits=min(max(2 * settings.draws, _FEWEST_REFITS), enough),
        confidence=_read_confidence(confidence, family),
        cv=cv,
        errors=sandwich,
        family=family,
        by_default=by_default and not folded,
        learns_tau=infer or (scale is None and lam is None),
        errors_given=errors,
        until_converged=draws is None,
    )


def _read_lam(lam: Any, pair: Pair, family: FamilyPair) -> tuple[float | None, str | None]:
    """A number or a criterion."""
    if isinstance(lam, str):
        reason = unavailable(pair.penalty, arguments.option("lam", lam, CRITERIA))
        if family.family and lam in GAUSSIAN_ONLY:
            reason = "it is defined only for a Gaussian response. Use 'aic' or 'cv'."
        if reason:
            raise ValueError(f"lam={lam!r} does not work here: {reason}")
        return None, lam
    if lam is not None and not (lam := arguments.positive("lam", lam, or_zero=True)):
        remedy = "fit(X, y, 0)" if family.family else "ols()"
        raise ValueError(f"lam=0 is no penalty, which no prior scale matches. Use {remedy}.")
    return lam, None


def _read_confidence(confidence: Any, family: FamilyPair) -> str | None:
    own, others = ("ols",), ("ml", "firth")
    mine, theirs = (others, own) if family.family else (own, others)
    if isinstance(confidence, str) and confidence in theirs:
        owner = 'family="gaussian"' if family.family else "the binomial and count families"
        raise ValueError(f"confidence={confidence!r} belongs to {owner}. Use {mine[0]!r}.")
    return arguments.option("confidence", confidence, ("auto", *mine, "debiased", None))
