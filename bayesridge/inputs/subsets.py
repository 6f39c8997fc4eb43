"""Some of a data set's rows, as if the user had given just those."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.observations import Observations
from bayesridge.linear.reduced import reduce_rows
from bayesridge.linear.rows import Selection
from bayesridge.linear.working import make_problem


def subset(data: Dataset, which: Selection) -> Dataset:
    observations = observations_of(data.observations, which)
    reduced = reduce_rows(observations.rows)
    return Dataset(observations, reduced, make_problem(reduced, data.terms), [])


def observations_of(observations: Observations, which: Selection) -> Observations:
    """As if the user had given just these rows."""
    rows = observations.in_memory("Cross-validating the whole fit")[which]
    if rows.clusters is not None:
        codes = [pd.factorize(column)[0] for column in rows.clusters.T]
        rows = replace(rows, clusters=np.column_stack(codes))
    groups = None if observations.groups is None else pd.factorize(observations.groups[which])[0]
    tally, kept = replace(observations.tally, fitted=len(rows)), np.ones(len(rows), bool)
    pooling = observations.pooling.of_rows(which)[0] if observations.pooling else None
    subset = replace(observations, rows=rows, groups=groups, tally=tally, kept=kept)
    variables = {name: values[which] for name, values in observations.variables.items()}
    return replace(subset, pooling=pooling, variables=variables, gaps={})
