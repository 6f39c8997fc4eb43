"""The fitted rows as a table of the user's variables, which can be changed and encoded again."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import listed
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.formula import FormulaEncoding
from bayesridge.inputs.new_rows import NewRows
from bayesridge.inputs.variables import Variable, hidden_variables, variables
from bayesridge.linear.reduced import reduce_rows
from bayesridge.linear.working import NEEDS_DENSE, make_problem

Variables = dict[str, Variable]


def fitted_variables(data: Dataset, purpose: str) -> Variables:
    """The model's inputs, and then the other columns that name pooled levels."""
    observations = data.unstacked.observations
    rows, encoding = observations.in_memory(purpose), observations.encoding
    if rows.is_sparse:
        raise ValueError(f"{purpose} {NEEDS_DENSE}")
    found = variables(encoding, rows.X, observations.variables)
    if absent := [name for name in encoding.inputs if name not in found]:
        raise ValueError(
            f"This file holds {listed(absent)} only as the formula transformed it, and {purpose} "
            "needs its values. Fit again."
        )
    found = {name: found[name] for name in encoding.inputs}
    if pooling := observations.pooling:
        for factor, term in zip(pooling.factors, pooling.Z.terms, strict=False):
            for name, codes in zip(factor.columns, np.array(list(factor.known)).T, strict=True):
                found.setdefault(name, Variable(codes[term.codes], pooling.levels[name].values))
    return found


def as_table(known: Variables) -> pd.DataFrame:
    def column(values: Array, labels: list[object] | None) -> object:
        return values if labels is None else pd.Categorical.from_codes(values, labels)

    return pd.DataFrame({name: column(*each) for name, each in known.items()}, copy=False)


def encoded(data: Dataset, known: Variables) -> NewRows:
    """With only the formula's part of any offset."""
    given = data.observations.offset_arguments
    offset, exposure = (v if k in given else None for k, v in (("offset", 0), ("exposure", 1)))
    return data.reader.read(as_table(known), "raise", offset, exposure)


def with_variables(data: Dataset, known: Variables) -> Dataset:
    """The same rows and the same encoding, with other values. The offset stays as it is."""
    observations, new = data.observations, encoded(data, known)
    rows, pooling = replace(observations.in_memory("Imputation"), X=new.X), observations.pooling
    if pooling and new.levels:
        pooling = replace(pooling, Z=new.levels.seen)
    hidden = {}
    if isinstance(observations.encoding, FormulaEncoding):
        hidden = hidden_variables(observations.encoding, as_table(known))
    observations = replace(observations, rows=rows, pooling=pooling, variables=hidden)
    reduced = reduce_rows(rows)
    return Dataset(observations, reduced, make_problem(reduced, data.terms), data.warnings)
