"""The generic operations of a `Kernel`: checking their types, and recording them as nodes."""

import struct
from typing import Any

from pysched.kernel import opcodes as G
from pysched.kernel.ir import Operation, Value, error
from pysched.kernel.machine import Machine
from pysched.kernel.opcodes import Opcode
from pysched.kernel.types import SIGNED, Type, f64, i32, i64, ptr, sext, u32, zext

ValueOrNumber = Value | float

# For signed, unsigned and floating-point operands.
_BINARY = {
    "+": (G.ADD, G.ADD, G.FADD), "-": (G.SUB, G.SUB, G.FSUB), "*": (G.MUL, G.MUL, G.FMUL),
    "/": (G.DIV, G.DIVU, G.FDIV), "%": (G.REM, G.REMU, None), "&": (G.AND, G.AND, None),
    "|": (G.OR, G.OR, None), "^": (G.XOR, G.XOR, None), "<<": (G.SHL, G.SHL, None),
    ">>": (G.ASHR, G.LSHR, None), "multiply_high": (G.MULH, G.MULHU, None),
}  # fmt: skip
_LOGICAL = (G.AND, G.OR, G.XOR)
_COMMUTATIVE = (G.ADD, G.MUL, *_LOGICAL)
_BRANCH_OF = {G.EQ: G.BR_EQ, G.NE: G.BR_NE, G.LT: G.BR_LT, G.LTU: G.BR_LTU}
_OPPOSITES = ((G.BR_EQ, G.BR_NE), (G.BR_LT, G.BR_GE), (G.BR_LTU, G.BR_GEU))
OPPOSITE = {a: b for pair in _OPPOSITES for a, b in (pair, pair[::-1])}
_LOADS = {opcode.name.removeprefix("load_"): opcode for opcode in G.NARROW_LOADS}
_STORES = dict(zip((8, 16), G.NARROW_STORES, strict=True))


