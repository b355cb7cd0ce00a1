"""Operations that a target has no pattern for, in terms of simpler ones or libgcc's functions."""

from collections.abc import Callable, Sequence

from pysched.kernel.select.emitter import Emitter, Held, Unsupported

# A function's name, from the modes of its result and its input, and which of those are floats.
_LIBRARY = {
    "mul": ("__mul{0}3", "ii"), "div": ("__div{0}3", "ii"), "divu": ("__udiv{0}3", "ii"),
    "rem": ("__mod{0}3", "ii"), "remu": ("__umod{0}3", "ii"),
    "fadd": ("__add{0}3", "ff"), "fsub": ("__sub{0}3", "ff"), "fmul": ("__mul{0}3", "ff"),
    "fdiv": ("__div{0}3", "ff"), "fpext": ("__extend{1}{0}2", "ff"),
    "fptrunc": ("__trunc{1}{0}2", "ff"), "sitofp": ("__float{1}{0}", "fi"),
    "uitofp": ("__floatun{1}{0}", "fi"), "fptosi": ("__fix{1}{0}", "if"),
    "fptoui": ("__fixuns{1}{0}", "if"), "feq": ("__eq{1}2", "if"), "flt": ("__lt{1}2", "if"),
    "fle": ("__le{1}2", "if"),
}  # fmt: skip
_FLOAT_TESTS = {"feq": ("eq", 0), "flt": ("lt", 0), "fle": ("lt", 1)}  # of the function's result
_TEST_OF = {  # a comparison, and whether the branch is taken when it holds
    "br_eq": ("ne", False), "br_ne": ("ne", True), "br_lt": ("lt", True), "br_ge": ("lt", False),
    "br_ltu": ("ltu", True), "br_geu": ("ltu", False),
}  # fmt: skip


def expand(s: Emitter, name: str, result: Held, inputs: Sequence[Held]) -> Held:
    """Return a value like `result`. It may share registers with `inputs`."""
    rules = _WIDE if result.parts or (inputs and inputs[0].parts) else _NARROW
    rule = rules.get(name) or _ANY_WIDTH.get(name)
    return rule(s, name, result, *inputs) if rule else _library_call(s, name, result, *inputs)


def branch(s: Emitter, name: str, a: Held, b: Held, label: int) -> None:
    if not s.match(name, None, [a, b], label):
        test, sense = _TEST_OF[name]
        inputs = [s.op(test, 32, a, b), s.constant(0, 32)]
        if not s.match("br_ne" if sense else "br_eq", None, inputs, label):
            raise Unsupported(name)


