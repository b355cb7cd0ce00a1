"""What a script holds while it builds a kernel, values and labels, and the nodes recorded."""

import sys
from collections.abc import Callable
from typing import Any, NoReturn, Protocol

from pysched.errors import Location, PyschedError
from pysched.kernel.machine import Machine
from pysched.kernel.opcodes import Opcode
from pysched.kernel.types import Type

Line = tuple[str, int]  # a file and a line of the user's Python
_INSIDE = ("pysched.kernel.", "contextlib")


class KernelError(PyschedError):
    """A kernel is built wrongly, or asks for what its target cannot do."""


def user_line() -> Line:
    """Return the innermost line of Python that is outside this package."""
    frame = sys._getframe(2)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_INSIDE):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def error(message: str, help: str = "", line: Line | None = None) -> KernelError:
    return KernelError(message, Location(*(line or user_line())), help=help)


class Operation:
    """One operation. Its first `results` operands are written, and the others read."""

    __slots__ = ("depth", "detail", "line", "opcode", "operands", "results")

    def __init__(
        self, opcode: Opcode, results: int, operands: "tuple[Value, ...]", detail: Any, depth: int
    ) -> None:
        self.opcode = opcode
        self.results = results
        self.operands = operands
        self.detail = detail
        self.depth = depth
        self.line = user_line()

    def on(self, *operands: "Value") -> "Operation":
        """Return the same operation on other values."""
        twin = Operation(self.opcode, self.results, operands, self.detail, self.depth)
        twin.line = self.line
        return twin


class Owner(Protocol):
    """What values need of the kernel that made them."""

    machine: Machine
    _scope: object

    def _binary(self, symbol: str, a: "Value | float", b: "Value | float", /) -> "Value": ...
    def _compare(self, symbol: str, a: "Value", b: "Value | float", /) -> "Value": ...
    def _update(self, variable: "Value", value: "Value", /) -> "Value": ...
    def _negate(self, value: "Value", /) -> "Value": ...
    def _absolute(self, value: "Value", /) -> "Value": ...
    def _invert(self, value: "Value", /) -> "Value": ...


class Label:
    """A place to jump to. Get one from `Kernel.label`, and put it down with `Kernel.place`."""

    def __init__(self, kernel: Owner, number: int) -> None:
        self.kernel = kernel
        self.number = number
        self.placed: Line | None = None
        self.used: Line | None = None


BinaryMethod = Callable[["Value", "Value | float"], "Value"]


def _operators(symbol: str) -> tuple[BinaryMethod, BinaryMethod, BinaryMethod]:
    def forward(self: "Value", other: "Value | float") -> "Value":
        return self.kernel._binary(symbol, self, other)

    def reflected(self: "Value", other: "Value | float") -> "Value":
        return self.kernel._binary(symbol, other, self)

    def in_place(self: "Value", other: "Value | float") -> "Value":
        return self.kernel._update(self, self.kernel._binary(symbol, self, other))

    return forward, reflected, in_place


def _comparison(symbol: str) -> BinaryMethod:
    return lambda self, other: self.kernel._compare(symbol, self, other)


class Value:
    """A virtual register, a physical one (`unit`), or a `constant`, held as its signed bits.

    Only variables change: arguments, physical registers, and what `Kernel.var` returns.
    """

    __slots__ = (
        "bits", "constant", "is_boolean", "is_variable", "kernel", "number", "recipe", "scope",
        "type", "unit",
    )  # fmt: skip

    def __init__(self, kernel: Owner, type: Type, number: int) -> None:
        self.kernel = kernel
        self.type = type
        self.bits = type.bits or kernel.machine.bits
        self.number = number
        self.scope = kernel._scope
        self.constant: int | None = None
        self.unit: int | None = None
        self.is_variable = False
        self.is_boolean = False  # known to be 0 or 1
        # (time, opcode, two operands): lets a branch or an access absorb what made this value.
        self.recipe: tuple[int, Opcode, Value, Value] | None = None

    __add__, __radd__, __iadd__ = _operators("+")
    __sub__, __rsub__, __isub__ = _operators("-")
    __mul__, __rmul__, __imul__ = _operators("*")
    __truediv__, __rtruediv__, __itruediv__ = _operators("/")
    __mod__, __rmod__, __imod__ = _operators("%")
    __and__, __rand__, __iand__ = _operators("&")
    __or__, __ror__, __ior__ = _operators("|")
    __xor__, __rxor__, __ixor__ = _operators("^")
    __lshift__, __rlshift__, __ilshift__ = _operators("<<")
    __rshift__, __rrshift__, __irshift__ = _operators(">>")
    __lt__, __le__ = _comparison("<"), _comparison("<=")
    __gt__, __ge__ = _comparison(">"), _comparison(">=")
    __eq__, __ne__ = _comparison("=="), _comparison("!=")  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __neg__(self) -> "Value":
        return self.kernel._negate(self)

    def __abs__(self) -> "Value":
        return self.kernel._absolute(self)

    def __invert__(self) -> "Value":
        return self.kernel._invert(self)

    def __floordiv__(self, other: object) -> NoReturn:
        raise error("`//` rounds down, which no instruction does", "`/` rounds to zero, as in C")

    __rfloordiv__ = __floordiv__

    def __bool__(self) -> NoReturn:
        hint = "use `with kernel.if_(...)` or `kernel.select`, and `&`, `|`, `~` between conditions"
        raise error("a kernel's value is not known while Python runs", hint)

    def __index__(self) -> NoReturn:
        raise error("a kernel's value is not known while Python runs", "loop with `kernel.range`")

    @property
    def register(self) -> str:
        if self.unit is not None:
            return self.kernel.machine.names[self.unit]
        return "" if self.constant is not None else f"%{self.number}"

    def __repr__(self) -> str:
        return f"<{self.type} {self.register or self.constant}>"
