"""A formula checked against a table: its response, its terms, and the columns that they read."""

import ast
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from itertools import chain, zip_longest

import pandas as pd

from bayesridge.ground.messages import hint
from bayesridge.inputs.columns import other_columns
from bayesridge.inputs.expressions import ALLOWED, Expression, as_text, read_expression, syntax_tree
from bayesridge.inputs.notation import (
    Product,
    TermParser,
    Token,
    is_operator,
    term_name,
    tokenize,
    unreadable,
)


@dataclass(frozen=True)
class Parsed:
    text: str
    responses: list[Expression]  # one, or the arguments of cbind(successes, failures)
    terms: dict[str, Product]
    offsets: list[Expression]
    has_intercept: bool
    has_dot: bool
    inputs: list[str]  # the columns that the terms and offsets read, in the table's order
    warnings: list[str]

    @property
    def variables(self) -> list[str]:
        left = [name for each in self.responses for name in each.variables]
        return list(dict.fromkeys(left + self.inputs))


def parse(
    text: str, frame: pd.DataFrame, besides: list[str], pooled: Collection[str], is_binomial: bool
) -> Parsed:
    """Read ``y ~ ...``. ``.`` leaves out ``besides``, and the response's and offsets' columns."""
    columns = frame.columns.tolist()
    known = dict.fromkeys(columns)

    @cache
    def read(code: str, is_name: bool) -> Expression:
        return _expression(text, code, is_name, known)

    left, right = _sides(text)
    responses = [read(*each) for each in _responses(text, left, is_binomial)]
    response = responses[0]
    if response.is_name and response.text in pooled:
        raise ValueError(f"pooled names the response, {response.text!r}. Name a factor.")
    right, apart = _set_apart(text, right, bool(pooled))
    offsets = list(dict.fromkeys(read(token.value, False) for token in apart))
    taken = {*besides, *_variables(responses + offsets)}
    numeric = known.keys() - set(other_columns(frame))
    quantities = {n for n, dtype in frame.dtypes.items() if n in numeric and dtype.kind != "b"}
    dot = [name for name in columns if name not in taken]
    products = TermParser(text, right, read, dot, taken, quantities).terms() if right else [()]
    terms = {term_name(t): t for t in products if t and not _is_pooled(t, pooled, numeric)}
    if not terms and not pooled:
        raise ValueError(f"The formula {text!r} has no predictors. Add at least one.")
    used, warnings = _variables(chain(*terms.values())), []
    if response.subject is None and len(response.variables) == 1:
        warnings = [
            f"{name!r} is on both sides of the formula, so the response partly predicts itself."
            for name in used.intersection(response.variables)
        ]
    used |= _variables(offsets)
    inputs = [name for name in columns if name in used]
    return Parsed(
        text=text,
        responses=responses,
        terms=terms,
        offsets=offsets,
        has_intercept=() in products,
        has_dot=any(is_operator(token, ".") for token in right),
        inputs=inputs,
        warnings=warnings,
    )


def _variables(expressions: Iterable[Expression]) -> set[str]:
    return {name for each in expressions for name in each.variables}


def _expression(formula: str, code: str, is_name: bool, columns: Collection[str]) -> Expression:
    """Python is respelt in one way, so that log( x ) and log(x) are one term."""
    text = code if is_name else as_text(*_tree(formula, code))
    expression = read_expression(text, is_name, columns)
    for name in (name for name in expression.variables if name not in columns):
        raise ValueError(
            f"The formula uses {name!r}, which is not a column of the table. "
            f"{hint(name, columns)} Put a name with spaces or signs in `backticks`."
        )
    return expression


def _tree(formula: str, code: str) -> tuple[ast.expr, dict[str, str]]:
    try:
        return syntax_tree(code)
    except SyntaxError as error:
        raise unreadable(formula, f"{code!r} is not Python ({error.msg}). {ALLOWED}") from error


