"""Random programs, with two readings that share no logic: as a kernel, and as plain Python.

Operands are converted to the type of the result. After each step a float is replaced by 1.5 unless
it is below `LIMIT`, so NaNs and conversions out of range, which targets differ on, never arise.
"""

import math
import operator
import struct
from typing import NamedTuple

from hypothesis import strategies as st

import pysched
from pysched.kernel import Value, f32, f64, i8, i16, i32, i64, ptr, u8, u16, u32, u64
from support.kernel_runs import C_TYPES, literal, packed, run

LIMIT = 1e6
AREA = 64  # bytes in each of three areas: two overlapping pointers, a restrict one, and a slot
MEMORY = bytes((37 * n + 11) % 251 for n in range(3 * AREA))
COMPARISONS = [getattr(operator, name) for name in "lt le gt ge eq ne".split()]
PLAIN = {name: getattr(operator, name) for name in "add sub mul and_ or_ xor".split()}
SPECIAL = "div rem shl shr neg abs min max select compare sum narrow copy high".split()
SPECIAL += "rotl rotr swap carry borrow scaled masked product twice".split()


class Program(NamedTuple):
    types: list  # of the variables
    initial: list
    arguments: int  # so many of the first variables are arguments
    callee: list  # the types of a C function's arguments; the first is also its result's
    padding: int  # unused bytes of frame
    body: list


@st.composite
def programs(draw):
    families = [i32], [i32, u32], [i32, u32, i64, u64], [f32, f64, i32], list(C_TYPES)[:6]
    kinds = st.sampled_from(draw(st.sampled_from(families)))
    count = draw(st.sampled_from([40, 3, 12, 70]))
    types = draw(st.lists(kinds, min_size=count, max_size=count))
    chance = draw(st.randoms(use_true_random=True))
    initial = [_cast(_number(chance) / 8 if t.is_float else _number(chance), t) for t in types]
    callee = draw(st.lists(kinds, min_size=1, max_size=20))
    padding = draw(st.sampled_from([0, 0, 0, 2000, 40000]))
    body = _statements(chance, count, draw(st.integers(10, 60)), 0)
    return Program(types, initial, min(draw(st.integers(0, 20)), count), callee, padding, body)


def _number(chance):
    bits = chance.choice([0, 1, 3, 5, 11, 12, 15, 16, 31, 32, 63])
    near = (1 << bits) + chance.randint(-1, 1)
    return chance.choice([near, -near, chance.getrandbits(bits + 1)])


def _statements(chance, variables, length, depth):
    def variable():
        return chance.randrange(variables)

    def operand():
        return variable() if chance.random() < 0.7 else (_number(chance),)

    def condition():
        return chance.choice(COMPARISONS), variable(), operand()

    def block():
        return _statements(chance, variables, chance.randint(1, 8), depth + 1)

    def place():
        return (
            chance.randrange(4),
            chance.randrange(4),
            chance.choice([None, None, i8, u8, i16, u16]),
        )

    makers = {
        "set": lambda: (
            variable(),
            chance.choice([*PLAIN, *SPECIAL]),
            variable(),
            operand(),
            condition(),
        ),
        "load": lambda: (variable(), *place()),
        "store": lambda: (variable(), *place()),
        "call": lambda: (variable(), variable(), chance.random() < 0.3),
        "if": lambda: (condition(), block(), block() if chance.random() < 0.5 else None),
        "loop": lambda: (
            chance.randrange(4),
            variable(),
            block(),
            condition(),
            chance.randrange(3),
            block(),
        ),
        "return": lambda: (condition(), variable()),
    }
    accesses = chance.choice([3, 3, 30])
    weights = [14, accesses, accesses, 1, 2 * (depth < 3), 2 * (depth < 2), 0.3]
    return [(kind, *makers[kind]()) for kind in chance.choices(list(makers), weights, k=length)]


def _cast(value, type):
    if type.is_float:
        if not abs(value) < 2 * LIMIT:
            return 1.5
        value = struct.unpack("<f", struct.pack("<f", value))[0] if type is f32 else float(value)
        return value if abs(value) < LIMIT else 1.5
    if isinstance(value, float):
        value = int(value if type.is_signed else abs(value))
    value %= 1 << type.bits
    return value - (1 << type.bits) * (type.is_signed and value >> type.bits - 1)


