"""What one expression of a formula does with the table's columns, from its syntax alone."""

import ast
import builtins
import re
import unicodedata
from collections.abc import Container
from copy import deepcopy
from keyword import iskeyword
from typing import NamedTuple

from bayesridge.inputs.tokens import QUOTED


class Syntax(NamedTuple):
    """The fields are those of ``Expression``."""

    variables: list[str]
    subject: str | None
    summed: frozenset[str]
    whole: frozenset[str]
    ranked: frozenset[str]
    makes_classes: bool


def read_syntax(text: str, columns: Container[str], functions: Container[str]) -> Syntax:
    """A column is read bare, in backticks or in ``Q("...")``."""
    tree, aliases = syntax_tree(text)
    nodes = list(ast.walk(tree))
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    local = {node.arg for node in nodes if isinstance(node, ast.arg)}
    local |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}

    def column(node: ast.AST) -> str | None:
        match node:
            case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(name))]):
                return name
            case ast.Name(id=word) if node not in called and word not in local:
                name = aliases.get(word, word)
                provided = word in functions or hasattr(builtins, word)
                return name if name in columns or not provided else None
        return None

    match tree:
        case ast.Call(func=ast.Name(id="C"), args=[first, *_]):
            subject = column(first)
        case _:
            subject = None
    by_value = [tree, *(each for node in nodes for each in _read_by_value(node))]
    return Syntax(
        variables=list(dict.fromkeys(filter(None, map(column, nodes)))),
        subject=subject,
        summed=frozenset(filter(None, (column(each) for n in nodes for each in _summands(n)))),
        whole=frozenset(filter(None, (column(each) for n in nodes for each in _integers(n)))),
        ranked=frozenset(filter(None, (column(node) for node in nodes if node not in by_value))),
        makes_classes=_makes_classes(tree),
    )


def syntax_tree(text: str) -> tuple[ast.expr, dict[str, str]]:
    """The syntax tree, and the column behind each name that stands in for one in backticks."""
    stand_ins: dict[str, str] = {}
    words = set(re.findall(r"\w+", re.sub(QUOTED, " ", text)))

    def stand_in(quoted: re.Match[str]) -> str:
        if not quoted[0].startswith("`"):
            return quoted[0]
        if (name := quoted[0][1:-1]) not in stand_ins:
            # Saved files know a transform's state by this spelling of its call.
            word = "".join(c if f"_{c}".isidentifier() else "_" for c in name)
            word = unicodedata.normalize("NFKC", word if word.isidentifier() else f"_{word}")
            while iskeyword(word) or word in stand_ins.values() or (word in words and word != name):
                word += "_"
            stand_ins[name] = word
        return f" {stand_ins[name]} "

    tree = ast.parse(re.sub(QUOTED, stand_in, text).strip(), mode="eval").body
    return tree, {word: name for name, word in stand_ins.items()}


def as_text(tree: ast.expr, aliases: dict[str, str]) -> str:
    """With the names in backticks again."""
    tree = deepcopy(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id in aliases:
            node.id = f"`{aliases[node.id]}`"
    return ast.unparse(tree)


def runnable_tree(text: str) -> tuple[ast.expr, dict[str, str]]:
    """As :func:`syntax_tree`. ``(a > 0) + (b > 0)`` becomes a count, where NumPy's is an "or"."""
    tree, aliases = syntax_tree(text)
    for node in list(ast.walk(tree)):
        operands = _summands(node)
        if isinstance(node, ast.BinOp) and operands and all(map(_may_be_logical, operands)):
            node.left = ast.BinOp(ast.Constant(1), ast.Mult(), node.left)
    return tree, aliases


def _makes_classes(tree: ast.expr) -> bool:
    match tree:
        case ast.Call(func=ast.Name(id="I"), args=[inner]):
            return _makes_classes(inner)
        case ast.Call(func=ast.Name(id="C" | "hashed")):
            return True
    return not isinstance(tree, ast.Call) and _may_be_logical(tree)


def _read_by_value(node: ast.AST) -> list[ast.expr]:
    """The operands for which it is certain that the order of their categories does not matter."""
    match node:
        case ast.Attribute(attr="str" | "dt" | "isin" | "map" | "apply" | "astype" | "eq" | "ne"):
            return [node.value]
        case ast.Compare(ops=[ast.Eq() | ast.NotEq()]):
            return [node.left, *node.comparators]
        case ast.Call(func=ast.Name(id="C" | "I" | "hashed"), args=[first, *_]):
            return [first]
    return []


def _summands(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.BinOp(op=ast.Add() | ast.Sub()):
            return [node.left, node.right]
        case ast.UnaryOp(op=ast.USub()):
            return [node.operand]
    return []


def _integers(node: ast.AST) -> list[ast.AST]:
    """The operands for which 1 and 1.0 differ: those turned into text, and those of bit logic."""
    match node:
        case ast.Call(func=ast.Attribute(value=value, attr="astype" | "map" | "apply")):
            words = " ".join(map(ast.unparse, [*node.args, *node.keywords]))
            if "str" in words or "format" in words:
                return list(ast.walk(value))
            return [] if "float" in words or "**" in words else [value]
        case ast.BinOp(op=ast.BitAnd() | ast.BitOr()):
            return [node.left, node.right]
    return []


def _may_be_logical(node: ast.AST) -> bool:
    match node:
        case (
            ast.Compare() | ast.UnaryOp(op=ast.Invert()) | ast.BinOp(op=ast.BitAnd() | ast.BitOr())
        ):
            return True
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)  # g.isin(...)
