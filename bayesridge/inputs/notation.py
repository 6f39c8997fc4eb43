"""Wilkinson and Rogers' notation: a formula's tokens, and the terms that they stand for.

``a*b`` is a + b + a:b, ``a/b`` is a + a:b, and ``(a + b)**2`` adds the products of pairs. Where
that algebra would discard arithmetic, the arithmetic is fitted if it has one reading, and refused
if it has two.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, product
from typing import NamedTuple

from bayesridge.inputs.expressions import QUOTED, Expression

_BRACKET = re.compile(rf"{QUOTED}|[()\[\]{{}}]")
_WORD = re.compile(r"[.\w]*")
_OPERATOR = re.compile(r"\*\*|%in%|\|\||[-+*/:^~|()]")


class Token(NamedTuple):
    kind: str  # "name", "python", "number", "operator", or "random" for (1 + x | firm)
    value: str  # without backticks or braces; of a random term, its factor
    start: int
    end: int
    inside: tuple["Token", ...] = ()  # of a random term: up to its bar, and with it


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
                tokens[first:] = [_random_term(formula, tokens[first:])]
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


def _random_term(formula: str, tokens: list[Token]) -> Token:
    """lme4's ``(1 | a)``, ``(x | a:b)`` or ``(x || a/b)``, from its tokens with the brackets."""
    start, end = tokens[0].start, tokens[-1].end
    bar = next(i for i, token in enumerate(tokens) if is_operator(token, "|", "||"))
    effects, factor = tokens[1:bar], tokens[bar + 1 : -1]
    names = [token.value for token in factor if token.kind == "name"] or ["g"]
    typed = f"The formula {formula!r} has {formula[start:end]}"
    if not effects or any(token.kind == "random" or is_operator(token, ".") for token in effects):
        raise ValueError(
            f"{typed}, but left of the bar belong the terms that vary from level to level, as in "
            f"(1 | {names[0]}) or (1 + x | {names[0]})."
        )
    is_plain = len(factor) % 2 and all(token.kind == "name" for token in factor[::2])
    if is_plain and all(is_operator(token, ":", "/") for token in factor[1::2]):
        name = "".join(token.value for token in factor)
        return Token("random", name, start, end, (*effects, tokens[bar]))
    if len(names) > 1:
        is_crossed = any(is_operator(token, "*") for token in factor)
        left = formula[start : tokens[bar].end]
        each = " + ".join(f"{left} {name})" for name in names + [":".join(names)] * is_crossed)
        raise ValueError(f"{typed}, but a random term takes one factor. Write {each}.")
    raise ValueError(
        f"{typed}, but right of the bar belongs a column's name, as in (1 | g), (1 | a:b) or "
        "(1 | a/b). It needs no C(...). Compute any other factor as a column first."
    )


Product = tuple[Expression, ...]  # a term; the intercept is the empty one
Sum = dict[frozenset[str], Product]  # by the texts of a term's expressions, since a:b is b:a


class Operand(NamedTuple):
    terms: Sum
    first: int  # the position of its first token


