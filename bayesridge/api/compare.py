"""The package's main job."""

from typing import Any

from bayesridge.api.result import Comparison, make_comparison
from bayesridge.comparison.combined import run_each
from bayesridge.comparison.options import Options
from bayesridge.comparison.pipeline import Pipeline
from bayesridge.comparison.request import suited
from bayesridge.ground.parallel import computing


def compare(
    X: Any,
    y: Any,
    tau: float | str | None = None,
    *,
    penalty: str = "ridge",
    sigma: float | None = None,
    lam: float | str | None = None,
    level: float = 0.95,
    standardize: bool | None = None,
    fit_intercept: bool = True,
    sampler: str = "auto",
    draws: int | None = None,
    chains: int = 4,
    random_seed: int | None = 0,
    progressbar: bool = True,
    cv: Any = None,
    groups: Any = None,
    confidence: str | None = "auto",
    weights: Any = None,
    unpenalized: Any = None,
    penalty_factor: Any = None,
    prior_mean: Any = None,
    missing: str = "raise",
    l1_ratio: float | None = None,
    errors: str | None = None,
    clusters: Any = None,
    column_groups: Any = None,
    prior: str | None = None,
    expected_nonzero: float | None = None,
    family: str = "gaussian",
    offset: Any = None,
    trials: Any = None,
    event: Any = None,
    dispersion: float | None = None,
    pooled: str | list[str] | None = None,
    exposure: Any = None,
    weight_kind: str | None = None,
    strata: Any = None,
    imputations: int | None = None,
    adaptive: bool = False,
    bounds: Any = None,
) -> Comparison:
    """Fit a penalized regression and its Bayesian twin, check that they meet, and give intervals.

    The model is y = α + Xβ + ε with ε ~ N(0, σ²). The intercept α is never penalized. In another
    ``family``, α + Xβ is the log-odds or the log rate, the negative log-likelihood takes the place
    of ½RSS, and σ is 1.

    ===========  ==============================  ======================  =====================
    penalty      prior on βⱼ                     added to ½RSS           tied by
    ===========  ==============================  ======================  =====================
    ridge        Normal(0, τ)                    (λ/2)‖β‖²               λ = σ²/τ²
    lasso        Laplace(0, τ)                   λ‖β‖₁                   λ = σ²/τ
    elastic_net  ∝ exp(−(ρ|β| + ½(1 − ρ)β²)/c)   λ(ρ‖β‖₁ + ½(1−ρ)‖β‖²)   λ = σ²/c,
                                                                         c = ρτ + (1 − ρ)τ²
    group_lasso  ∝ exp(−√|g|·‖β_g‖/τ)            λ·Σ√|g|·‖β_g‖           λ = σ²/τ
    ===========  ==============================  ======================  =====================

    Parameters
    ----------
    X, y
        A table or array and its response, or a formula such as ``"y ~ a + C(b)"`` and a table.
        A formula may have random slopes, as ``(x | g)``, and smooth curves, as ``s(x)``.
        In place of the table, a list of completed tables gives their fits combined.
    tau : float or "infer", optional
        The prior's scale. Unless it or ``lam`` is a number, the posterior learns it under a prior
        of its own. With ``"infer"``, the estimate's λ follows from that posterior too.
    penalty : {"ridge", "lasso", "elastic_net", "group_lasso"}
    l1_ratio : float, optional
        The elastic net's ρ, from 0 (ridge) to 1 (the lasso). By default 0.5.
    adaptive : bool
        For the lasso and the elastic net: a slope's penalty is divided by its size in a ridge fit.
        The posterior then has the horseshoe prior, which learns such weights for itself.
    bounds : mapping or pair, optional
        Limits on penalized slopes, as ``{"dose": (0, None)}``, or one pair for all of them. The
        estimate and the posterior obey them, and the confidence interval does not.
    column_groups : mapping, optional
        The group lasso's groups, each a name and a list of columns. By default a factor's or a
        spline's columns form a group, and every other column stands alone.
    prior : {"horseshoe"}, optional
        Replaces the matching prior. λ and τ are then independent, τ is inferred unless it is given,
        and there is no mode check.
    expected_nonzero : float, optional
        About how many slopes matter, which sets the horseshoe's prior for τ. By default 5, or half
        the columns if that is fewer.
    family : {"gaussian", "binomial", "poisson", "negative_binomial", "gamma", ...}
        Also ``"ordinal"`` and ``"multinomial"`` for ordered and unordered classes, and ``"cox"``
        for survival. That takes ``Surv(time, event)`` or ``Surv(start, stop, event)`` in a formula,
        or a y of those columns.
    strata : array-like, str or list of str, optional
        In a Cox model, labels of rows that share a baseline hazard.
    exposure : array-like or str, optional
        What each count was observed over, such as a time or a population. Its logarithm is added
        to α + Xβ, so that the model is of a rate.
    offset : array-like or str, optional
        Added to α + Xβ as it is.
    trials : array-like or str, optional
        For a binomial y that counts successes.
    event : optional
        The label of y that is the event. By default 1, True, or a binomial y's later label.
    dispersion : float, optional
        The negative binomial's θ, in the variance μ + μ²/θ, or the gamma's shape, in μ²/θ. By
        default it is learned.
    sigma : float, optional
        The noise sd, if known. Otherwise the posterior integrates over it.
    lam : float or str, optional
        λ, or what picks it: ``"loo"``, ``"gcv"``, ``"cp"``, ``"aic"``, ``"bic"``,
        ``"log_evidence"``, ``"cv"`` or ``"cv_1se"``. With neither ``tau`` nor ``lam``, ridge mostly
        uses leave-one-out and the others 10-fold cross-validation. Pooled, very tall and Dask fits
        may use the evidence or AIC; the report names the criterion.
    level : float
        Of all the intervals.
    standardize : bool, optional
        Put the prior on the slopes per sd of each column. Results are in the data's units either
        way. By default it is True, unless ``tau`` or ``lam`` is a number: that is in the data's
        units, with a warning if the columns' sds differ more than 20-fold.
    fit_intercept : bool
    sampler : {"auto", "nuts"}
        ``"auto"`` is exact for ridge on a Gaussian y, and otherwise a compiled sampler.
        ``"nuts"`` is ``pm.sample``.
    draws, chains : int
        Draws are per chain. By default each keeps 1,000, and runs up to 32 times as long if that is
        needed for R-hat ≤ 1.01 and an effective sample size ≥ 400. A sparse penalty's sampling
        interval uses twice ``draws`` refits, up to 2,000 at the 95% level.
    random_seed : int or None
    progressbar : bool
        Show progress for work that takes over a second.
    cv : int or scikit-learn splitter, optional
        The folds that choose λ.
    groups : array-like or str, optional
        Rows with the same label stay in one fold. The
        intervals still assume independent rows.
    errors : {"model", "robust", "HC0", "HC1", "HC2", "HC3", "CR1", "CR2"}, optional
        The model's own variance, or a sandwich in all three intervals. By default it is
        ``"robust"`` where a test rejects the model's variance. That is HC3, but never narrower than
        the model's where it rests on few rows or events. The CR kinds need ``clusters`` or
        ``pooled``, and with ``pooled`` the sandwich is by default CR2 on a factor's levels.
    clusters : array-like or str, optional
        Labels of rows that may be correlated; two columns for two-way clusters. The errors are
        then CR2 by default, or CR1 if two-way or on Dask, and λ is by default chosen on folds of
        whole clusters.
    pooled : str or list of str, optional
        Columns whose levels get a random intercept, with an sd that is learned. ``"a/b"`` nests b
        in a. In a formula, ``(1 | a)`` does the same. All the other columns may be unpenalized.
    confidence : {"auto", "ols", "ml", "firth", "debiased", None}
        ``"auto"`` takes OLS or maximum likelihood where that exists, Firth's fit where events are
        few or classes are separated, and debiasing on wide data. None skips the confidence columns.
    weights : array-like or str, optional
        They multiply each row's log-likelihood.
    weight_kind : {"precision", "frequency", "sampling"}, optional
        A precision gives row i the variance σ²/wᵢ, and is the default for a Gaussian y. A frequency
        stands for repeated rows. Sampling weights are scaled to a mean of 1, and always get the
        sandwich. Outside the Gaussian family, ``weights`` needs this argument.
    unpenalized : list of str, optional
        Columns or factors that get a flat prior.
    penalty_factor : array-like or mapping, optional
        Multiplies λ for each column.
    prior_mean : float, array-like or mapping, optional
        What each slope is shrunk toward, in the data's units.
    missing : {"raise", "drop", "impute"}
        ``"impute"`` fills the predictors' gaps several times over, by chained equations, and
        combines the fits. Rows that lack anything else are left out.
    imputations : int, optional
        How many tables it makes. By default one for each percent of incomplete rows, from 20 to 50.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    >>> result = compare(X, y, tau=10, standardize=True)
    >>> result.check.passed
    True
    >>> result.summary().loc["bmi", ["credible_low", "credible_high"]].round(1).tolist()
    [4.1, 6.7]
    """
    options = Options.among(locals()).standardizing(tau, lam)
    request = options.request
    with computing(options.shows_progress):
        each = [Pipeline(*suited(data, request), progressbar) for data in options.read_completed()]
        return make_comparison(run_each(each) if each[1:] else each[0].result())
