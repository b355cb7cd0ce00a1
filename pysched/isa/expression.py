"""The small language of effects, macro operands and predicates. Its syntax is Python's.

A term is a tuple `(operator, *arguments)`. Values are two's complement and as wide as a register;
comparisons and `>>` are signed. A function that is not in `FUNCTIONS` is opaque: all that is known
of it is that equal arguments give equal results.
"""

import _ast as ast  # the public module costs milliseconds to import, and adds nothing needed here
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

Term = tuple[Any, ...]

FUNCTIONS = {
    "srl": 2, "ltu": 2, "geu": 2, "sext": 2, "zext": 2, "fits": 2, "ufits": 2, "trailing_zeros": 1,
    "mulh": 2, "mulhu": 2, "mulhsu": 2, "div": 2, "divu": 2, "rem": 2, "remu": 2, "constant": 1,
    "local": 1, "small": 1,
}  # fmt: skip
COMMUTATIVE = frozenset({"add", "mul", "and", "or", "xor", "eq", "ne", "mulh", "mulhu"})
MEMORY_BYTES = {"mem8": 1, "mem16": 2, "mem32": 4, "mem64": 8}

_OPERATORS: dict[type, str] = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.BitAnd: "and", ast.BitOr: "or",
    ast.BitXor: "xor", ast.LShift: "sll", ast.RShift: "sra", ast.Eq: "eq", ast.NotEq: "ne",
    ast.Lt: "lt", ast.GtE: "ge", ast.And: "both", ast.Or: "either",
}  # fmt: skip
_MIRRORED: dict[type, str] = {ast.Gt: "lt", ast.LtE: "ge"}


class Assignment(NamedTuple):
    """`place = value`, if `condition` holds. The assignments of one effect happen at once."""

    place: Term  # ("name", register or "pc") or ("load", address, ("number", bytes))
    value: Term
    condition: Term | None = None


@cache
def parse_term(text: str) -> Term:
    """Parse one expression. Raises ValueError if it is outside the language."""
    text = text.strip()
    if text.isidentifier():
        return ("name", text)
    return _term(_tree(text, "eval").body)


@cache
def parse_effect(text: str) -> tuple[Assignment, ...]:
    """Parse assignments separated by `;`, each as in `rd = a + b` or `if a < b: pc = target`."""
    statements = [node for part in text.split(";") for node in _tree(part.strip(), "exec").body]
    return tuple(each for node in statements for each in _assignments(node))


def subterms(term: Term) -> Iterator[Term]:
    """Yield `term` and everything inside it."""
    pending = [term]
    while pending:
        term = pending.pop()
        yield term
        if term[0] not in ("name", "number"):
            pending += reversed(term[2:] if term[0] == "opaque" else term[1:])


def _tree(text: str, mode: str) -> Any:
    try:
        return compile(text, "<effect>", mode, ast.PyCF_ONLY_AST)
    except SyntaxError as error:
        raise ValueError(f"cannot parse `{text}`: {error.msg}") from None


def _assignments(node: ast.stmt) -> list[Assignment]:
    """`a, b = f(x)`, with an opaque `f`, is `a = f_0(x); b = f_1(x)`."""
    if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Tuple):
        kind, name, *arguments = _term(node.value)
        if kind == "opaque":
            places = enumerate(map(_term, node.targets[0].elts))
            return [Assignment(place, (kind, f"{name}_{n}", *arguments)) for n, place in places]
    return [_assignment(node)]


def _assignment(node: ast.stmt) -> Assignment:
    if isinstance(node, ast.If):
        return _assignment(node.body[0])._replace(condition=_term(node.test))
    if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name | ast.Subscript):
        return Assignment(_term(node.targets[0]), _term(node.value))
    raise ValueError("an effect is a list of assignments, such as `rd = rs + imm`")


def _term(node: ast.expr) -> Term:
    match node:
        case ast.Name(id=name):
            return ("name", name)
        case ast.Constant(value=int(number)):
            return ("number", number)
        case ast.BinOp() if type(node.op) in _OPERATORS:
            return (_OPERATORS[type(node.op)], _term(node.left), _term(node.right))
        case ast.Call(func=ast.Name(id=name), keywords=[]):
            return _call(name, tuple(map(_term, node.args)))
        case ast.Subscript(value=ast.Name(id=name)) if name in MEMORY_BYTES:
            return ("load", _term(node.slice), ("number", MEMORY_BYTES[name]))
        case ast.Compare(ops=[op], comparators=[right]) if type(op) in _OPERATORS:
            return (_OPERATORS[type(op)], _term(node.left), _term(right))
        case ast.Compare(ops=[op], comparators=[right]) if type(op) in _MIRRORED:
            return (_MIRRORED[type(op)], _term(right), _term(node.left))
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(number))):
            return ("number", -number)
        case ast.UnaryOp(op=ast.USub()):
            return ("sub", ("number", 0), _term(node.operand))
        case ast.UnaryOp(op=ast.Invert()):
            return ("xor", _term(node.operand), ("number", -1))
        case ast.UnaryOp(op=ast.Not()):
            return ("eq", _term(node.operand), ("number", 0))
        case ast.IfExp():
            return ("select", _term(node.test), _term(node.body), _term(node.orelse))
        case ast.BoolOp():
            result, *rest = map(_term, node.values)
            for term in rest:
                result = (_OPERATORS[type(node.op)], result, term)
            return result
    raise ValueError(f"{type(node).__name__} is not part of the effect language")


def _call(name: str, arguments: tuple[Term, ...]) -> Term:
    if name not in FUNCTIONS:
        return ("opaque", name, *arguments)
    if len(arguments) != FUNCTIONS[name]:
        raise ValueError(f"{name} takes {FUNCTIONS[name]} arguments, not {len(arguments)}")
    return (name, *arguments)
