"""A formula's text: its terms, the columns it reads, and where it may not mean what was typed."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import pandas as pd
from formulaic import Formula
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.algos.tokenize import tokenize
from formulaic.parser.types import ASTNode

from bayesridge.ground.messages import hint
from bayesridge.inputs.columns import other_columns
from bayesridge.inputs.expressions import ALLOWED, Expression, read_expression


@dataclass(frozen=True)
class Parsed:
    """A formula checked against a table's columns."""

    text: str
    response: Expression
    terms: dict[str, list[Expression]]  # each term is the product of its expressions
    has_intercept: bool
    inputs: list[str]  # the columns that the terms read, in the table's order
    warnings: list[str]

    @property
    def variables(self) -> list[str]:
        return list(dict.fromkeys(self.response.variables + self.inputs))


def parse(text: str, frame: pd.DataFrame, besides: list[str]) -> Parsed:
    """Read ``y ~ ...``, where ``.`` stands for the columns ``besides`` these and the response's."""
    try:
        _refuse_random_effects(text)
        return _parse(text, frame, besides)
    except (FormulaicError, SyntaxError) as error:
        why = str(error).partition("\n")[0]  # formulaic goes on in a terminal's colour codes
        raise ValueError(f"The formula {text!r} cannot be evaluated: {why} {ALLOWED}") from error


def _refuse_random_effects(text: str) -> None:
    """A bar in brackets is lme4's (1 | firm). The bar in I(a | b) is inside one Python token."""
    depth = 0
    for token, following in pairwise(tokenize(text)):
        depth += (token.token == "(") - (token.token == ")")
        if depth and token.token in ("|", "||"):
            raise ValueError(
                f"A random effect such as (1 | {following.token}) works only in compare(), and "
                f"only as an intercept: add + (1 | {following.token}) there, or pass "
                f"pooled=[{following.token!r}]. Elsewhere, and for slopes, write a term such as "
                f"C({following.token}) or x:C({following.token}), whose levels the penalty shrinks."
            )


def without(parsed: Parsed, pooled: Collection[str]) -> Parsed:
    """A term that is just a pooled factor has no columns of its own."""
    if parsed.response.is_name and parsed.response.text in pooled:
        raise ValueError(f"pooled names the response, {parsed.response.text!r}. Name a factor.")
    terms = {
        name: term
        for name, term in parsed.terms.items()
        if ":".join(re.sub(r"^C\((.*)\)$", r"\1", each.text) for each in term) not in pooled
    }
    if not terms:
        raise ValueError(f"The formula {parsed.text!r} has only pooled factors. Add a predictor.")
    read = {name for term in terms.values() for each in term for name in each.variables}
    return replace(parsed, terms=terms, inputs=[name for name in parsed.inputs if name in read])


def _parse(text: str, frame: pd.DataFrame, besides: list[str]) -> Parsed:
    tree = DefaultFormulaParser().get_ast(text)
    if _symbol(tree) != "~" or len(tree.args) != 2 or "|" in map(_symbol, _walk(tree)):
        raise ValueError(f"The formula {text!r} must have the form 'y ~ a + b'.")
    left, right = tree.args
    if isinstance(left, ASTNode) or left.kind.value == "value":
        raise ValueError(
            f"The formula {text!r} must have one numeric response left of ~. Put arithmetic "
            "inside I(...), as in I(a - b) ~ x."
        )
    columns = frame.columns.tolist()
    expressions = _expressions(tree, columns)
    response = expressions[left.token]
    excluded = {*besides, *response.variables}
    context = {
        "__formulaic_variables_available__": [name for name in columns if name not in excluded],
        "__formulaic_variables_used_lhs__": [],
    }
    terms, has_intercept = {}, False
    for term in Formula(list(right.to_terms(context=context))):
        factors = [factor for factor in term.factors if factor.eval_method.value != "literal"]
        if numbers := {factor.expr for factor in term.factors if factor not in factors} - {"1"}:
            raise ValueError(
                f"The formula {text!r} uses {min(numbers)} as a term or a part of one. Put "
                "arithmetic inside I(...), as in I(2 * x)."
            )
        if factors:
            terms[":".join(map(repr, factors))] = [
                expressions.get(factor.expr) or read_expression(factor.expr, True, set())
                for factor in factors
            ]
        else:
            has_intercept = True
    if not terms:
        raise ValueError(f"The formula {text!r} has no predictors. Add at least one.")
    read = {name for term in terms.values() for each in term for name in each.variables}
    numeric = set(columns) - set(other_columns(frame))
    doubts = [_doubt(node, context, excluded, numeric) for node in _walk(right)]
    if not response.is_name and response.subject is None and len(response.variables) == 1:
        doubts += [
            f"{name!r} is on both sides of the formula, so the response partly predicts itself."
            for name in read.intersection(response.variables)
        ]
    inputs = [name for name in columns if name in read]
    return Parsed(text, response, terms, has_intercept, inputs, list(filter(None, doubts)))


