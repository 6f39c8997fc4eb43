"""How often each interval covers a true β on a given design."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesridge.comparison.pipeline import make_fitter
from bayesridge.comparison.reference import Coding, coding, mixed
from bayesridge.comparison.request import Request
from bayesridge.comparison.summaries import term_index
from bayesridge.frequentist.families.separation import SeparationError
from bayesridge.frequentist.intervals.least_squares import ols_serves
from bayesridge.frequentist.intervals.nodewise import Nodewise
from bayesridge.frequentist.solution import stalls
from bayesridge.frequentist.tuning.crossval import UndefinedError
from bayesridge.ground.arrays import Array, Columns, slices
from bayesridge.ground.messages import listed
from bayesridge.ground.parallel import advance, run
from bayesridge.ground.seeds import stream
from bayesridge.linear.rows import add_up
from bayesridge.linear.targets import Targets, coefficients
from bayesridge.studies.closed_form import closed_form, has_closed_form
from bayesridge.studies.study import Study, require_repeats
from bayesridge.studies.truth import World, make_world

KINDS = ("credible", "sampling", "confidence")


@dataclass(frozen=True)
class Outcome:
    table: pd.DataFrame
    simulated: tuple[str, ...]
    confidence_method: str | None
    warnings: list[str]


def coverage(study: Study) -> Outcome:
    """Closed forms where they exist, and simulation for the rest."""
    data, request, design = study.data, study.request, study.data.design
    method = request.confidence
    if (fitter := make_fitter(data, request)).is_least_squares:  # else it depends on the response
        method = fitter.unpenalized.method(method)
    elif method == "auto" and not (ols_serves(design) or data.observations.pooling):
        method = "debiased"
    rows = coding(data)
    exact = (
        closed_form(study, rows.targets[1 + rows.columns], method == "ols")
        if has_closed_form(study)
        else {}
    )
    simulated = tuple(kind for kind in KINDS[: 3 if method else 2] if kind not in exact)
    found, warnings = _simulate(study, rows, method, simulated) if simulated else ({}, [])
    results = {kind: np.full((3, len(rows.columns)), np.nan) for kind in KINDS} | exact | found

    columns = {kind: results[kind][0] for kind in KINDS}
    for kind in KINDS:
        rate = columns[kind]
        variance = rate * (1 - rate) / results[kind][2] if kind in simulated else 0 * rate
        columns[f"{kind}_se"] = np.sqrt(variance)
    columns |= {f"{kind}_width": results[kind][1] for kind in KINDS}
    table = pd.DataFrame(columns, index=rows.columns).reindex(np.arange(len(design.sd)))
    table.insert(0, "true_beta", np.nan if study.beta is None else rows.matrix[1:, 1:] @ study.beta)
    return Outcome(table.set_axis(term_index(data.terms.names)), simulated, method, warnings)


def _simulate(
    study: Study, rows: Coding, method: str | None, kinds: tuple[str, ...]
) -> tuple[dict[str, Array], list[str]]:
    """By kind of interval, rows of coverages, mean widths and usable repeats; and warnings."""
    require_repeats(study.repeats)
    settings = study.request.chains
    request = replace(study.request, refits=settings.draws, confidence=method)
    world = make_world(study.data, request)
    design = world.responder.design
    slopes = mixed(rows.matrix, coefficients(design))[1 + rows.columns]
    nodewise = Nodewise(design, repeated=slopes)

    def once(repeat: int) -> tuple[Array, ...]:
        rng = stream(settings.seed, "coverage", repeat)
        beta = study.draw_beta(rng)
        truth, y = (rows.matrix[1:, 1:] @ beta)[rows.columns], world.respond(study, beta, rng)
        if len(design.redundant):  # their effects are in the columns that add up to them
            truth = slopes.at(world.responder(world.mean(beta))[0], design.theta_of(beta))
        reseeded = replace(request, chains=replace(settings, seed=int(rng.integers(2**63))))
        advance()
        try:
            columns, trouble = _analysed(world, y, reseeded, nodewise, slopes, kinds)
        except (SeparationError, UndefinedError):
            if request.is_quadratic:
                raise
            return np.zeros((len(kinds), 3, len(slopes))), np.array([0, 0, 1])
        return np.array([_score(columns, kind, truth) for kind in kinds]), np.array([*trouble, 0])

    def batch(part: slice) -> tuple[Array, ...]:
        return add_up([once(repeat) for repeat in range(part.start, part.stop)])

    # The first repeat runs alone: it meets any refusal, and does the work that all will share.
    parts = [once(0)]
    later = [slice(part.start + 1, part.stop + 1) for part in slices(study.repeats - 1, 10)]
    parts += run(batch, later, "Simulating", steps=study.repeats - 1)
    totals, (stalled, split, unfit) = add_up(parts)
    warnings = stalls(not stalled)
    if unfit:
        cause = (
            f"{unfit} of {study.repeats} simulated responses could not be fitted: they had too few "
            "events, or an unpenalized column separated them."
        )
        if unfit > study.repeats / 2:
            raise ValueError(f"{cause} Check true_intercept and true_beta.")
        warnings.append(f"{cause} The coverage is that of the others.")
    if split:
        warnings.append(
            f"In {split} of {study.repeats} repeats the chains disagreed on σ, so the credible "
            "interval's coverage is that of unreliable draws. Pass sigma, or a larger tau."
        )
    usable, fitted = totals[:, 2:], study.repeats - unfit
    for kind, (counts,) in zip(kinds, usable, strict=True):
        if (gaps := (counts > 0) & (counts < fitted)).any():
            warnings.append(
                f"The {kind} interval of {listed(design.terms.named(rows.columns[gaps]))} was NaN "
                f"in up to {1 - counts[gaps].min() / fitted:.1%} of the repeats, as it is when a "
                "two-way variance is negative. The coverage is that of the others."
            )
    usable = np.where(usable > 0, usable, np.nan)
    means = np.concatenate([totals[:, :2] / usable, usable], axis=1)
    return dict(zip(kinds, means, strict=True)), warnings


def _analysed(
    world: World,
    y: Array,
    request: Request,
    nodewise: Nodewise,
    slopes: Targets,
    kinds: tuple[str, ...],
) -> tuple[Columns, list[bool]]:
    """The intervals; and whether the solver stalled, and whether the chains disagreed on σ."""
    if not request.is_quadratic and np.count_nonzero(y != np.median(y)) < 2:
        raise SeparationError("There are too few events.")
    analysis = world.analyse(y, request, nodewise)
    if "credible" not in kinds:
        return analysis.confidence.at(slopes, request.level), [False, False]
    columns, sampled = analysis.columns(slopes), analysis.sampled
    split = sampled.every_chain is not None and bool(sampled.sigma_modes)
    return columns, [not analysis.solution.converged, split]


def _score(columns: Columns, kind: str, truth: Array) -> Array:
    """Whether each interval covers, its width, and whether it exists. All are 0 if it does not."""
    low, high = columns[f"{kind}_low"], columns[f"{kind}_high"]
    exists = ~np.isnan(low)
    return np.array([(low <= truth) & (truth <= high), np.where(exists, high - low, 0), exists])
