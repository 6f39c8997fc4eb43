"""The joint test of a factor, a spline or a list of columns."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from bayesridge.comparison.analysis import Analysis
from bayesridge.ground.messages import listed
from bayesridge.inputs.by_column import select


def joint_test(analysis: Analysis, terms: Any) -> pd.Series:
    """That all these terms' slopes are 0, by the confidence interval's method and errors."""
    design = analysis.data.design
    keys = [terms] if isinstance(terms, str) or not isinstance(terms, Iterable) else list(terms)
    if not keys:
        raise ValueError("terms is empty. Name at least one.")
    columns = np.unique([j for key in keys for j in select(design.terms.layout, key, "terms")])
    if not np.isin(columns, design.fitted).any():
        raise ValueError(
            f"{listed(design.terms.named(columns))} has no slope to test: it is constant, or a "
            "reference level. Name another term, or the whole factor."
        )
    test = analysis.confidence.test(np.intersect1d(columns, design.fitted))
    return pd.Series(test._asdict(), dtype=float, name=", ".join(map(str, keys)))