@dataclass
class TermParser:
    """A recursive-descent parser, with a method for each level of precedence."""

    formula: str
    tokens: list[Token]
    read: Callable[[str, bool], Expression]  # from its text, and whether that is a column's name
    dot: list[str]  # the columns that . stands for
    taken: set[str]  # the columns that it leaves out
    quantities: set[str]  # the columns of numbers, without the booleans
    position: int = 0

    def terms(self) -> list[Product]:
        """Main effects first, then products of two, and so on."""
        terms = self._sum(_collect([()]))
        if self.position < len(self.tokens):
            raise self._unexpected()
        return sorted(terms.values(), key=len)

    def _sum(self, terms: Sum) -> Sum:
        first = self.position
        while self.position == first or self._sees("+", "-"):
            adds = True
            while sign := self._take("+", "-"):
                adds ^= sign == "-"
            if self._next.kind == "number" and self._next.value == "0":  # + 0 is - 1
                other, adds = Operand(_collect([()]), self.position), not adds
                self.position += 1
            else:
                other = self._product()
            if adds:
                terms |= {key: term for key, term in other.terms.items() if key not in terms}
            elif not [terms.pop(key) for key in other.terms if key in terms]:
                self._require_harmless(other, in_brackets=first > 0)
        return terms

    def _product(self) -> Operand:
        left = self._interaction()
        while symbol := self._take("*", "/", "%in%"):
            right = self._interaction()
            if symbol == "*":
                terms = [*left.terms.values(), *right.terms.values(), *self._crossed(left, right)]
            else:
                outer, inner = (left, right) if symbol == "/" else (right, left)
                common = tuple(chain(*outer.terms.values()))
                terms = [*outer.terms.values(), *(common + term for term in inner.terms.values())]
                if symbol == "/" and all(map(self._is_quantity, chain(*terms))):
                    a, b = self._typed(left.first, right.first - 1), self._typed(right.first)
                    nested = " + ".join(map(term_name, _collect(terms).values()))
                    raise self._ambiguous(left, f"I({a} / {b}) for the ratio, or {nested} to nest")
            left = Operand(_collect(terms), left.first)
        return left

    def _interaction(self) -> Operand:
        left = self._power()
        while self._take(":"):
            left = Operand(_collect(self._crossed(left, self._power())), left.first)
        return left

    def _power(self) -> Operand:
        base = self._atom()
        typed, has_dot = self._typed(base.first), self._has(base, ".")
        is_sum = has_dot or self._has(base, "+", "-")
        if not self._take("**", "^"):
            return base
        exponent = (self._take("-") or "") + self._next.value
        if self._next.kind != "number":
            raise unreadable(self.formula, "a power must be a number. Put any other inside I(...).")
        self.position += 1
        terms = list(base.terms.values())
        if exponent == "1":
            return base
        if len(terms) == 1 and terms[0] and not is_sum and all(map(self._is_quantity, terms[0])):
            code = " * ".join(f"({each.quoted})" for each in terms[0])
            return Operand(
                _collect([(self.read(f"I(({code}) ** {exponent})", False),)]), base.first
            )
        crossed = base.terms
        for _ in range(1, min(int(exponent), len(terms)) if exponent.isdigit() else 0):
            crossed = _collect(a + b for a, b in product(crossed.values(), terms))
        if len(crossed) == len(terms) and not (has_dot and exponent.isdigit() and int(exponent)):
            power = f"I({typed}**{exponent}) for a power"
            if not all(map(self._is_quantity, chain(*terms))):
                power = "C(g, Poly) for a trend across the levels of a factor g"
            raise self._ambiguous(base, f"{power}, or {typed} alone")
        return Operand(crossed, base.first)

    def _atom(self) -> Operand:
        first, token = self.position, self._next
        if self._take("("):
            terms = self._sum({})
            if not self._take(")"):
                raise self._unexpected()
            return Operand(terms, first)
        if is_operator(token, "."):
            terms = _collect((self.read(name, True),) for name in self.dot)
        elif token.kind in ("name", "python"):
            terms = _collect([(self.read(token.value, token.kind == "name"),)])
        elif token.kind != "number":
            raise self._unexpected()
        elif token.value == "1":
            terms = _collect([()])
        else:
            raise ValueError(
                f"The formula {self.formula!r} uses {token.value} as a term or a part of one. Put "
                "arithmetic inside I(...), as in I(2 * x)."
            )
        self.position += 1
        return Operand(terms, first)

    def _crossed(self, left: Operand, right: Operand) -> list[Product]:
        """In ``(a + b):(a + c)`` a:a is just a. Typed out, it is more likely meant as a square."""
        if not self._has(left, "+", "-", "."):
            twice = set(chain(*left.terms.values())) & set(chain(*right.terms.values()))
            for name in sorted(each.quoted for each in twice if self._is_quantity(each)):
                raise self._ambiguous(left, f"I({name}**2) for the square, or {name} once")
        return [a + b for a, b in product(left.terms.values(), right.terms.values())]

    def _require_harmless(self, absent: Operand, in_brackets: bool) -> None:
        """Subtracting what is not there is a slip, unless ``.`` had left it out already."""
        if in_brackets and list(absent.terms.values()) == [()]:
            raise ValueError(
                f"The formula {self.formula!r} subtracts 1 or adds 0 inside brackets. To remove "
                "the intercept, put that outside them. Put arithmetic inside I(...)."
            )
        read = {name for each in chain(*absent.terms.values()) for name in each.variables}
        if not read <= self.taken:
            raise ValueError(
                f"The formula {self.formula!r} subtracts {self._typed(absent.first)!r}, which is "
                "not among the terms before it, so nothing is removed. For a difference, write "
                "I(a - b). To remove a term, spell it as it was added."
            )

    def _is_quantity(self, expression: Expression) -> bool:
        return self.quantities.issuperset(expression.variables) and not expression.makes_classes

    @property
    def _next(self) -> Token:
        if self.position == len(self.tokens):
            raise self._unexpected()
        return self.tokens[self.position]

    def _sees(self, *symbols: str) -> bool:
        return self.position < len(self.tokens) and is_operator(self._next, *symbols)

    def _take(self, *symbols: str) -> str | None:
        if not self._sees(*symbols):
            return None
        self.position += 1
        return self.tokens[self.position - 1].value

    def _has(self, operand: Operand, *symbols: str) -> bool:
        """Whether one of these operators was read since the operand began."""
        tokens = self.tokens[operand.first : self.position]
        return any(is_operator(token, *symbols) for token in tokens)

    def _typed(self, first: int, stop: int | None = None) -> str:
        last = (stop or self.position) - 1
        return self.formula[self.tokens[first].start : self.tokens[last].end]

    def _ambiguous(self, operand: Operand, spellings: str) -> ValueError:
        return ValueError(
            f"In the formula {self.formula!r}, {self._typed(operand.first)} has two readings. "
            f"Write {spellings}."
        )

    def _unexpected(self) -> ValueError:
        if self.position == len(self.tokens):
            return unreadable(self.formula, "it ends where a term or a closing bracket is due.")
        return unreadable(
            self.formula,
            f"{self.formula[self._next.start :]!r} cannot follow what is before it. Join terms "
            "with +, and put a name with spaces or signs in `backticks`.",
        )


def term_name(term: Product) -> str:
    names = (each.quoted if ":" in each.text else each.text for each in term)
    return ":".join(names) or "1"


def _collect(terms: Iterable[Product]) -> Sum:
    """Each term once, with each of its expressions once."""
    found: Sum = {}
    for term in terms:
        found.setdefault(frozenset(each.text for each in term), tuple(dict.fromkeys(term)))
    return found
