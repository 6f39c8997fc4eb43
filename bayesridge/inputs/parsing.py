"""A formula checked against a table: its response, its terms, and the columns that they read."""

import ast
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, zip_longest

import pandas as pd

from bayesridge.ground.messages import hint
from bayesridge.inputs.columns import other_columns
from bayesridge.inputs.expressions import (
    ALLOWED,
    QUOTED,
    Expression,
    as_text,
    read_expression,
    syntax_tree,
)
from bayesridge.inputs.notation import (
    Product,
    TermParser,
    Token,
    is_operator,
    term_name,
    tokenize,
    unreadable,
)
from bayesridge.inputs.pooling import factor_columns
from bayesridge.inputs.slopes import Bracket
from bayesridge.inputs.smooths import Typed, read_smooth
from bayesridge.inputs.survival import FORMS


@dataclass(frozen=True)
class Parsed:
    text: str
    responses: list[Expression]  # one, or the arguments of cbind or of Surv
    terms: dict[str, Product]
    offsets: list[Expression]
    brackets: dict[str, list[Bracket]]  # by pooled factor
    smooths: list[Typed]
    has_intercept: bool
    has_dot: bool
    inputs: list[str]  # the columns that the expressions read, in the table's order
    warnings: list[str]
    strata: str = ""  # a column, or several joined by colons

    @property
    def response_name(self) -> str:
        first = self.responses[0]
        if len(self.responses) == 1:
            return first.subject or first.text
        return ", ".join(each.text for each in self.responses)

    @property
    def expressions(self) -> dict[str, Expression]:
        """All that stand right of ~."""
        slopes = (term for each in chain(*self.brackets.values()) for term in each.products)
        curves = ((each.x, each.by or each.x) for each in self.smooths)
        return {e.text: e for e in chain(*self.terms.values(), self.offsets, *slopes, *curves)}

    @property
    def variables(self) -> list[str]:
        left = [name for each in self.responses for name in each.variables]
        return list(dict.fromkeys(left + self.inputs))


def parse(
    text: str, frame: pd.DataFrame, besides: list[str], pooled: Collection[str], kind: str
) -> Parsed:
    """Read ``y ~ ...``. ``.`` leaves out ``besides``, and the response's and offsets' columns.

    ``kind`` is the response's, as in ``responses.py``.
    """
    columns = frame.columns.tolist()
    known = dict.fromkeys(columns)
    # Python would read R's dotted names, inside a call, as attributes.
    dotted = rf"{QUOTED}|(?<![\w.])([^\W\d]\w*\.[\w.]*)"
    text = re.sub(
        dotted, lambda name: f"`{name[0]}`" if name[name.lastindex or 0] in known else name[0], text
    )

    @cache
    def read(code: str, is_name: bool) -> Expression:
        return _expression(text, code, is_name, known)

    left, right = _sides(text)
    responses = [read(*each) for each in _responses(text, left, kind)]
    response = responses[0]
    if response.is_name and response.text in pooled:
        raise ValueError(f"pooled names the response, {response.text!r}. Name a factor.")
    right, apart = _set_apart(text, right)
    offsets = list(dict.fromkeys(read(t.value, False) for t in apart if _calls(t, "offset")))
    smooths = [read_smooth(*_tree(text, t.value), read) for t in apart if _calls(t, "s")]
    strata = [name for t in apart if _calls(t, "strata") for name in _strata(text, t, read, kind)]
    taken = {*besides, *strata, *_variables(responses + offsets + [each.x for each in smooths])}
    numeric = known.keys() - set(other_columns(frame))
    quantities = {n for n, dtype in frame.dtypes.items() if n in numeric and dtype.kind != "b"}
    dot = [name for name in columns if name not in taken]
    products = TermParser(text, right, read, dot, taken, quantities).terms() if right else [()]
    terms = {term_name(t): t for t in products if t and not _is_pooled(t, pooled, numeric)}
    if not (terms or pooled or smooths):
        raise ValueError(f"The formula {text!r} has no predictors. Add at least one.")
    brackets: dict[str, list[Bracket]] = {}
    for token in (token for token in apart if token.kind == "random"):
        *inside, bar = token.inside
        if not (varying := TermParser(text, inside, read, [], taken, quantities).terms()):
            raise unreadable(text, f"nothing varies in {text[token.start : token.end]}.")
        for factor in factor_columns(token.value, known):
            if (bracket := Bracket(varying, bar.value == "|")) not in brackets.get(factor, []):
                brackets.setdefault(factor, []).append(bracket)
    smooths, warnings = _beside_smooths(smooths, terms, read, quantities, pooled)
    has_dot = any(is_operator(token, ".") for token in right)
    found = Parsed(
        text, responses, terms, offsets, brackets, smooths, () in products, has_dot, [], []
    )
    used, plain = _variables(found.expressions.values()), set(chain(*terms.values(), offsets))
    predictors = _variables(each for each in found.expressions.values() if each not in offsets)
    if response in found.expressions.values() and response not in plain:
        raise ValueError(f"The formula {text!r} has its response right of ~ too. Leave it out.")
    if response.subject is None and kind != "survival" and len(response.variables) == 1:
        warnings += [
            f"{name!r} is on both sides of the formula, so the response partly predicts itself."
            for name in predictors.intersection(response.variables)
        ]
    return replace(
        found,
        inputs=[name for name in columns if name in used],
        warnings=warnings,
        strata=":".join(strata),
    )


