"""The races of ``posterior.py`` on wide data, where nutpie takes minutes."""

from collections.abc import Iterator

from benchmarks.common import Row, data_file
from benchmarks.posterior import race


def rows() -> Iterator[Row]:
    if colon := data_file("colon.csv.gz", "tumor"):
        for penalty in ("ridge", "lasso"):
            name = "logistic, colon 62 × 2,000"
            yield race(name, colon, 0.05, penalty, family="binomial", shape=(2, 1000))
    if riboflavin := data_file("riboflavin.csv.gz", "y"):
        name = "riboflavin 71 × 4,088"
        yield race(name, riboflavin, 0.004, shape=(2, 500), repeats=1)
        yield race(name, riboflavin, None, prior="horseshoe", shape=(2, 250), repeats=1)