class Operations:
    """The part of `Kernel` that computes."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.word = SIGNED[machine.bits]  # the integer type that is as wide as a pointer
        self._nodes: list[Operation] = []
        self._count = 0  # of values
        self._depth = 0  # of loops
        self._scope: object = None  # the innermost `with` block, or a label placed in it
        self._time = 0  # advances whenever a variable may have changed
        self._names_volatile = False  # in a load or a store
        self._counters: set[int] = set()  # variables that their loops own

    def const(self, value: float, type: Type | None = None) -> Value:
        """Return a constant. Python's numbers also serve wherever their type is evident."""
        if not isinstance(value, int | float):
            raise error(f"expected a number or a kernel's value, not {value!r}")
        if type is None:
            type = f64 if isinstance(value, float) else i32 if sext(value, 32) == value else i64
        result = Value(self, self._register_type(type), -1)
        bits = result.bits
        if type.is_float:
            try:
                packed = struct.pack("<f" if bits == 32 else "<d", float(value))
            except OverflowError:
                raise error(f"{value} does not fit in {type}") from None
            result.constant = int.from_bytes(packed, "little", signed=True)
        elif isinstance(value, int) and -(1 << bits - 1) <= value < 1 << bits:
            result.constant = sext(value, bits)
        else:
            raise error(f"{value} does not fit in {type}")
        return result

    def var(self, initial: ValueOrNumber | Type, type: Type | None = None) -> Value:
        """Return a new variable: `var(x)`, `var(0, i64)`, or with no value yet, `var(f32)`."""
        value = None if isinstance(initial, Type) else self._value(initial, type)
        variable = self._fresh(self._register_type(initial if value is None else value.type))
        variable.is_variable = True
        if value is not None:
            self._record(G.COPY, 1, (variable, value))
        return variable

    def assign(self, variable: Value, value: ValueOrNumber) -> None:
        """Set a variable. `+=` and its kin do so too."""
        self._check_writable(variable)
        self._record(G.COPY, 1, (variable, self._value(value, variable.type)))
        self._time += 1

    def select(
        self, condition: ValueOrNumber, if_true: ValueOrNumber, if_false: ValueOrNumber
    ) -> Value:
        first, second = self._pair(if_true, if_false)
        return self._make(G.SELECT, first.type, self._boolean(condition), first, second)

    def minimum(self, first: ValueOrNumber, second: ValueOrNumber) -> Value:
        a, b = self._pair(first, second)
        return self._extremum((G.MIN, G.MINU, G.FMIN), a, b, (a, b))

    def maximum(self, first: ValueOrNumber, second: ValueOrNumber) -> Value:
        a, b = self._pair(first, second)
        return self._extremum((G.MAX, G.MAXU, G.FMAX), a, b, (b, a))

    def rotate_left(self, value: ValueOrNumber, amount: ValueOrNumber) -> Value:
        """Rotate an integer by `amount`, modulo its width."""
        return self._rotate(G.ROTL, value, amount)

    def rotate_right(self, value: ValueOrNumber, amount: ValueOrNumber) -> Value:
        return self._rotate(G.ROTR, value, amount)

    def byte_swap(self, value: ValueOrNumber) -> Value:
        """Reverse the order of an integer's bytes."""
        [a] = self._integers("byte_swap", value)
        return self._make(G.BSWAP, a.type, a)

    def add_with_carry(
        self, first: ValueOrNumber, second: ValueOrNumber, carry: ValueOrNumber = 0
    ) -> tuple[Value, Value]:
        """Return `first + second + carry`, and the carry out. A carry is 0 or 1."""
        a, b = self._integers("add_with_carry", first, second)
        partial = a + b
        overflow = self._is_below(partial, a if b.constant is not None else b)
        if (incoming := self._carry(carry, a.type)) is None:
            return partial, overflow
        total = partial + incoming
        return total, overflow | self._is_below(total, partial)

    def subtract_with_borrow(
        self, first: ValueOrNumber, second: ValueOrNumber, borrow: ValueOrNumber = 0
    ) -> tuple[Value, Value]:
        """Return `first - second - borrow`, and the borrow out. A borrow is 0 or 1."""
        a, b = self._integers("subtract_with_borrow", first, second)
        partial, underflow = a - b, self._is_below(a, b)
        if (incoming := self._carry(borrow, a.type)) is None:
            return partial, underflow
        return partial - incoming, underflow | self._is_below(partial, incoming)

    def sum(self, *terms: ValueOrNumber) -> Value:
        """Add any number of integers, in the order that takes the fewest steps."""
        values = self._alike(terms)
        if not values or not values[0].type.is_integer:
            raise error("sum needs one or more integers")
        return self._make(G.SUM, values[0].type, *values)

    def multiply_high(self, first: ValueOrNumber, second: ValueOrNumber) -> Value:
        """Return the upper half of the double-width product."""
        return self._binary("multiply_high", first, second)

    def fma(self, first: ValueOrNumber, second: ValueOrNumber, addend: ValueOrNumber) -> Value:
        """Return `first * second + addend`, rounded once."""
        return self._floating(G.FMA, first, second, addend)

    def sqrt(self, value: ValueOrNumber) -> Value:
        return self._floating(G.FSQRT, value)

    def convert(self, operand: ValueOrNumber, type: Type) -> Value:
        """Convert as a C cast does. A type narrower than 32 bits wraps, and gives i32 or u32."""
        value = self._value(operand)
        source = value.type
        if isinstance(type, Type) and type.is_narrow:
            spare = 32 - type.bits
            if type.is_signed:
                return self.convert(value, i32) << spare >> spare
            return self.convert(value, u32) & zext(-1, type.bits)
        bits = self._register_type(type).bits or self.machine.bits
        if ptr in (source, type) and (source.is_float or type.is_float):
            raise error(f"cannot convert {source} to {type}")
        if source.is_float != type.is_float:
            if type.is_float:
                return self._make(G.SITOFP if source.is_signed else G.UITOFP, type, value)
            return self._make(G.FPTOSI if type.is_signed else G.FPTOUI, type, value)
        if bits == value.bits:
            return self._retyped(value, type)
        if type.is_float:
            return self._make(G.FPEXT if bits > value.bits else G.FPTRUNC, type, value)
        if value.constant is not None:
            number = value.constant if source.is_signed else zext(value.constant, value.bits)
            return self.const(sext(number, bits), type)
        widen = G.SEXT if source.is_signed else G.ZEXT
        return self._make(widen if bits > value.bits else G.TRUNC, type, value)

    def bitcast(self, operand: ValueOrNumber, type: Type) -> Value:
        """Read the same bits as another type."""
        value = self._value(operand)
        if (self._register_type(type).bits or self.machine.bits) != value.bits:
            raise error(f"cannot bitcast {value.type} to {type}: their sizes differ")
        if value.type.is_float == type.is_float or value.constant is not None:
            return self._retyped(value, type)
        return self._make(G.BITCAST, type, value)

    def load(
        self, type: Type, pointer: Value, offset: Value | int = 0, *, volatile: bool = False
    ) -> Value:
        """Read from `offset` bytes past `pointer`. A narrow type gives i32 or u32."""
        if isinstance(type, Type) and type.is_narrow:
            opcode, type = _LOADS[type.name], i32 if type.is_signed else u32
        else:
            opcode = G.LOAD
        base, distance = self._address(pointer, offset)
        self._names_volatile |= volatile
        return self._make(opcode, self._register_type(type), base, detail=(distance, volatile))

    def store(
        self,
        value: ValueOrNumber,
        pointer: Value,
        offset: Value | int = 0,
        *,
        type: Type | None = None,
        volatile: bool = False,
    ) -> None:
        """Write `offset` bytes past `pointer`. A narrow `type` keeps the low bits of an integer."""
        if type is None and not isinstance(value, Value):
            raise error(f"the width of {value!r} is not evident", "give the store a `type=`")
        if isinstance(type, Type) and type.is_narrow:
            opcode, stored = _STORES[type.bits], self._value(value)
            if not stored.type.is_integer:
                raise error(f"cannot store {stored.type} as {type}")
            stored = stored if stored.bits == 32 else self.convert(stored, i32)
        else:
            opcode, stored = G.STORE, self._value(value, type)
        base, distance = self._address(pointer, offset)
        self._names_volatile |= volatile
        self._record(opcode, 0, (stored, base), (distance, volatile))

    def _record(
        self, opcode: Opcode, results: int, operands: tuple[Value, ...], detail: Any = None
    ) -> None:
        self._nodes.append(Operation(opcode, results, operands, detail, self._depth))

    def _fresh(self, type: Type) -> Value:
        self._count += 1
        return Value(self, type, self._count - 1)

    def _make(self, opcode: Opcode, type: Type, *inputs: Value, detail: Any = None) -> Value:
        result = self._fresh(type)
        self._nodes.append(Operation(opcode, 1, (result, *inputs), detail, self._depth))
        return result

    def _register_type(self, type: object) -> Type:
        if not isinstance(type, Type):
            raise error(f"expected a type such as pysched.kernel.i32, not {type!r}")
        if type.is_narrow:
            raise error(f"{type} exists only in memory", "hold it as i32 or u32")
        return type

    def _value(self, operand: ValueOrNumber, type: Type | None = None) -> Value:
        if not isinstance(operand, Value):
            return self.const(operand, type)
        if operand.kernel is not self:
            raise error("this value belongs to another kernel")
        if type is not None and operand.type is not type:
            raise error(
                f"expected {type}, not {operand.type}", "use kernel.convert or kernel.bitcast"
            )
        return operand

    def _pair(self, first: ValueOrNumber, second: ValueOrNumber) -> tuple[Value, Value]:
        if isinstance(first, Value):
            return self._value(first), self._value(second, first.type)
        a, b = self._alike((first, second))
        return a, b

    def _alike(self, operands: tuple[ValueOrNumber, ...]) -> list[Value]:
        type = next((each.type for each in operands if isinstance(each, Value)), None)
        if type is None and operands:
            types = [self.const(each).type for each in operands if not isinstance(each, Value)]
            type = max(types, key=lambda each: (each.is_float, each.bits))
        return [self._value(each, type) for each in operands]

    def _floating(self, opcode: Opcode, *operands: ValueOrNumber) -> Value:
        values = self._alike(operands)
        if not values[0].type.is_float:
            raise error(f"{opcode} needs f32 or f64, not {values[0].type}")
        return self._make(opcode, values[0].type, *values)

    def _integers(self, what: str, *operands: ValueOrNumber) -> list[Value]:
        values = self._alike(operands)
        if not values[0].type.is_integer:
            raise error(f"{what} does not apply to {values[0].type}")
        return values

    def _extremum(
        self, opcodes: tuple[Opcode, ...], a: Value, b: Value, choices: tuple[Value, Value]
    ) -> Value:
        opcode = opcodes[0 if a.type.is_signed else 2 if a.type.is_float else 1]
        if a.type.is_float or (a.type.is_integer and opcode in self.machine.table.rules):
            return self._make(opcode, a.type, a, b)
        return self.select(a < b, *choices)

    def _rotate(self, opcode: Opcode, value: ValueOrNumber, amount: ValueOrNumber) -> Value:
        [a], [count] = self._integers("a rotation", value), self._integers("a rotation", amount)
        if count.constant is not None:  # so patterns need only one direction
            rightward = count.constant if opcode is G.ROTR else -count.constant
            opcode, count = G.ROTR, self.const(rightward % a.bits)
        return self._make(opcode, a.type, a, self._shift_amount(count, a.bits))

    def _is_below(self, a: Value, b: Value) -> Value:
        result = self._make(G.LTU, i32, a, b)
        result.is_boolean = True
        return result

    def _carry(self, operand: ValueOrNumber, type: Type) -> Value | None:
        [carry] = self._integers("a carry", operand)
        if carry.constant not in (None, 0, 1):
            raise error(f"a carry is 0 or 1, not {carry.constant}")
        return None if carry.constant == 0 else self.convert(carry, type)

    def _retyped(self, value: Value, type: Type) -> Value:
        if value.is_variable:
            return self._make(G.COPY, type, value)
        twin = Value(self, type, value.number)
        twin.constant = value.constant
        return twin

    def _check_writable(self, variable: Value) -> None:
        if not (isinstance(variable, Value) and self._value(variable).is_variable):
            raise error(f"{variable!r} is not a variable", "make one with kernel.var")
        if variable.number in self._counters:
            raise error("a loop's counter cannot be changed", "copy it with kernel.var")

    def _update(self, old: Value, new: Value) -> Value:
        """Carry out `old += ...`."""
        if old.is_variable:
            self.assign(old, new)
            return old
        if old.scope is not self._scope:
            message = "this value was made in another block, and is not a variable"
            raise error(message, "make it one with kernel.var, so that the change lasts")
        return new

    def _binary(self, symbol: str, first: ValueOrNumber, second: ValueOrNumber) -> Value:
        if symbol in "+-" and ptr in (getattr(first, "type", 0), getattr(second, "type", 0)):
            return self._pointer_arithmetic(symbol, first, second)
        if symbol in ("<<", ">>"):
            a = self._value(first)
            b = self._shift_amount(second, a.bits)
        else:
            a, b = self._pair(first, second)
        type = a.type
        opcode = _BINARY[symbol][0 if type.is_signed else 2 if type.is_float else 1]
        if opcode is None or type is ptr:
            raise error(f"`{symbol}` does not apply to {type}")
        if a.constant is not None and opcode in _COMMUTATIVE:
            a, b = b, a
        if b.constant is not None and type.is_integer:
            opcode, b = self._simplified(opcode, b, b.constant)
        result = self._make(opcode, type, a, b)
        result.is_boolean = a.is_boolean and b.is_boolean and opcode in _LOGICAL
        return result

    def _simplified(self, opcode: Opcode, b: Value, number: int) -> tuple[Opcode, Value]:
        if opcode is G.SUB:
            return G.ADD, self.const(-number, b.type)
        if number == 0 and opcode in (G.DIV, G.DIVU, G.REM, G.REMU):
            raise error("division by zero")
        if number > 0 and not number & number - 1:
            if opcode is G.REMU:
                return G.AND, self.const(number - 1, b.type)
            if opcode in (G.MUL, G.DIVU):
                return G.SHL if opcode is G.MUL else G.LSHR, self.const(number.bit_length() - 1)
        return opcode, b

    def _shift_amount(self, operand: ValueOrNumber, bits: int) -> Value:
        amount = self._value(operand)
        if not amount.type.is_integer:
            raise error(f"cannot shift by {amount.type}")
        if amount.constant is not None and not 0 <= amount.constant < bits:
            raise error(f"a shift by {amount.constant} is outside 0 to {bits - 1}")
        return amount if amount.bits == 32 else self.convert(amount, i32)

    def _pointer_arithmetic(
        self, symbol: str, first: ValueOrNumber, second: ValueOrNumber
    ) -> Value:
        a, b = self._value(first), self._value(second)
        if symbol == "-" and a.type is b.type:
            return self._make(G.SUB, self.word, a, b)
        if symbol == "+" and b.type is ptr:
            a, b = b, a
        if not b.type.is_integer:
            raise error(f"`{symbol}` does not apply to {a.type} and {b.type}")
        if b.bits != a.bits:
            b = self.convert(b, self.word)
        if symbol == "-" and b.constant is None:
            return self._make(G.SUB, ptr, a, b)
        if symbol == "-" and b.constant is not None:
            b = self.const(-b.constant, self.word)
        result = self._make(G.PTR_ADD, ptr, a, b)
        result.recipe = self._time, G.PTR_ADD, a, b
        return result

    def _recipe(self, value: Value) -> tuple[Opcode, Value, Value] | None:
        """Return what made `value`, if its operands still hold what they held."""
        if value.recipe:
            time, opcode, a, b = value.recipe
            if time == self._time or not (a.is_variable or b.is_variable):
                return opcode, a, b
        return None

    def _address(self, pointer: Value, offset: Value | int) -> tuple[Value, int]:
        if not isinstance(pointer, Value):
            hint = "make a pointer of a number with kernel.pointer"
            raise error(f"expected a pointer, not {pointer!r}", hint)
        base, distance = self._value(pointer, ptr), 0
        if isinstance(offset, int) and abs(offset) < 1 << 30:
            distance = offset
        else:
            base = base + offset
        while (recipe := self._recipe(base)) and recipe[2].constant is not None:
            if abs(distance + recipe[2].constant) >= 1 << 30:
                break
            base, distance = recipe[1], distance + recipe[2].constant
        return base, distance

    def _compare(self, symbol: str, first: Value, second: ValueOrNumber) -> Value:
        a, b = self._pair(first, second)
        if symbol == "<=" and b.constant is not None and a.type.is_integer:
            greatest = (1 << a.bits - 1) - 1 if a.type.is_signed else -1
            if b.constant != greatest:  # the constant stays on the right, as an immediate
                return self._compare("<", a, self.const(b.constant + 1, a.type))
        if a.type.is_float:
            a, b = (b, a) if symbol[0] == ">" else (a, b)
            opcode = G.FEQ if symbol[0] in "=!" else G.FLE if "=" in symbol else G.FLT
            negated = symbol == "!="
        else:
            a, b = (b, a) if symbol in (">", "<=") else (a, b)
            less = G.LT if a.type.is_signed else G.LTU
            opcode = G.EQ if symbol == "==" else G.NE if symbol == "!=" else less
            negated = symbol in ("<=", ">=")
        result = self._make(opcode, i32, a, b)
        result.is_boolean = True
        if opcode in _BRANCH_OF:
            result.recipe = self._time, _BRANCH_OF[opcode], a, b
        return self._invert(result) if negated else result

    def _boolean(self, operand: ValueOrNumber) -> Value:
        value = self._value(operand)
        return value if value.is_boolean else self._compare("!=", value, 0)

    def _invert(self, value: Value) -> Value:
        if not value.is_boolean:
            return value ^ -1
        result = value ^ 1
        result.is_boolean = True
        if recipe := self._recipe(value):
            result.recipe = self._time, OPPOSITE[recipe[0]], recipe[1], recipe[2]
        return result

    def _negate(self, value: Value) -> Value:
        return self._make(G.FNEG, value.type, value) if value.type.is_float else 0 - value

    def _absolute(self, value: Value) -> Value:
        if value.type.is_float:
            return self._make(G.FABS, value.type, value)
        if not value.type.is_signed:
            raise error(f"abs does not apply to {value.type}")
        sign = value >> value.bits - 1
        return (value ^ sign) - sign
