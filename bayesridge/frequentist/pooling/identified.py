"""Whether the data can tell each factor's scale from the columns, the noise and the others."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from bayesridge.frequentist.families.maximum import maximum_likelihood
from bayesridge.frequentist.families.problem import FamilyProblem
from bayesridge.frequentist.families.separation import require_free_maximum
from bayesridge.frequentist.pooling.problem import PooledProblem
from bayesridge.frequentist.pooling.reml import Scales
from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import listed
from bayesridge.inputs.pooling import Pooling
from bayesridge.linear.predictor import predictor
from bayesridge.linear.random_terms import RandomDesign, RandomTerm
from bayesridge.linear.rows import Rows


def needs_shrinking(problem: PooledProblem, pooling: Pooling, learns_sigma: bool) -> bool:
    """Whether REML must give the penalized columns a prior. Refuses what even that cannot mend."""
    design, names = problem.reference.design, pooling.names
    factors = zip(names, problem.Z.terms, strict=False)
    for (name, first), (other, second) in combinations(factors, 2):
        if first.size == second.size and first.parents(second) is not None:
            raise ValueError(
                f"The pooled factors {name!r} and {other!r} group the rows in the "
                "same way, so their scales cannot be told apart. Keep one."
            )
    own, rows, Z = design.unstacked, problem.rows.plain or problem.rows, pooling.unstacked.Z
    _, F, B = predictor(own, rows.X)
    B = B @ (own.balanced.V / own.lengths[:, None] / own.balanced.s)
    crowded = own.dof <= own.rank or _fault(rows, Z, np.hstack([F, B]), names, learns_sigma)
    if crowded and (fault := _fault(rows, Z, F, names, learns_sigma)):
        raise ValueError(fault)
    if problem.family.is_quadratic:
        return bool(crowded)
    plain = FamilyProblem(design, problem.rows, problem.family)
    plain = plain.under(problem.family.settled(None))
    if crowded or maximum_likelihood(plain).separating:
        require_free_maximum(plain)
        return True
    return False


def require_bounded(scales: Scales, pooling: Pooling) -> None:
    if not (culprits := np.array(pooling.sd_names)[scales.unbounded].tolist()):
        return
    if smooths := [each.name for each in pooling.smooths if each.name in culprits]:
        fault = "fits y exactly" if scales.family.has_sigma else "separates the responses"
        raise ValueError(
            f"With no penalty {listed(smooths)} {fault}, so its λ has no estimate above 0. Lower "
            "its k, or write a spline of fixed size, such as cr(x, df=4), which shares the plain "
            "terms' penalty."
        )
    if scales.family.has_sigma:
        fault = "fit y exactly, so no noise is left to pool against"
    else:
        fault = (
            "separate the classes, or the zeros from the other counts, so the levels' sd has no "
            "finite estimate"
        )
    raise ValueError(
        f"The columns and the levels of {listed(culprits)} {fault}. Check whether y is constant "
        "within levels, and if so fit one row for each."
    )


def _fault(
    rows: Rows, Z: RandomDesign, columns: Array, names: list[str], learns_sigma: bool
) -> str:
    """What goes wrong if these orthonormal columns have a flat prior."""
    n, count = columns.shape
    w = rows.w[:, None]
    for name, term in zip(names, Z.terms, strict=False):
        (Q, R), size = term.orthonormal(rows.w), term.size
        rank = np.count_nonzero(np.einsum("aal->al", R))
        within = np.sqrt(w) * (columns - Q.matrix @ (Q.transposed @ (w * columns)))
        varying = int((np.linalg.svd(within, compute_uv=False) > 1e-7).sum()) if count else 0
        is_crowded = learns_sigma and n <= rank + varying
        if term.width > 1 and (is_crowded or n < size * term.width):
            return (
                f"The pooled factor {name!r} has {term.width} random coefficients for each of "
                f"{size:,} levels, more than {n:,} rows can identify. Drop some of its slopes, as "
                f"in (1 | {name}), or pool a coarser factor."
            )
        if any(_is_reproduced(rows.w, term, a, columns) for a in range(term.width)):
            return (
                f"The unpenalized columns reproduce the {size:,} levels of the pooled factor "
                f"{name!r}, so nothing is left to learn its scale from. Drop or penalize the "
                "columns that are constant within its levels, or leave it out of pooled."
            )
        if is_crowded:
            return (
                f"The pooled factor {name!r} has {size:,} levels for {n:,} rows, too many to tell "
                "its scale from the noise. Pool a coarser factor, or pass sigma."
            )
    return ""


def _is_reproduced(w: Array, term: RandomTerm, column: int, columns: Array) -> bool:
    """Whether the orthonormal columns span all the levels' copies of one of the term's."""
    Q = replace(term, values=term.values[:, [column]]).orthonormal(w)[0]
    return bool(
        w @ Q.values[:, 0] ** 2 - ((Q.transposed @ (w[:, None] * columns)) ** 2).sum() < 1e-9
    )