def _sides(text: str) -> tuple[list[Token], list[Token]]:
    tokens = tokenize(text)
    tildes = [i for i, token in enumerate(tokens) if is_operator(token, "~")]
    if len(tildes) != 1 or tildes == [0]:
        raise ValueError(f"The formula {text!r} must have the form 'y ~ a + b'.")
    left, right = tokens[: tildes[0]], tokens[tildes[0] + 1 :]
    for bar in (token for token in right if is_operator(token, "|", "||")):
        after = (each.value for each in right if each.kind == "name" and each.start > bar.start)
        name = next(after, "g")
        raise ValueError(
            f"The formula {text!r} has a bar outside brackets. For an effect of each level of "
            f"{name}, write + C({name}). For a random intercept, write + (1 | {name})."
        )
    return left, right


def _responses(text: str, left: list[Token], is_binomial: bool) -> list[tuple[str, bool]]:
    """The response, or the successes and failures, each with whether it is a column's name."""
    while len(left) > 2 and is_operator(left[0], "(") and is_operator(left[-1], ")"):
        left = left[1:-1]
    token = left[0]
    if len(left) == 1 and _calls(token, "cbind"):
        tree, aliases = _tree(text, token.value)
        if not (is_binomial and isinstance(tree, ast.Call) and len(tree.args) == 2):
            raise ValueError(
                f"The formula {text!r} has several responses, and a model takes one. Only "
                'family="binomial" takes two columns, as cbind(successes, failures).'
            )
        return [(as_text(argument, aliases), False) for argument in tree.args]
    if len(left) == 1 and token.kind in ("name", "python"):
        return [(token.value, token.kind == "name")]
    if is_binomial:
        raise ValueError(
            f"The formula {text!r} has more than one column left of ~. For counts of successes "
            "and failures, write cbind(successes, failures) ~ x, or write successes ~ x and pass "
            "the total as trials=."
        )
    raise ValueError(
        f"The formula {text!r} must have one numeric response left of ~. Put arithmetic "
        "inside I(...), as in I(a - b) ~ x, and a name with spaces or signs in `backticks`."
    )


def _calls(token: Token, function: str) -> bool:
    return token.kind == "python" and token.value.startswith(f"{function}(")


def _set_apart(text: str, right: list[Token], may_pool: bool) -> tuple[list[Token], list[Token]]:
    """The tokens without the random intercepts and offsets, which get no slope; and the offsets."""
    rest: list[Token] = []
    offsets = []
    for token, following in zip_longest(right, right[1:]):
        if token.kind != "random" and not _calls(token, "offset"):
            rest.append(token)
            continue
        typed = text[token.start : token.end]
        depth = sum(is_operator(each, "(") - is_operator(each, ")") for each in rest)
        is_added = not rest or is_operator(rest.pop(), "+")
        if depth or not is_added or (following and not is_operator(following, "+", "-")):
            raise unreadable(text, f"{typed} must be a term of its own, added with +.")
        if token.kind != "random":
            offsets.append(token)
        elif not may_pool:
            raise ValueError(
                f"A random effect such as {typed} works only in compare(). Elsewhere, write a "
                f"term such as C({re.split('[:/]', token.value)[0]}), whose levels the penalty "
                "shrinks."
            )
    return rest, offsets


def _is_pooled(term: Product, pooled: Collection[str], numeric: set[str]) -> bool:
    """A term that is just a pooled factor has no columns of its own.

    A numeric column typed as a term may be meant as a trend, so it is not dropped but refused.
    """
    if ":".join(re.sub(r"^C\((.*)\)$", r"\1", each.text) for each in term) not in pooled:
        return False
    for column in (each.text for each in term if each.text in numeric):
        raise ValueError(
            f"The formula has the term {term_name(term)!r}, which is also pooled. For a slope on "
            f"{column!r} beside the pooled levels, write I({column}). Otherwise leave the "
            "term out."
        )
    return True