def _beside_smooths(
    smooths: list[Typed],
    terms: dict[str, Product],
    read: Callable[[str, bool], Expression],
    quantities: set[str],
    pooled: Collection[str],
) -> tuple[list[Typed], list[str]]:
    """Make each ``by`` a factor, and fit ``terms`` to the smooths. Also returns warnings.

    A curve is centred and holds its straight line, so it needs its factor as a term and not its x.
    """
    found: dict[Expression, Typed] = {}
    warnings = []
    for x, by, k in dict.fromkeys(smooths):
        if x in found:
            raise ValueError(
                f"The formula has {found[x].name} twice, and the data cannot tell the two apart. "
                "Keep one. With by=, each level has a whole curve of its own."
            )
        factor = by and (by if by.text.startswith("C(") else read(f"C({by.quoted})", False))
        found[x] = Typed(x, factor, k)
        lines: list[set[Expression]] = [{x}]
        if by and factor:
            if by.is_name and by.text in quantities and by.text not in pooled:
                raise ValueError(
                    f"by= takes a factor, and {by.text!r} holds numbers. For a curve at each of "
                    f"its values, write s({x.quoted}, by={factor.text})."
                )
            if not ({(by,), (factor,)} & set(terms.values()) or by.subject in pooled):
                terms[term_name((by,))] = (by,)
            lines += [{x, by}, {x, factor}]
        for name in [name for name, term in terms.items() if set(term) in lines]:
            warnings.append(f"{found[x].name} holds a straight line, so {name!r} is part of it.")
            del terms[name]
    return list(found.values()), warnings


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


def _responses(text: str, left: list[Token], kind: str) -> list[tuple[str, bool]]:
    """The response or its parts, each with whether it is a column's name."""
    while len(left) > 2 and is_operator(left[0], "(") and is_operator(left[-1], ")"):
        left = left[1:-1]
    token, is_binomial = left[0], kind == "labels"
    if (len(left) == 1 and _calls(token, "Surv")) != (kind == "survival"):
        raise ValueError(
            f'The formula {text!r} does not suit the family. family="cox", and no other, takes '
            f"the response {FORMS}."
        )
    if kind == "survival":
        return _survival(text, token)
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


def _survival(text: str, token: Token) -> list[tuple[str, bool]]:
    """The arguments of Surv, which may have R's names."""
    tree, aliases = _tree(text, token.value)
    arguments, named = [], {}
    if isinstance(tree, ast.Call):
        named = {keyword.arg: keyword.value for keyword in tree.keywords}
        arguments = tree.args + [named.pop(k) for k in ("time", "time2", "event") if k in named]
    texts = [as_text(argument, aliases) for argument in arguments]
    if named or not 2 <= len(set(texts)) == len(texts) <= 3:
        raise unreadable(text, f"a survival response is {FORMS}, with a column for each part.")
    return [_part(argument, aliases) for argument in arguments]


def _part(argument: ast.expr, aliases: dict[str, str]) -> tuple[str, bool]:
    text, is_name = as_text(argument, aliases), isinstance(argument, ast.Name)
    return (text.removeprefix("`").removesuffix("`") if is_name else text), is_name


def _strata(
    text: str, token: Token, read: Callable[[str, bool], Expression], kind: str
) -> list[str]:
    tree, aliases = _tree(text, token.value)
    if kind != "survival":
        raise unreadable(text, 'strata() belongs to family="cox". Add the factor as a term.')
    is_plain = isinstance(tree, ast.Call) and not tree.keywords
    parts = [_part(each, aliases) for each in getattr(tree, "args", [])]
    if not (is_plain and parts and all(is_name for _, is_name in parts)):
        raise unreadable(text, "strata() takes the names of columns. Compute the column first.")
    return [read(*part).text for part in parts]


def _calls(token: Token, function: str) -> bool:
    return token.kind == "python" and token.value.startswith(f"{function}(")


def _set_apart(text: str, right: list[Token]) -> tuple[list[Token], list[Token]]:
    """The tokens without the random terms, smooths, offsets and strata; and those."""
    rest: list[Token] = []
    apart = []
    for token, following in zip_longest(right, right[1:]):
        if _calls(token, "cluster"):
            raise unreadable(text, "clusters are no term. Pass the column's name as clusters=.")
        if token.kind != "random" and not any(_calls(token, f) for f in ("offset", "s", "strata")):
            rest.append(token)
            continue
        typed = text[token.start : token.end]
        depth = sum(is_operator(each, "(") - is_operator(each, ")") for each in rest)
        is_added = not rest or is_operator(rest.pop(), "+")
        if depth or not is_added or (following and not is_operator(following, "+", "-")):
            remedy = " For a curve at each level of g, write s(x, by=g)." * _calls(token, "s")
            raise unreadable(text, f"{typed} must be a term of its own, added with +.{remedy}")
        apart.append(token)
    return rest, apart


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
