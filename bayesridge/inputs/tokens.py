"""A formula's text, cut into names, Python expressions, numbers, operators and random effects."""

import re
from collections.abc import Iterator
from typing import NamedTuple

QUOTED = r"""`[^`]*`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_BRACKET = re.compile(rf"{QUOTED}|[()\[\]{{}}]")
_WORD = re.compile(r"[.\w]*")
_OPERATOR = re.compile(r"\*\*|%in%|\|\||[-+*/:^~|()]")


class Token(NamedTuple):
    kind: str  # "name", "python", "number", "operator", or "random" for (1 | firm)
    value: str  # without backticks or braces; of a random intercept, its factor
    start: int
    end: int


def unreadable(formula: str, why: str) -> ValueError:
    return ValueError(f"The formula {formula!r} cannot be evaluated: {why}")


def tokenize(formula: str) -> list[Token]:
    tokens: list[Token] = []
    opened = []
    for token in _scan(formula):
        tokens.append(token)
        if is_operator(token, "("):
            opened.append(len(tokens) - 1)
        elif is_operator(token, ")") and opened:
            first = opened.pop()
            if any(is_operator(each, "|", "||") for each in tokens[first:]):
                tokens[first:] = [_random_intercept(formula, tokens[first:])]
    return tokens


def is_operator(token: Token, *symbols: str) -> bool:
    return token.kind == "operator" and token.value in symbols


def _scan(formula: str) -> Iterator[Token]:
    start = 0
    while start < len(formula):
        char, end = formula[start], _end_of_word(formula, start)
        if char.isspace():
            end += 1
        elif char == "`":
            if not (end := formula.find("`", start + 1) + 1):
                raise unreadable(formula, "a backtick is never closed.")
            yield Token("name", formula[start + 1 : end - 1], start, end)
        elif char == "{":
            end = _end_of_brackets(formula, start)
            yield Token("python", formula[start + 1 : end - 1], start, end)
        elif end > start:
            word = formula[start:end]
            kind = "operator" if word == "." else "name" if word.strip("0123456789.") else "number"
            while kind in ("name", "python") and formula.startswith(("(", "["), end):
                kind, end = "python", _end_of_word(formula, _end_of_brackets(formula, end))
            yield Token(kind, formula[start:end], start, end)
        elif operator := _OPERATOR.match(formula, start):
            yield Token("operator", operator[0], start, end := operator.end())
        else:
            raise unreadable(
                formula,
                f"{char} is no operator between terms. Put arithmetic and conditions inside "
                "I(...), and a name with spaces or signs in `backticks`.",
            )
        start = end


def _end_of_word(formula: str, start: int) -> int:
    return next(_WORD.finditer(formula, start)).end()


def _end_of_brackets(formula: str, start: int) -> int:
    depth = 0
    for found in _BRACKET.finditer(formula, start):
        depth += (found[0] in "([{") - (found[0] in ")]}")
        if not depth:
            return found.end()
    raise unreadable(formula, f"the {formula[start]} in {formula[start:]!r} is never closed.")


def _random_intercept(formula: str, tokens: list[Token]) -> Token:
    """lme4's ``(1 | a)``, ``(1 | a:b)`` or ``(1 | a/b)``, from its tokens with the brackets."""
    start, end = tokens[0].start, tokens[-1].end
    bar = next(i for i, token in enumerate(tokens) if is_operator(token, "|", "||"))
    effects, factor = tokens[1:bar], tokens[bar + 1 : -1]
    names = [token.value for token in factor if token.kind == "name"] or ["g"]
    typed = f"The formula {formula!r} has {formula[start:end]}"
    if [token.value for token in effects] != ["1"]:
        raise ValueError(
            f"{typed}, but a random effect works only as an intercept: (1 | {names[0]}). For "
            f"slopes that vary, write a term such as x:C({names[0]}), which the penalty shrinks."
        )
    is_plain = len(factor) % 2 and all(token.kind == "name" for token in factor[::2])
    if is_plain and all(is_operator(token, ":", "/") for token in factor[1::2]):
        return Token("random", "".join(token.value for token in factor), start, end)
    if len(names) > 1:
        is_crossed = any(is_operator(token, "*") for token in factor)
        each = " + ".join(f"(1 | {name})" for name in names + [":".join(names)] * is_crossed)
        raise ValueError(f"{typed}, but a random intercept takes one factor. Write {each}.")
    raise ValueError(
        f"{typed}, but right of the bar belongs a column's name, as in (1 | g), (1 | a:b) or "
        "(1 | a/b). It needs no C(...). Compute any other factor as a column first."
    )
