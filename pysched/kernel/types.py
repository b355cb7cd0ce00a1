"""The types of a kernel's values. Those narrower than 32 bits exist only in memory."""


class Type:
    """A pointer has no `bits` of its own: it is as wide as the target's addresses."""

    def __init__(self, name: str, bits: int) -> None:
        self.name = name
        self.bits = bits
        self.is_float = name[0] == "f"
        self.is_signed = name[0] == "i"
        self.is_integer = name[0] in "iu"
        self.is_narrow = 0 < bits < 32

    def __reduce__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return self.name


i8, i16, i32, i64 = (Type(f"i{bits}", bits) for bits in (8, 16, 32, 64))
u8, u16, u32, u64 = (Type(f"u{bits}", bits) for bits in (8, 16, 32, 64))
f32, f64 = Type("f32", 32), Type("f64", 64)
ptr = Type("ptr", 0)

SIGNED = {32: i32, 64: i64}
FLOATS = {32: f32, 64: f64}


def sext(value: int, bits: int) -> int:
    sign = 1 << bits - 1
    return (value + sign & 2 * sign - 1) - sign


def zext(value: int, bits: int) -> int:
    return value & (1 << bits) - 1
