"""From the user's X, y and per-row arguments to an encoding and validated rows.

``given`` holds those of the arguments in ``extras.py`` that the user passed, by name.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import listed, warn
from bayesridge.inputs import formula
from bayesridge.inputs.cases import Cases, padding_columns, padding_warnings, select_cases
from bayesridge.inputs.columns import as_vector, other_columns, require_finite, tidy
from bayesridge.inputs.encoding import (
    Encoding,
    encode_known,
    formula_offsets,
    learn_table,
    level_counts,
)
from bayesridge.inputs.extras import EXTRAS, named_columns, read_extra
from bayesridge.inputs.frames import (
    STAYS_SPARSE,
    Table,
    as_csr,
    dense,
    is_worth_sparse,
    read_column,
    read_table,
)
from bayesridge.inputs.levels import column_levels, label_codes
from bayesridge.inputs.notation import Product, term_name
from bayesridge.inputs.observations import Observations, Tally, few_values
from bayesridge.inputs.parsing import Parsed, parse
from bayesridge.inputs.pooling import learn_pooling, pooled_columns, read_pooled
from bayesridge.inputs.products import Term
from bayesridge.inputs.responses import Response, read_response
from bayesridge.inputs.slopes import Bracket
from bayesridge.inputs.survival import intervals, read_survival
from bayesridge.inputs.variables import hidden_variables
from bayesridge.linear.rows import Rows

PooledColumns = dict[str, list[str]]  # those of each pooled factor


def read_arrays(
    X: Any,
    y: Any,
    given: Mapping[str, Any],
    missing: str,
    response: Response,
    pooled: Sequence[str],
    may_be_sparse: bool,
) -> Observations:
    """Read X and y, in memory."""
    is_sparse = (
        sparse.issparse(X) and X.ndim == 2 and is_worth_sparse(X.shape[0], X.shape[1], X.nnz)
    )
    if is_sparse and may_be_sparse:
        return _read_sparse(X, y, given, missing, response)
    table = read_table(X, "X")
    if is_sparse:
        warn(f"This call makes X dense, and may take very long. {STAYS_SPARSE}")
    if padding := padding_columns(table.frame) if table.named else []:
        table = replace(table, frame=table.frame.drop(columns=padding))
    factors = pooled_columns(pooled, table)
    cases = read_cases(table, y, given, missing, factors, response.kind == "survival")
    cases.require_rows()
    cases.require_complete((frame := cases.frames["X"]).columns)
    counts = level_counts(frame, other_columns(frame))
    encoding = learn_table(frame.columns.tolist(), counts, _is_tabulated(cases))
    if may_be_sparse and is_worth_sparse(len(frame), len(encoding.layout.names), frame.size):
        encoding = replace(encoding, is_sparse=True)
    observations = _observations(encoding, encode_known(encoding, frame), cases, response)
    if factors:
        pooling = learn_pooling(factors, cases.frames["pooled"], _weights(cases), {}, [], {})
        observations = replace(observations, pooling=pooling)
    name = ", ".join(cases.frames["y"]) if response.kind == "survival" else getattr(y, "name", None)
    return replace(
        observations,
        named=table.named,
        response_name=name if name and isinstance(name, str) else "y",
        warnings=observations.warnings + padding_warnings(padding),
    )


def _read_sparse(
    X: Any, y: Any, given: Mapping[str, Any], missing: str, response: Response
) -> Observations:
    """The rows' sums stand in for X, since they are missing just where it has a gap."""
    X = as_csr(X)
    encoding = Encoding([f"x{j}" for j in range(X.shape[1])], {}, is_sparse=True)
    cases = read_cases(
        Table(pd.DataFrame({"X": abs(X).sum(axis=1)}), False, False), y, given, missing, {}
    )
    cases.require_rows()
    require_finite(X := X[cases.kept], encoding.inputs, cases.frames["y"].index)
    return replace(_observations(encoding, X, cases, response), named=False)