def _operation(name, type):
    """Stand another operation in for one that `type` lacks."""
    if type.is_float and name not in "add sub mul div neg abs select compare copy".split():
        return "add"
    lacks = (name == "abs" and type in (u32, u64)) or (name == "high" and type.bits == 64)
    return "sub" if lacks else name


class Builder:
    def __init__(self, program, setup):
        self.program = program
        k = self.kernel = setup.kernel(returns=program.types[0])
        self.variables = k.args(*program.types[: program.arguments])
        shared, overlapping = k.args(ptr, ptr)
        exclusive, self.out = k.args(ptr, ptr, restrict=True)
        rest = list(zip(program.initial, program.types, strict=True))[program.arguments :]
        self.variables += [k.var(*each) for each in rest]
        if program.padding:
            k.slot(program.padding)
        slot = k.slot(AREA)
        for offset in range(0, AREA, 8):
            k.store(
                int.from_bytes(MEMORY[2 * AREA + offset :][:8], "little"), slot, offset, type=u64
            )
        self.pointers = shared, overlapping, exclusive, slot
        self.block(program.body)
        for index, variable in enumerate(self.variables):
            k.store(variable, self.out, 8 * index)
        k.ret(self.variables[0])

    def cast(self, value, type):
        k = self.kernel
        if type.is_float:
            value = k.convert(value, type)
            return k.select(abs(value) < LIMIT, value, 1.5)
        return k.convert(abs(value) if value.type.is_float and not type.is_signed else value, type)

    def read(self, operand, type):
        if isinstance(operand, tuple):
            return _cast(operand[0], type)
        variable = self.variables[operand]
        return variable if variable.type is type else self.cast(variable, type)

    def write(self, index, value):
        variable = self.variables[index]
        is_ready = value.type is variable.type and not value.type.is_float
        self.kernel.assign(variable, value if is_ready else self.cast(value, variable.type))

    def test(self, condition):
        compare, first, second = condition
        return compare(self.variables[first], self.read(second, self.program.types[first]))

    def block(self, statements):
        for kind, *details in statements:
            getattr(self, f"do_{kind}")(*details)

    def do_set(self, index, name, first, second, condition):
        k, type = self.kernel, self.program.types[index]
        a, b, name = self.read(first, type), self.read(second, type), _operation(name, type)
        results = {
            "div": lambda: a / b if type.is_float else a / (b & 0x7FFFFFFE | 2),
            "rem": lambda: a % (b & 0x7FFFFFFE | 2),
            "shl": lambda: a << (b & type.bits - 1),
            "shr": lambda: a >> (b & type.bits - 1),
            "neg": lambda: -a,
            "abs": lambda: abs(a),
            "min": lambda: k.minimum(a, b),
            "max": lambda: k.maximum(b, a),
            "select": lambda: k.select(self.test(condition), a, b),
            "compare": lambda: ~self.test(condition),
            "sum": lambda: k.sum(a, b, self.variables[index], 5, a),
            "narrow": lambda: k.convert(a, i8) + k.convert(k.convert(a, u16), i32),
            "copy": lambda: a,
            "high": lambda: k.multiply_high(a, b),
            "rotl": lambda: k.rotate_left(a, b),
            "rotr": lambda: k.rotate_right(a, b),
            "swap": lambda: k.byte_swap(a),
            "carry": lambda: self.chained(k.add_with_carry, a, b),
            "borrow": lambda: self.chained(k.subtract_with_borrow, a, b),
            "scaled": lambda: (a << 2) + b + a * 9 + (k.convert(k.convert(a, u32), type) << 3),
            "masked": lambda: (a & ~b if isinstance(b, Value) else b | ~a) + ~(a ^ b),
            "product": lambda: k.convert(self.widened(a) * self.widened(b) >> 32, i32) * 5,
            "twice": lambda: self.twice(self.variables[index], a, b),
        }
        self.write(index, PLAIN[name](a, b) if name in PLAIN else results[name]())

    def chained(self, operation, a, b):
        low, carry = operation(a, b)
        high, carry = operation(low, a, carry)
        return high ^ self.kernel.convert(carry, a.type)

    def widened(self, value):
        return self.kernel.convert(self.kernel.convert(value, i32), i64)

    def twice(self, variable, a, b):
        """What is known of a variable must not outlast its value."""
        total, shifted, wide = variable + b, variable << 1, self.widened(variable)
        self.kernel.assign(variable, a)
        high = self.kernel.convert(wide * self.widened(variable) >> 32, a.type)
        return shifted + total + (variable + 0 ^ variable << 1) + high

    def address(self, index, pointer, cell):
        """Cell 3 stands for one that is known only at run time."""
        if cell < 3:
            return self.pointers[pointer] + 8 * cell
        return self.pointers[pointer] + (self.read(index, u32) & 24)

    def do_load(self, index, pointer, cell, narrow):
        address = self.address(index, pointer, cell)
        self.write(index, self.kernel.load(narrow or self.program.types[index], address))

    def do_store(self, index, pointer, cell, narrow):
        value = self.read(index, i32) if narrow else self.variables[index]
        self.kernel.store(value, self.address(index, pointer, cell), type=narrow)

    def do_call(self, index, first, is_indirect):
        k, types = self.kernel, self.program.callee
        values = [self.read((first + n) % len(self.variables), t) for n, t in enumerate(types)]
        callee = k.address("callee") if is_indirect else "callee"
        self.write(index, k.call(callee, *values, returns=types[0]))

    def do_if(self, condition, then, otherwise):
        with self.kernel.if_(self.test(condition)):
            self.block(then)
        if otherwise:
            with self.kernel.else_():
                self.block(otherwise)

    def do_loop(self, style, index, head, condition, escape, tail):
        k = self.kernel
        trips = k.var(3 if style == 0 else self.read(index, i32) & 3)
        if style == 3:
            top, end = k.label(), k.label()
            k.place(top)
            trips -= 1
            k.goto(end, when=trips < 0)
            self.block(head)
            if escape:
                k.goto(end if escape == 1 else top, when=self.test(condition))
            self.block(tail)
            k.goto(top)
            k.place(end)
            return
        loops = [
            lambda: k.range(1, 7, 2),
            lambda: k.range(trips),
            lambda: k.while_(lambda: trips > 0),
        ]
        with loops[style]():
            trips -= 1
            self.block(head)
            if escape:
                (k.break_ if escape == 1 else k.continue_)(self.test(condition))
            self.block(tail)

    def do_return(self, condition, index):
        with self.kernel.if_(self.test(condition)):
            self.kernel.ret(self.read(index, self.program.types[0]))


