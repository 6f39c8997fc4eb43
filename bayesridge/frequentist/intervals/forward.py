"""Forward selection by extended BIC: the unshrunk start and noise estimate for debiasing."""

from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.linalg import solve_triangular

from bayesridge.ground.arrays import Array, column_squares

_PATIENCE = 6  # steps past the best model so far: correlated effects can hide each other


@dataclass(frozen=True)
class Selection:
    """A least-squares fit on a few columns, where A[:, chosen] = QR."""

    chosen: Array
    Q: Array
    R: Array
    theta: Array
    residual: Array


def most_columns(dof: int, p: int) -> int:
    """Past about n/log p columns, noise alone can be fitted as well as signal."""
    return int(min(p, dof - 1, dof / 2, max(1.5 * dof / np.log(max(p, 2)), 1)))


def price(k: int, p: int, dof: int, extended: bool) -> float:
    """BIC's price for k of p columns. The ``extended`` one pays for the search too."""
    models = special.gammaln(p + 1) - special.gammaln(k + 1) - special.gammaln(p - k + 1)
    return float(k * np.log(dof) + 2 * models * extended)


def select(A: Array, y: Array, dof: int, sigma: float | None) -> Selection:
    """The best model on the forward path, after dropping columns that later ones made needless."""
    p = A.shape[1]
    squares = column_squares(A)
    total = y @ y + 1e-300

    def ebic(rss: float, k: int) -> float:
        # Counting only the degrees of freedom that are left keeps small samples from overfitting.
        fit = rss / sigma**2 if sigma else (dof - k) * np.log(max(rss / total, 1e-24))
        return float(fit + price(k, p, dof, extended=p > dof / 2))

    basis, residual, left = np.zeros((0, len(y))), y, squares.copy()
    order: list[int] = []
    scores = [ebic(float(y @ y), 0)]
    while len(order) < min(most_columns(dof, p), int(np.argmin(scores)) + _PATIENCE):
        usable = left > 1e-10 * squares
        if not usable.any():
            break
        gain = np.abs(residual @ A) / np.sqrt(np.where(usable, left, 1))
        j = int(np.argmax(np.where(usable, gain, -1)))
        direction = A[:, j]
        for _ in range(2):
            direction = direction - (basis @ direction) @ basis
        direction /= np.linalg.norm(direction)
        basis, residual = (
            np.vstack([basis, direction]),
            residual - (direction @ residual) * direction,
        )
        left -= (direction @ A) ** 2
        order.append(j)
        scores.append(ebic(residual @ residual, len(order)))

    # Walk back from the far end too: an early proxy may be needless once the true columns are in.
    best, best_score = order[: np.argmin(scores)], min(scores)
    while order:
        fit = fit_columns(A, y, order)
        if (score := ebic(float(fit.residual @ fit.residual), len(order))) < best_score:
            best, best_score = order.copy(), score
        inverse = solve_triangular(fit.R, np.eye(len(order)))
        order.pop(int(np.argmin(fit.theta[order] ** 2 / column_squares(inverse.T))))
    return fit_columns(A, y, best)


def fit_columns(A: Array, y: Array, chosen: list[int]) -> Selection:
    Q, R = np.linalg.qr(A[:, chosen])
    theta = np.zeros(A.shape[1])
    if chosen:
        theta[chosen] = solve_triangular(R, Q.T @ y)
    return Selection(np.array(chosen, dtype=int), Q, R, theta, y - Q @ (Q.T @ y))