def read_formula(
    text: str,
    data: Any,
    given: Mapping[str, Any],
    missing: str,
    response: Response,
    pooled: Sequence[str],
    may_be_sparse: bool,
) -> Observations:
    """Read a formula and its table."""
    table = None if data is None else read_table(data, "The table")
    if table is None or not table.named:
        raise TypeError(
            f"X is the text {text!r}, so it is read as a formula, and the second argument must be "
            "a table with named columns: compare('y ~ a + b', frame)."
        )
    factors, padding = (
        pooled_columns(read_pooled(text, pooled), table),
        padding_columns(table.frame),
    )
    besides = named_columns(given, table) + _members(factors) + padding
    parsed = parse(text, table.frame, besides, factors, response.kind)
    if parsed.strata and "strata" in given:
        raise ValueError(f"The formula {text!r} gives the strata, so leave strata= out.")
    extras: dict[str, Any] = {"strata": parsed.strata} if parsed.strata else {}
    given = {**given, **extras}
    if response.kind == "labels" and len(parsed.responses) == 2:
        if "trials" in given:
            raise ValueError(f"The cbind in {text!r} gives the trials, so leave trials= out.")
        response = read_response(response.kind, response.event, has_trials=True)
        extras["trials"] = None
    tables = {"the table": replace(table, frame=table.frame[parsed.variables])}
    fixed = {name for each in (*parsed.responses, *parsed.offsets) for name in each.variables}
    fillable = [name for name in parsed.inputs if name not in fixed]
    tables |= _extra_tables(table, given, factors)
    cases = select_cases(tables, missing, [table.frame], fillable)
    cases.require_rows()
    if "trials" not in given | extras:  # a row of no trials need not be complete
        cases.require_complete(fillable)
    left = formula.response(parsed, cases.frames["the table"], response.kind == "survival")
    cases = replace(cases, frames=cases.frames | left).with_trials()
    cases.require_rows()
    frames, weights, pooling = cases.frames, _weights(cases), None
    encoding, matrix, values = formula.learn_formula(
        parsed, frames["the table"], _is_tabulated(cases), weights, may_be_sparse
    )
    if factors or encoding.smooths:
        brackets = _brackets(parsed, encoding, pooled_columns(pooled, table))
        labels = frames.get("pooled", pd.DataFrame())
        pooling = learn_pooling(factors, labels, weights, brackets, encoding.smooths, values)
    if parts := formula_offsets(encoding, values):
        parts += [EXTRAS["offset"].values(frames["offset"])] if "offset" in frames else []
        total = pd.DataFrame({"offset": np.sum(parts, axis=0)}, index=frames["y"].index)
        cases = replace(cases, frames=frames | {"offset": total})
    observations = _observations(encoding, matrix, cases, response)
    warnings = parsed.warnings + padding_warnings(padding if parsed.has_dot else [])
    return replace(
        observations,
        pooling=pooling,
        variables=hidden_variables(encoding, frames["the table"]),
        has_intercept=parsed.has_intercept,
        is_logged=parsed.responses[0].is_logarithm,
        warnings=observations.warnings + warnings,
        extras=extras,
        response_name=parsed.response_name,
    )


def _brackets(
    parsed: Parsed, encoding: formula.FormulaEncoding, named: PooledColumns
) -> dict[str, list[tuple[list[Term], bool]]]:
    """Each bracket's terms. A factor that ``pooled`` has ``named`` has an intercept in any case."""

    def term(product: Product) -> Term:
        return Term(term_name(product), [encoding.learned[e.text].part for e in product], 0)

    found = {}
    for factor, brackets in parsed.brackets.items():
        if factor in named and not any(() in each.products for each in brackets):
            brackets = [Bracket([()]), *brackets]
        found[factor] = [(list(map(term, each.products)), each.is_correlated) for each in brackets]
    return found


def _weights(cases: Cases) -> Array:
    """What each row counts for in a mean."""
    given = (name for name in ("weights", "trials") if name in cases.frames)
    return prod(
        (EXTRAS[n].values(cases.frames[n]) for n in given), start=np.ones(len(cases.frames["y"]))
    )


def read_cases(
    table: Table,
    y: Any,
    given: Mapping[str, Any],
    missing: str,
    factors: PooledColumns,
    is_survival: bool = False,
) -> Cases:
    """Each argument's rows that count."""
    column = read_survival(y) if is_survival else read_column(y, "y")
    tables = {
        "X": predictors(table, given, factors),
        "y": column if is_survival else replace(column, frame=column.frame.set_axis(["y"], axis=1)),
        **_extra_tables(table, given, factors),
    }
    sheet = [column.frame, table.frame]
    return select_cases(tables, missing, sheet, tables["X"].frame.columns).with_trials()


