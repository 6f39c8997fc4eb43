"""Rubin's rules, for estimates from several completed tables. Arrays have a row for each table."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from bayesridge.frequentist.intervals.base import confidence_columns
from bayesridge.frequentist.intervals.joint import JointTest
from bayesridge.ground.arrays import Array, Columns


class Pooled(NamedTuple):
    estimate: Array
    se: Array
    df: Array  # Barnard and Rubin's (1999)
    missing_information: Array


def pool(estimates: Array, se: Array, complete_df: Array | float) -> Pooled:
    """``complete_df`` are the degrees of freedom that one table would have."""
    count = len(estimates)
    between = (1 + 1 / count) * estimates.var(axis=0, ddof=1)
    total = (se**2).mean(axis=0) + between
    with np.errstate(divide="ignore", invalid="ignore"):
        share = np.where(total == 0, 0, between / total)
        observed = (1 + 1 / complete_df) / (1 + 3 / complete_df) * complete_df * (1 - share)
        df = 1 / (share**2 / (count - 1) + 1 / observed)
    return Pooled(estimates.mean(axis=0), np.sqrt(total), df, share + (1 - share) * 2 / (df + 3))


def pooled_confidence(each: list[Columns], residual_df: float, level: float) -> Columns:
    """From each table's confidence columns. One table's are left as they are."""
    if len(each) == 1:
        return each[0]
    estimates, se, df = (
        np.array([own[f"confidence_{name}"] for own in each if f"confidence_{name}" in own])
        for name in ("estimate", "se", "df")
    )
    found = pool(estimates, se, np.fmin(df.mean(axis=0), residual_df) if len(df) else residual_df)
    return confidence_columns(found.estimate, found.se, level, found.df) | {
        "confidence_df": found.df,
        "missing_information": found.missing_information,
    }


def pooled_test(each: list[JointTest]) -> JointTest:
    """The rule D₂ of Li, Meng, Raghunathan and Rubin (1991), on χ² with the tests' p-values."""
    count, k = len(each), each[0].df
    squares = special.chdtri(k, np.maximum([test.p_value for test in each], 1e-300))
    rise = (1 + 1 / count) * np.sqrt(squares).var(ddof=1)
    statistic = max((squares.mean() / k - (count + 1) / (count - 1) * rise) / (1 + rise), 0)
    df = k ** (-3 / count) * (count - 1) * (1 + 1 / max(rise, 1e-6)) ** 2
    return JointTest(float(statistic), k, float(df), float(special.fdtrc(k, df, statistic)))


def median_table(tests: list[pd.DataFrame]) -> pd.DataFrame:
    """For tests whose degrees of freedom differ from table to table (Eekhout et al. 2017)."""
    return pd.concat(tests).groupby(level=0, sort=False).median() if tests[1:] else tests[0]
