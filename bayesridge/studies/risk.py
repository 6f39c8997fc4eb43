"""Bias, variance and error of the estimate along λ, for a true β on a given design."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesridge.frequentist.intervals.least_squares import ols_variance
from bayesridge.frequentist.penalties.base import (
    Penalty,
    Smoother,
    default_lams,
    zero_lam_warnings,
)
from bayesridge.frequentist.solution import stalls
from bayesridge.ground.arrays import Array, column_squares, slices
from bayesridge.ground.limits import require_memory
from bayesridge.ground.parallel import advance, run
from bayesridge.ground.seeds import stream
from bayesridge.inputs.dataset import Dataset
from bayesridge.linear.targets import Targets
from bayesridge.linear.working import WorkingProblem
from bayesridge.studies.study import require_repeats


def risk(
    data: Dataset,
    penalty: Penalty,
    beta: Array,
    sigma: float,
    lams: Array | None,
    repeats: int,
    seed: int,
) -> tuple[pd.DataFrame, list[str]]:
    """The table by λ, and any warnings. The free columns' true slopes do not matter."""
    design, theta = data.design, data.design.theta_of(beta)
    slopes = data.coefficients[1 + design.fitted]
    noiseless = replace(data.problem, y=design.A @ theta)
    if lams is None:
        lams = default_lams(penalty, _noisy(noiseless, sigma, stream(0, "risk grid")))
    warnings = zero_lam_warnings(penalty, design, lams, "Least squares")
    if isinstance(penalty, Smoother):
        columns, misfit = _exact(penalty, noiseless, slopes, theta, sigma, lams)
    else:
        columns, misfit, converged = _simulated(
            penalty, noiseless, slopes, theta, sigma, lams, repeats, seed
        )
        warnings += stalls(converged)
    table = pd.DataFrame(columns, index=pd.Index(lams, name="lam"))
    table.insert(2, "mse", table["bias2"] + table["variance"])
    unique = design.rank == len(design.penalized)
    table.insert(3, "ols_mse", sigma**2 * ols_variance(design, slopes).sum() if unique else np.nan)
    q = len(design.R)
    table["prediction_error"] = sigma**2 + (misfit + q * sigma**2) / design.n
    table["ols_prediction_error"] = sigma**2 * (1 + (q + design.rank) / design.n)
    return table, warnings


def _noisy(noiseless: WorkingProblem, sigma: float, rng: np.random.Generator) -> WorkingProblem:
    return replace(noiseless, y=noiseless.y + sigma * rng.standard_normal(len(noiseless.y)))


def _exact(
    penalty: Penalty,
    noiseless: WorkingProblem,
    slopes: Targets,
    theta: Array,
    sigma: float,
    lams: Array,
) -> tuple[dict[str, Array], Array]:
    assert isinstance(penalty, Smoother)
    design = noiseless.design
    bias = penalty.path(noiseless, lams).thetas - theta[:, None]
    columns = {
        "bias2": column_squares(slopes.loading @ bias),
        "variance": sigma**2 * penalty.sampling_variance(design, slopes, lams).sum(axis=0),
    }
    wobble = sigma**2 * column_squares(1 - penalty.shrinkage(design, lams))
    return columns, column_squares(design.A @ bias) + wobble


def _simulated(
    penalty: Penalty,
    noiseless: WorkingProblem,
    slopes: Targets,
    theta: Array,
    sigma: float,
    lams: Array,
    repeats: int,
    seed: int,
) -> tuple[dict[str, Array], Array, bool]:
    require_repeats(repeats)
    require_memory(2 * repeats * len(lams), f"{repeats:,} repeats at each λ", "Lower repeats.")

    def batch(part: slice) -> tuple[Array, list[Array], Array, bool]:
        total, squares = np.zeros((len(slopes), len(lams))), []
        misfit, converged = np.zeros(len(lams)), True
        for repeat in range(part.start, part.stop):
            path = penalty.path(_noisy(noiseless, sigma, stream(seed, "risk", repeat)), lams)
            errors = slopes.loading @ (path.thetas - theta[:, None])
            total += errors
            squares.append(column_squares(errors))
            misfit += column_squares(noiseless.design.A @ path.thetas - noiseless.y[:, None])
            converged &= path.converged
            advance()
        return total, squares, misfit, converged

    parts = run(batch, slices(repeats, np.ceil(repeats / 16)), "Simulating", steps=repeats)
    totals, squares, misfits, converged = zip(*parts, strict=True)
    errors = np.vstack(squares)
    mse = errors.mean(axis=0)
    # The squared mean error overstates the squared bias by the variance over the repeats.
    bias2 = np.maximum(
        (repeats * column_squares(np.sum(totals, axis=0) / repeats) - mse) / (repeats - 1), 0
    )
    columns = {
        "bias2": bias2,
        "variance": np.maximum(mse - bias2, 0) + sigma**2 * slopes.free_variance.sum(),
        "mse_se": errors.std(axis=0, ddof=1) / np.sqrt(repeats),
    }
    return columns, np.sum(misfits, axis=0) / repeats, all(converged)