def _library_call(s: Emitter, name: str, result: Held, *inputs: Held) -> Held:
    if name not in _LIBRARY:
        raise Unsupported(name)
    template, kinds = _LIBRARY[name]
    modes = ["sd"[v.size // 64] + kind for v, kind in zip((result, inputs[0]), kinds, strict=True)]
    arguments = [(kinds[1] == "f", each) for each in inputs]
    answer = s.call(template.format(*modes), arguments, (kinds[0] == "f", result.size))
    assert answer is not None
    if name in _FLOAT_TESTS:
        test, bound = _FLOAT_TESTS[name]
        return s.op(test, 32, answer, bound)
    return answer


def _sum(s: Emitter, name: str, result: Held, *terms: Held) -> Held:
    if len(terms) == 1:
        return terms[0]
    half = len(terms) // 2
    halves = _sum(s, name, result, *terms[:half]), _sum(s, name, result, *terms[half:])
    return s.op("add", result.size, *halves)


def _sign(s: Emitter, name: str, result: Held, a: Held) -> Held:
    sign = 1 << a.size - 1
    return s.op("xor", a.size, a, sign) if name == "fneg" else s.op("and", a.size, a, sign - 1)


def _select(s: Emitter, name: str, result: Held, condition: Held, a: Held, b: Held) -> Held:
    if result.bank is not s.machine.integers:
        chosen, done = s.fresh(result.bank, result.size), s.new_label()
        s.move(chosen, a)
        branch(s, "br_ne", condition, s.constant(0, 32), done)
        s.move(chosen, b)
        s.place(done)
        return chosen
    mask = s.op("sub", 32, 0, condition)

    def blend(one: Held, other: Held) -> Held:
        if other.constant == 0:
            return s.op("and", one.size, mask, one)
        difference = s.op("and", one.size, s.op("xor", one.size, one, other), mask)
        return s.op("xor", one.size, difference, other)

    return s.pair(*map(blend, a.parts, b.parts)) if result.parts else blend(a, b)


def _equality(s: Emitter, name: str, result: Held, a: Held, b: Held) -> Held:
    difference = a if b.constant == 0 else s.op("xor", a.size, a, b)
    if difference.parts:
        difference = s.op("or", s.bits, *difference.parts)
    return s.op("ltu", 32, difference, 1) if name == "eq" else s.op("ltu", 32, 0, difference)


def _extend(s: Emitter, name: str, result: Held, a: Held) -> Held:
    if result.parts:
        a = s.op("or", 32, a, 0)  # a variable may change, and the halves must be seen to agree
        return s.pair(a, s.op("ashr", 32, a, 31) if name == "sext" else s.constant(0, 32))
    return a if name == "sext" else s.op("lshr", 64, s.op("shl", 64, a, 32), 32)


def _truncate(s: Emitter, name: str, result: Held, a: Held) -> Held:
    return a.parts[0] if a.parts else s.op("ashr", 64, s.op("shl", 64, a, 32), 32)


def _narrow_multiply(s: Emitter, name: str, result: Held, a: Held, b: Held) -> Held:
    if result.size == (s.bits if name == "mul" else 64):
        return _library_call(s, name, result, a, b)
    if name == "mul":
        return s.op("trunc", 32, s.op("mul", 64, *(s.op("sext", 64, each) for each in (a, b))))
    wide = [s.op("sext" if name == "mulh" else "zext", 64, each) for each in (a, b)]
    high = s.op("ashr", 64, s.op("mul", 64, *wide), s.constant(32, 32))
    return high.parts[0] if high.parts else high


def _extremum(s: Emitter, name: str, result: Held, a: Held, b: Held) -> Held:
    is_less = s.op("ltu" if name.endswith("u") else "lt", 32, a, b)
    choices = (a, b) if name.startswith("min") else (b, a)
    return s.op("select", result.size, is_less, *choices)


def _rotate(s: Emitter, name: str, result: Held, a: Held, amount: Held) -> Held:
    count, size = amount.constant, a.size
    if count is not None and a.parts:  # a constant one is to the right
        low, high = a.parts[:: 1 if count < 32 else -1]
        if not (count := count % 32):
            return s.pair(low, high)
        pairs = (low, high), (high, low)
        return s.pair(*(_funnel(s, kept, entering, count) for kept, entering in pairs))
    if count is not None:
        return _funnel(s, a, a, count) if count else a
    toward, back = ("shl", "lshr") if name == "rotl" else ("lshr", "shl")
    rest = s.op("sub", 32, 0, amount)
    return s.op("or", size, s.op(toward, size, a, amount), s.op(back, size, a, rest))


def _funnel(s: Emitter, low: Held, high: Held, count: int) -> Held:
    return s.op(
        "or", low.size, _shift(s, "lshr", low, count), _shift(s, "shl", high, low.size - count)
    )


def _shift(s: Emitter, name: str, a: Held, count: int) -> Held:
    return s.op(name, a.size, a, s.constant(count, 32))


def _byte_swap(s: Emitter, name: str, result: Held, a: Held) -> Held:
    if a.parts:
        return s.pair(*(s.op(name, 32, part) for part in reversed(a.parts)))
    if a.size == 64:
        for count, mask in (8, 0x00FF00FF00FF00FF), (16, 0x0000FFFF0000FFFF):
            down = s.op("and", 64, _shift(s, "lshr", a, count), mask)
            a = s.op("or", 64, down, _shift(s, "shl", s.op("and", 64, a, mask), count))
        return _funnel(s, a, a, 32)
    down = s.op("and", 32, _shift(s, "lshr", a, 8), 0xFF00)
    up = _shift(s, "shl", s.op("and", 32, a, 0xFF00), 8)
    ends = s.op("or", 32, _shift(s, "lshr", a, 24), _shift(s, "shl", a, 24))
    return s.op("or", 32, ends, s.op("or", 32, down, up))


def _by_parts(s: Emitter, name: str, result: Held, a: Held, b: Held) -> Held:
    return s.pair(*(s.op(name, 32, x, y) for x, y in zip(a.parts, b.parts, strict=True)))


def _with_carry(s: Emitter, name: str, result: Held, a: Held, b: Held) -> Held:
    low, high = _by_parts(s, name, result, a, b).parts
    smaller, larger = (low, b.parts[0]) if name == "add" else (a.parts[0], b.parts[0])
    return s.pair(low, s.op(name, 32, high, s.op("ltu", 32, smaller, larger)))


def _wide_multiply(s: Emitter, name: str, result: Held, a: Held, b: Held) -> Held:
    (a_low, a_high), (b_low, b_high) = a.parts, b.parts
    high = s.fresh(result.bank, 32)
    if (
        _is_sign_extended(s, a)
        and _is_sign_extended(s, b)
        and s.match("mulh", high, [a_low, b_low])
    ):
        return s.pair(s.op("mul", 32, a_low, b_low), high)
    if not s.match("mulhu", high, [a_low, b_low]):
        return _library_call(s, name, result, a, b)
    for x, y in ((a_low, b_high), (a_high, b_low)):
        if 0 not in (x.constant, y.constant):
            high = s.op("add", 32, high, s.op("mul", 32, x, y))
    return s.pair(s.op("mul", 32, a_low, b_low), high)


def _is_sign_extended(s: Emitter, wide: Held) -> bool:
    low, high = wide.parts
    if low.constant is not None:
        return bool(high.constant == low.constant >> 31)
    made = s.making(high)
    if made is None or made.name != "ashr":
        return False
    return made.inputs[0].register == low.register and made.inputs[1].constant == 31


def _wide_less(s: Emitter, name: str, result: Held, a: Held, b: Held) -> Held:
    (a_low, a_high), (b_low, b_high) = a.parts, b.parts
    by_low = s.op("and", 32, s.op("eq", 32, a_high, b_high), s.op("ltu", 32, a_low, b_low))
    return s.op("or", 32, s.op(name, 32, a_high, b_high), by_low)


def _wide_shift(s: Emitter, name: str, result: Held, a: Held, amount: Held) -> Held:
    # Bits leave the `giver` half for the `taker`.
    order = 1 if name == "shl" else -1
    giver, taker = a.parts[::order]
    toward, back = ("shl", "lshr") if name == "shl" else ("lshr", "shl")
    fill = s.op("ashr", 32, giver, 31) if name == "ashr" else s.constant(0, 32)
    count = amount.constant
    if count == 0:
        return a
    if count is not None and count >= 32:
        return s.pair(*(fill, s.op(name, 32, giver, count - 32))[::order])
    shifted = s.op(name, 32, giver, amount)
    if count is not None:
        crossing = s.op(back, 32, giver, 32 - count)
    else:
        crossing = s.op(back, 32, s.op(back, 32, giver, 1), s.op("xor", 32, amount, 31))
    merged = s.op("or", 32, s.op(toward, 32, taker, amount), crossing)
    near = s.pair(*(shifted, merged)[::order])
    if count is not None:
        return near
    is_far = s.op("and", 32, s.op("lshr", 32, amount, 5), 1)
    return _select(s, "select", result, is_far, s.pair(*(fill, shifted)[::order]), near)


Rule = Callable[..., Held]


def _rules(*groups: tuple[str, Rule]) -> dict[str, Rule]:
    return {name: rule for names, rule in groups for name in names.split()}


_ANY_WIDTH = _rules(
    ("sum", _sum), ("fneg fabs", _sign), ("select", _select), ("eq ne", _equality),
    ("sext zext", _extend), ("trunc", _truncate), ("min minu max maxu", _extremum),
    ("rotl rotr", _rotate), ("bswap", _byte_swap),
)  # fmt: skip
_NARROW = _rules(("mul mulh mulhu", _narrow_multiply))
_WIDE = _rules(
    ("and or xor", _by_parts), ("add sub", _with_carry), ("mul", _wide_multiply),
    ("lt ltu", _wide_less), ("shl lshr ashr", _wide_shift),
)  # fmt: skip