def predictors(table: Table, given: Mapping[str, Any], factors: PooledColumns) -> Table:
    """X without the columns that other arguments name."""
    if taken := named_columns(given, table) + _members(factors):
        table = replace(table, frame=table.frame.drop(columns=taken))
    if not len(table.frame.columns) and not factors:
        raise ValueError("X has no columns to fit. Pass at least one predictor.")
    return table


def make_rows(
    matrix: Array, cases: Cases, response: Response, cluster_codes: Callable[[pd.DataFrame], Array]
) -> tuple[Rows, Tally]:
    """The rows that are fitted, and what became of the user's."""
    frames = cases.frames
    numeric = (name for name in ("weights", "offset", "exposure", "trials") if name in frames)
    values: dict[str, Any] = {name: EXTRAS[name].values(frames[name]) for name in numeric}
    if "exposure" in values:
        values["offset"] = values.pop("exposure") + values.get("offset", 0)
    y = response.values(frames["y"], values.get("trials"))
    is_close = partial(np.isclose, rtol=1e-14, atol=0)
    suspects = np.flatnonzero(is_close(dense(matrix[:20]), y[:20, None]).all(axis=0))[:50]
    copies = {int(j) for j in suspects if is_close(dense(matrix[:, [j]])[:, 0], y).all()}
    if "trials" in values:
        y, values["weights"] = y / values["trials"], values.get("weights", 1) * values["trials"]
    distinct = {"y": few_values(y)}
    if "clusters" in frames:
        values["clusters"] = cluster_codes(frames["clusters"])
        distinct |= dict(
            zip(frames["clusters"], map(few_values, values["clusters"].T), strict=True)
        )
    if response.kind == "survival":
        strata = label_codes(frames["strata"]) if "strata" in frames else np.zeros(len(y))
        values["times"] = np.column_stack([intervals(frames["y"]), strata])
    if "offset" in values and response.kind == "numbers":
        y = y - values["offset"]
    weightless = len(cases.kept) - len(y) - cases.incomplete - cases.empty
    tally = Tally(len(y), cases.incomplete, weightless, cases.gaps, distinct, copies, cases.empty)
    return replace(Rows(matrix, y), **values), tally


def new_weights(weights: Any, count: int, name: str = "weights") -> Array:
    """The precisions or the trials of new rows: one number for all, or one each."""
    given = np.full(count, weights) if np.isscalar(weights) else weights
    values = as_vector(tidy(read_column(given, name).frame), name)
    if len(values) != count or (values <= 0).any():
        raise ValueError(f"{name} must be one positive number, or one for each of {count:,} rows.")
    return values


def _is_tabulated(cases: Cases) -> bool:
    return bool({"trials", "weights", "exposure"} & set(cases.frames))


def _members(factors: PooledColumns) -> list[str]:
    return list(dict.fromkeys(name for columns in factors.values() for name in columns))


def _extra_tables(
    table: Table, given: Mapping[str, Any], factors: PooledColumns
) -> dict[str, Table]:
    """The per-row arguments, with the pooled factors' columns as one more."""
    labels = {"pooled": replace(table, frame=table.frame[_members(factors)])} if factors else {}
    return labels | {name: read_extra(name, value, table) for name, value in given.items()}


def _observations(
    encoding: Encoding, matrix: Array, cases: Cases, response: Response
) -> Observations:
    frames = cases.frames
    response = response.learn(frames["y"])
    rows, tally = make_rows(matrix, cases, response, label_codes)
    warnings = []
    if response.classes and (unused := column_levels("y", frames["y"].iloc[:, 0]).declared):
        warnings.append(f"No row has the class {listed(unused)}, so the model leaves it out.")
    return Observations(
        encoding=encoding,
        rows=rows,
        named=True,
        tally=tally,
        response=response.kind,
        labels=response.labels,
        classes=response.classes,
        warnings=warnings,
        strata=column_levels("strata", frames["strata"]["strata"]) if "strata" in frames else None,
        index=frames["y"].index,
        kept=cases.kept,
        gaps={name: gaps[cases.kept] for name, gaps in cases.filled.items()},
        groups=EXTRAS["groups"].values(frames["groups"]) if "groups" in frames else None,
    )
