"""Sandwich errors from their definitions, with matrices of n × n."""

import numpy as np
from scipy.linalg import block_diag, sqrtm


def hc(estimator, hat, y, kind):
    """The covariance of estimator @ y."""
    slack, n = 1 - np.diag(hat), len(y)
    factor = {"HC0": 1, "HC1": n / (n - np.trace(hat)), "HC2": 1 / slack, "HC3": slack**-2}[kind]
    return (estimator * (y - hat @ y) ** 2 * factor) @ estimator.T


def cr1(estimator, hat, y, labels):
    n, count, e = len(y), len(set(labels)), y - hat @ y
    meat = np.outer(e, e) * np.equal.outer(labels, labels)
    return count / (count - 1) * (n - 1) / (n - np.trace(hat)) * estimator @ meat @ estimator.T


def cr2(estimator, hat, y, labels):
    """The covariance, and Hotelling's η from the variance of each entry as a quadratic form in y.

    The labels must be sorted.
    """
    left, q = np.eye(len(y)) - hat, len(estimator)
    blocks = [(left @ left.T)[np.ix_(labels == g, labels == g)] for g in np.unique(labels)]
    adjust = block_diag(*map(_inverse_root, blocks))
    same = np.equal.outer(labels, labels)

    def forms(rows):
        a = rows @ adjust
        return np.array([[left.T @ (np.outer(s, t) * same) @ left for t in a] for s in a])

    raw = forms(estimator)
    standard = forms(np.linalg.inv(sqrtm(np.einsum("stii->st", raw))) @ estimator)
    variance = ((standard + standard.swapaxes(2, 3)) ** 2).sum() / 2
    return raw @ y @ y, q * (q + 1) / variance


def _inverse_root(matrix):
    values, vectors = np.linalg.eigh(matrix)
    keep = values > 1e-10
    return vectors[:, keep] / np.sqrt(values[keep]) @ vectors[:, keep].T