class Returned(Exception):
    pass


class Evaluator:
    """`output` is what the C caller should put: the calls' arguments, the result, and memory."""

    def __init__(self, program):
        self.program, self.types = program, program.types
        self.values = list(program.initial)
        self.memory = bytearray(MEMORY)
        self.output = b""
        try:
            self.block(program.body)
            result = self.values[0]
            pairs = zip(self.types, self.values, strict=True)
            final = b"".join(packed(*pair).ljust(8, b"\0") for pair in pairs)
        except Returned as early:
            result, final = early.args[0], bytes(8 * len(self.types))
        self.output += packed(self.types[0], result) + self.memory[: 2 * AREA] + final

    def read(self, operand, type):
        return _cast(operand[0] if isinstance(operand, tuple) else self.values[operand], type)

    def test(self, condition):
        compare, first, second = condition
        return compare(self.values[first], self.read(second, self.types[first]))

    def block(self, statements):
        for kind, *details in statements:
            value = getattr(self, f"do_{kind}")(*details)
            if value is not None:
                self.values[details[0]] = _cast(value, self.types[details[0]])

    def do_set(self, index, name, first, second, condition):
        type = self.types[index]
        a, b, name = self.read(first, type), self.read(second, type), _operation(name, type)
        if name == "div" and type.is_float:
            return a / b if b else math.inf
        if name in ("div", "rem"):
            quotient, remainder = divmod(abs(a), b & 0x7FFFFFFE | 2)
            return (quotient if name == "div" else remainder) * (-1 if a < 0 else 1)
        results = {
            "shl": lambda: a << b % type.bits,
            "shr": lambda: a >> b % type.bits,
            "neg": lambda: -a,
            "abs": lambda: abs(a),
            "min": lambda: min(a, b),
            "max": lambda: max(a, b),
            "select": lambda: a if self.test(condition) else b,
            "compare": lambda: int(not self.test(condition)),
            "sum": lambda: 2 * a + b + self.values[index] + 5,
            "narrow": lambda: _cast(a, i8) + _cast(a, u16),
            "copy": lambda: a,
            "high": lambda: a * b >> 32,
            "rotl": lambda: (x << b % type.bits) + (x >> type.bits - b % type.bits),
            "rotr": lambda: (x + (x << type.bits)) >> b % type.bits,
            "swap": lambda: int.from_bytes(packed(type, a), "big"),
            "carry": lambda: self.chained(operator.add, x, b % 2**type.bits, type.bits),
            "borrow": lambda: self.chained(operator.sub, x, b % 2**type.bits, type.bits),
            "scaled": lambda: 13 * a + b + 8 * _cast(a, u32),
            "masked": lambda: (b | ~a if isinstance(second, tuple) else a & ~b) + ~(a ^ b),
            "product": lambda: _cast((_cast(a, i32) * _cast(b, i32) >> 32) * 5, i32),
            "twice": lambda: 3 * old + b + (a ^ a << 1) + (_cast(old, i32) * _cast(a, i32) >> 32),
        }
        old, x = self.values[index], a % 2**type.bits
        return PLAIN[name](a, b) if name in PLAIN else results[name]()

    def chained(self, operation, a, b, bits):
        carry, low = divmod(operation(a, b), 2**bits)
        carry, high = divmod(operation(low, a + abs(carry)), 2**bits)
        return high ^ abs(carry)

    def address(self, index, pointer, cell):
        return (0, 8, AREA, 2 * AREA)[pointer] + (
            8 * cell if cell < 3 else self.read(index, u32) & 24
        )

    def do_load(self, index, pointer, cell, narrow):
        type = narrow or self.types[index]
        data = self.memory[self.address(index, pointer, cell) :][: type.bits // 8]
        if type.is_float:
            return struct.unpack("<f" if type is f32 else "<d", data)[0]
        return int.from_bytes(data, "little", signed=type.is_signed)

    def do_store(self, index, pointer, cell, narrow):
        type = narrow or self.types[index]
        data = packed(type, self.read(index, i32) if narrow else self.values[index])
        address = self.address(index, pointer, cell)
        self.memory[address : address + len(data)] = data

    def do_call(self, index, first, is_indirect):
        types = self.program.callee
        values = [self.read((first + n) % len(self.values), t) for n, t in enumerate(types)]
        self.output += b"".join(map(packed, types, values))
        return values[0]

    def do_if(self, condition, then, otherwise):
        self.block(then if self.test(condition) else otherwise or [])

    def do_loop(self, style, index, head, condition, escape, tail):
        for _ in range(3 if style == 0 else self.read(index, i32) & 3):
            self.block(head)
            if escape and self.test(condition):
                if escape == 1:
                    break
                continue
            self.block(tail)

    def do_return(self, condition, index):
        if self.test(condition):
            raise Returned(self.read(index, self.types[0]))


def caller(program):
    result, types = C_TYPES[program.types[0]], program.types[: program.arguments]
    parameters = ", ".join(f"{C_TYPES[t]} a{n}" for n, t in enumerate(program.callee))
    puts = "".join(f"put(&a{n}, sizeof a{n}); " for n in range(len(program.callee)))
    signature = "".join(f"{C_TYPES[t]}, " for t in types)
    values = "".join(f"{literal(t, v)}, " for t, v in zip(types, program.initial, strict=False))
    return f"""
        _Alignas(8) unsigned char memory[] = {{{", ".join(map(str, MEMORY[: 2 * AREA]))}}};
        long long out[{len(program.types)}];
        {C_TYPES[program.callee[0]]} callee({parameters}) {{ {puts} scramble(); return a0; }}
        {result} guarded({signature}void *, void *, void *, void *);
        void test(void) {{
            {result} result = guarded({values}memory, memory + 8, memory + {AREA}, out);
            put(&result, sizeof result), put(memory, sizeof memory), put(out, sizeof out);
        }}
    """


def check(program, setup, level=2, encodes=False):
    """Assert that the kernel agrees with Python, and meets no hazard, which QEMU would not show."""
    kernel = Builder(program, setup).kernel
    text = kernel.assembly(level)
    code = kernel.object(level) if encodes else text
    assert run(setup, code, caller(program)) == Evaluator(program).output
    if level is not None:
        assert not pysched.check(text, target=kernel.target).findings
    return text