def _expressions(tree: Any, columns: list[str]) -> dict[str, Expression]:
    """Every expression that was typed, the subtracted ones too, by its text."""
    found, known = {}, set(columns)
    for token in _tokens(tree):
        is_name = token.kind.value == "name"
        if not is_name and re.match(r"offset\(", token.token):
            raise ValueError(f"A formula takes no {token.token}. Pass those values as offset=.")
        found[token.token] = read_expression(token.token, is_name, known)
        for name in found[token.token].variables:
            if name not in known:
                raise ValueError(
                    f"The formula uses {name!r}, which is not a column of the table. "
                    f"{hint(name, columns)} Put a name with spaces or signs in `backticks`."
                )
    return found


def _doubt(node: Any, context: dict[str, Any], excluded: set[str], numeric: set[str]) -> str | None:
    """A warning if this operator looks like arithmetic, which in a formula it is not."""
    symbol = _symbol(node)
    if symbol in (None, "+") or len(node.args) != 2:
        return None
    left, right = ([token.token for token in _tokens(side)] for side in node.args)
    left_signs, right_signs = ({_symbol(each) for each in _walk(side)} for side in node.args)
    if symbol in ("**", "^") and left and left_signs <= {None, ":"}:
        name, power = ":".join(left), node.args[1]
        return (
            f"In a formula, {name}{symbol}{power} is {name} alone. For a power, write "
            f"I({left[0] if len(left) == 1 else '(' + ' * '.join(left) + ')'}**{power})."
        )
    products_only = left_signs | right_signs <= {None, "*", ":"}
    if symbol in ("*", ":") and products_only and (twice := set(left) & set(right)):
        name = min(twice)
        return f"In a formula, {name}{symbol}{name} is {name} alone. Write I({name}**2) to square."
    if symbol == "/" and left_signs | right_signs == {None} and {*left, *right} <= numeric:
        a, b = "".join(left), "".join(right)
        return f"In a formula, {a}/{b} is {a} + {a}:{b}. For a ratio, write I({a} / {b})."
    if symbol == "-" and not set(right) <= excluded:
        present, removed = (set(side.to_terms(context=context)) for side in node.args)
        if not present & removed:
            return (
                f"The formula subtracts {min(map(str, removed))!r}, which is not among the terms "
                "before it, so nothing is removed. For a difference, write I(a - b)."
            )
    return None


def _walk(tree: Any) -> Iterator[Any]:
    """All operators and tokens. A long formula is too deep for recursion."""
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        yield node
        if isinstance(node, ASTNode):
            waiting.extend(reversed(list(node.args)))


def _tokens(tree: Any) -> list[Any]:
    """The names and Python expressions, without the numbers."""
    leaves = (node for node in _walk(tree) if not isinstance(node, ASTNode))
    return [token for token in leaves if token.kind.value != "value"]


def _symbol(node: Any) -> str | None:
    return node.operator.symbol if isinstance(node, ASTNode) else None
