"""What one expression of a formula does with the table's columns, from its syntax alone."""

import ast
import builtins
from collections.abc import Container
from typing import NamedTuple

from formulaic.utils.code import sanitize_variable_names


class Syntax(NamedTuple):
    """The fields are those of ``Expression``."""

    variables: list[str]
    subject: str | None
    summed: frozenset[str]
    whole: frozenset[str]
    code: str | None


def read_syntax(text: str, columns: set[str], functions: Container[str]) -> Syntax:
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
    return Syntax(
        variables=list(dict.fromkeys(filter(None, map(column, nodes)))),
        subject=subject,
        summed=frozenset(filter(None, (column(each) for n in nodes for each in _summands(n)))),
        whole=frozenset(filter(None, (column(each) for n in nodes for each in _integers(n)))),
        code=as_text(tree, aliases) if _count_conditions(nodes) else None,
    )


def syntax_tree(text: str) -> tuple[ast.expr, dict[str, str]]:
    """The syntax tree, and the column behind each name that stands in for one in backticks."""
    aliases: dict[str, str] = {}
    code = sanitize_variable_names(text, {}, aliases, template="_quoted_{}_")
    return ast.parse(code, mode="eval").body, aliases


def as_text(tree: ast.expr, aliases: dict[str, str]) -> str:
    text = ast.unparse(tree)
    for alias, name in aliases.items():
        text = text.replace(alias, f"`{name}`")
    return text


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


def _count_conditions(nodes: list[ast.AST]) -> bool:
    """Make ``(a > 0) + (b > 0)`` a count, where NumPy's is an "or". Return whether any was."""
    sums = [
        node
        for node in nodes
        if isinstance(node, ast.BinOp) and _summands(node) and _may_be_logical(node.left)
        if _may_be_logical(node.right)
    ]
    for node in sums:
        node.left = ast.BinOp(ast.Constant(1), ast.Mult(), node.left)
    return bool(sums)


def _may_be_logical(node: ast.expr) -> bool:
    match node:
        case (
            ast.Compare() | ast.UnaryOp(op=ast.Invert()) | ast.BinOp(op=ast.BitAnd() | ast.BitOr())
        ):
            return True
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)  # g.isin(...)
