"""The arguments of the public functions, as one object that checks them.

A new option is a field here, a parameter of the public functions that show it, and a parameter of
whatever uses it: ``prepare``, or an entry of the tables in ``pairs.py``.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from inspect import signature
from typing import Any

from bayesridge.bayesian.draws import ChainSettings
from bayesridge.comparison.pairs import FamilyPair, Pair, read_family, read_pair
from bayesridge.comparison.request import Request
from bayesridge.frequentist.intervals.errors import KINDS, read_errors
from bayesridge.frequentist.tuning.criteria import CRITERIA, FOLDED, default_criterion, unavailable
from bayesridge.ground import arguments
from bayesridge.ground.lazy import lazy
from bayesridge.inputs.completed import imputed, is_list, one_after_another, parted
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.folds import read_cv
from bayesridge.inputs.pooling import read_pooled
from bayesridge.inputs.prepare import MISSING, prepare

_DRAWS = 1000
_FEWEST_REFITS = 200
_IN_EACH_TAIL = 50  # with this many refits beyond a limit, its error is 3% of the half-width


@dataclass(frozen=True, eq=False)
class Options:
    """As the caller typed them. :func:`bayesridge.compare` says what each means."""

    X: Any = None
    y: Any = None

    # The likelihood.
    family: Any = "gaussian"
    sigma: Any = None
    dispersion: Any = None
    event: Any = None

    # What each row brings.
    weights: Any = None
    weight_kind: Any = None
    offset: Any = None
    exposure: Any = None
    trials: Any = None
    groups: Any = None
    clusters: Any = None
    strata: Any = None
    missing: Any = "raise"
    imputations: Any = None

    # The terms.
    fit_intercept: Any = True
    standardize: Any = None
    unpenalized: Any = None
    penalty_factor: Any = None
    prior_mean: Any = None
    pooled: Any = None
    bounds: Any = None

    # The penalty and the prior.
    penalty: Any = "ridge"
    prior: Any = None
    tau: Any = None
    lam: Any = None
    cv: Any = None
    adaptive: Any = False
    l1_ratio: Any = None
    column_groups: Any = None
    expected_nonzero: Any = None

    # The intervals.
    level: Any = 0.95
    confidence: Any = "auto"
    errors: Any = None
    sampler: Any = "auto"
    draws: Any = None
    chains: Any = 4
    random_seed: Any = 0
    progressbar: Any = False

    @classmethod
    def among(cls, values: Mapping[str, Any], **others: Any) -> "Options":
        """Those that are among a function's ``locals()``, or an estimator's parameters."""
        known = {field.name for field in fields(cls)}
        return cls(**{name: values[name] for name in known & values.keys()} | others)

    def standardizing(self, *scales: Any) -> "Options":
        """A number for τ or λ is in the data's units. Without one, units must not matter."""
        is_typed = any(scale is not None and not isinstance(scale, str) for scale in scales)
        return (
            replace(self, standardize=True) if self.standardize is None and not is_typed else self
        )

    @lazy
    def pair(self) -> Pair:
        return read_pair(**vars(self))

    @lazy
    def response(self) -> FamilyPair:
        return read_family(**vars(self))

    @lazy
    def factors(self) -> list[str]:
        """The names of all that is pooled, with a formula's terms such as ``(1 | firm)``."""
        return read_pooled(self.X, self.pooled)

    @lazy
    def known_sigma(self) -> float | None:
        """1 in a family without one."""
        self.response.refuse_sigma("sigma", self.sigma)
        has_sigma = self.response.family.has_sigma
        return arguments.optional_positive("sigma", self.sigma) if has_sigma else 1.0

    @lazy
    def known_tau(self) -> float | None:
        """None unless it is a number."""
        if self.tau is None or isinstance(self.tau, str):
            if self.tau not in (None, "infer"):
                raise ValueError(f'tau must be a number above 0 or "infer", not {self.tau!r}.')
            return None
        if self.expected_nonzero is not None:
            raise ValueError(
                "expected_nonzero sets the prior of τ, and a number for tau fixes τ. Pass one of "
                "them."
            )
        return arguments.positive("tau", self.tau)

    @property
    def shows_progress(self) -> bool:
        return arguments.flag("progressbar", self.progressbar)

    def read_data(self, sparse: bool = False) -> Dataset:
        """With ``sparse``, a large design of mostly zeros stays sparse if the options allow."""
        if is_list(self.X, self.y) or (isinstance(self.missing, str) and self.missing == "impute"):
            raise ValueError(
                'Only compare combines fits, so only it takes missing="impute" or a list of '
                'completed tables. Here, pass one table, with missing="drop" if it has gaps.'
            )
        return self.response.adapted(self._prepared(sparse))

    def read_completed(self) -> list[Dataset]:
        """One data set; or several, if its gaps were or are to be imputed."""
        count = (
            None
            if self.imputations is None
            else arguments.whole("imputations", self.imputations, 2)
        )
        imputes = arguments.option("missing", self.missing, MISSING) == "impute"
        if count and not imputes:
            raise ValueError('imputations counts the tables of missing="impute". Pass that too.')
        if not is_list(self.X, self.y):
            request, is_plain = self.request, self.confidence in ("auto", None) and not imputes
            is_plain &= request.errors is None and self.weight_kind != "sampling"
            is_plain &= request.is_quadratic and request.pair.is_tied and request.sampler == "auto"
            data = self._prepared(
                is_plain and request.criterion != "log_evidence" and self.lam != "loo"
            )
            tables = (
                imputed(data, count, self.request.chains.seed) if data.observations.gaps else [data]
            )
        elif imputes:
            raise ValueError(
                'A list holds tables that are completed, so leave missing="impute" out.'
            )
        else:
            joined, count = one_after_another(vars(self))
            tables = parted(replace(self, **joined)._prepared(), count)
        return [self.response.adapted(each) for each in tables]

    def _prepared(self, sparse: bool = False) -> Dataset:
        if self.bounds is not None and not (
            self.pair.is_separable and self.response.reads != "classes"
        ):
            raise ValueError(
                'bounds does not work with the group lasso or family="multinomial". Leave it out.'
            )
        sparse &= self.pair.is_separable and not (
            self.adaptive or self.factors or self.response.stacking
        )
        own = {"degree": self.pair.penalty.degree, "response": self.response.reads}
        pooled = read_pooled(None, self.pooled)
        return self._call(prepare, pooled=pooled, may_be_sparse=sparse, **own)

    def _call(self, function: Callable[..., Dataset], **others: Any) -> Dataset:
        taken = signature(function).parameters.keys() - others.keys()
        return function(**{name: getattr(self, name) for name in taken}, **others)

    @lazy
    def request(self) -> Request:
        """Each argument is checked, and so is that none would be silently ignored."""
        pair, family = self.pair, self.response
        cv, sigma, tau = read_cv(self.cv), self.known_sigma, self.known_tau
        infer = tau is None and (self.tau is not None or not pair.is_tied)
        if pair.is_tied and infer and self.lam is not None:
            raise ValueError('tau="infer" learns λ along with τ, so leave lam out.')
        if pair.is_tied and tau is not None and self.lam is not None and sigma is None:
            raise ValueError(
                "tau and lam are tied through σ, so with both you must pass sigma too. "
                "Or pass only one of them."
            )
        if self.bounds is not None and not pair.is_tied:
            raise ValueError(
                "bounds does not work with the horseshoe, which is also the prior of adaptive. "
                "Leave one out, or use fit for the estimate alone."
            )
        clustered, folded = self.clusters is not None, cv is not None or self.groups is not None
        by_default = self.lam is None and not (tau and pair.is_tied)
        lam, criterion = self._lam()
        if by_default:
            criterion = default_criterion(pair.penalty, family.family, folded or clustered)
        if folded and criterion not in FOLDED:
            raise ValueError(
                "cv and groups serve only to choose λ by K-fold cross-validation. Leave them out, "
                'or pass lam="cv" or "cv_1se" and no tau. For intervals that allow for related '
                "rows, pass clusters."
            )
        settings = ChainSettings(
            _DRAWS if self.draws is None else arguments.whole("draws", self.draws, 4),
            arguments.whole("chains", self.chains, 1),
            arguments.seed(self.random_seed),
        )
        level = arguments.probability("level", self.level)
        errors = arguments.option("errors", self.errors, (None, "model", *KINDS))
        enough = round(2 * _IN_EACH_TAIL / min(1 - level, 0.05))
        return Request(
            pair=pair,
            family=family,
            tau=tau,
            infer=infer,
            learns_tau=infer or (tau is None and lam is None),
            lam=lam,
            criterion=criterion,
            by_default=by_default and not folded,
            cv=cv,
            sigma=sigma,
            level=level,
            confidence=self._confidence(),
            errors=read_errors(errors, clustered, bool(self.factors)),
            errors_given=errors,
            refits=min(max(2 * settings.draws, _FEWEST_REFITS), enough),
            sampler=arguments.option("sampler", self.sampler, ("auto", "nuts")),
            chains=settings,
            until_converged=self.draws is None,
        )

    def _lam(self) -> tuple[float | None, str | None]:
        """A number or a criterion."""
        lam, family = self.lam, self.response.family
        if isinstance(lam, str):
            name = arguments.option("lam", lam, CRITERIA)
            if reason := unavailable(self.pair.penalty, family, name):
                raise ValueError(f"lam={lam!r} does not work here: {reason}")
            return None, lam
        if lam is not None and not (lam := arguments.positive("lam", lam, or_zero=True)):
            raise ValueError(
                "lam=0 is no penalty, which no prior scale matches. Use ols(), or fit(X, y, 0)."
            )
        return lam, None

    def _confidence(self) -> str | None:
        asked, own = self.confidence, self.response.family.confidence
        owners = dict.fromkeys(("ml", "firth"), "the binomial and count families")
        owners["ols"] = 'family="gaussian"'
        if isinstance(asked, str) and asked in owners and asked not in own:
            raise ValueError(f"confidence={asked!r} belongs to {owners[asked]}. Use {own[0]!r}.")
        return arguments.option("confidence", asked, ("auto", *own, "debiased", None))
