"""The operators of the effect language on numbers, which are held sign-extended."""

from collections.abc import Callable

Operator = Callable[[int, int], int]


def signed(value: int, bits: int) -> int:
    half = 1 << bits - 1
    return (value + half & 2 * half - 1) - half


def operators(bits: int) -> dict[str, Operator]:
    """Return the binary operators for a machine `bits` wide. Callers wrap their results."""
    mask = (1 << bits) - 1

    def quotient(a: int, b: int) -> int:
        return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)

    def extended(a: int, b: int) -> int:
        return signed(a, b) if 0 < b < bits else a

    def truncated(a: int, b: int) -> int:
        return a & (1 << b) - 1 if 0 <= b < bits else a

    return {
        "add": lambda a, b: a + b,
        "sub": lambda a, b: a - b,
        "mul": lambda a, b: a * b,
        "and": lambda a, b: a & b,
        "or": lambda a, b: a | b,
        "xor": lambda a, b: a ^ b,
        "sll": lambda a, b: a << min(b & mask, bits),
        "srl": lambda a, b: (a & mask) >> min(b & mask, bits),
        "sra": lambda a, b: a >> min(b & mask, bits),
        "eq": lambda a, b: int(a == b),
        "ne": lambda a, b: int(a != b),
        "lt": lambda a, b: int(a < b),
        "ge": lambda a, b: int(a >= b),
        "ltu": lambda a, b: int(a & mask < b & mask),
        "geu": lambda a, b: int(a & mask >= b & mask),
        "both": lambda a, b: int(bool(a and b)),
        "either": lambda a, b: int(bool(a or b)),
        "sext": extended,
        "zext": truncated,
        "fits": lambda a, b: int(b > 0 and extended(a, b) == a),
        "ufits": lambda a, b: int(truncated(a, b) == a),
        "mulh": lambda a, b: a * b >> bits,
        "mulhu": lambda a, b: (a & mask) * (b & mask) >> bits,
        "mulhsu": lambda a, b: a * (b & mask) >> bits,
        "div": lambda a, b: quotient(a, b) if b else -1,
        "divu": lambda a, b: (a & mask) // (b & mask) if b else -1,
        "rem": lambda a, b: a - quotient(a, b) * b if b else a,
        "remu": lambda a, b: (a & mask) % (b & mask) if b else a,
    }
