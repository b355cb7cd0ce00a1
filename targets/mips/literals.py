"""`li.s` and `li.d`, whose constants are built in registers or loaded from a pool."""

from pysched.isa.objects import ObjectWriter, float_bits
from pysched.targets.mips.operands import FPR, GPR


class Pool:
    def __init__(self, is_big_endian: bool) -> None:
        self.is_big_endian = is_big_endian
        self.built = 0  # one bit for each floating-point register that gets a constant by a move
        self.labels: dict[tuple[int, str], tuple[str, str, bytes]] = {}

    def expand(self, width: int, operands: str, serial: int, small_data: int, is_pic: bool) -> str:
        """Return the instructions for statement number `serial`. Raises ValueError."""
        name, _, text = (word.strip() for word in operands.partition(","))
        is_float = name not in GPR.numbers
        number = (FPR if is_float else GPR).numbers.get(name)
        if number is None or (width == 8 and (number == 31 or (is_float and number % 2))):
            raise ValueError(f"`{name}` cannot take this constant")
        try:
            bits = float_bits(text, width)
        except (ValueError, OverflowError):
            raise ValueError(f"`{text}` is not a floating-point number of this size") from None
        high, low = bits >> 32, bits & 0xFFFFFFFF
        is_simple = all(not word >> 16 or not word & 0xFFFF for word in (high, low))
        small_data *= is_float and not is_pic
        if is_float and (is_simple or (width == 4 and small_data < 4)):
            self.built |= (1 if width == 4 else 3) << number
        if width == 4 and (is_simple or small_data < 4):
            return f"li $at, {low}; mtc1 $at, {name}" if is_float else f"li {name}, {low}"
        if is_simple and is_float:
            halves = (high, number + 1), (low, number)
            return "".join(
                f"li $at, {word}; mtc1 $at, $f{n}; " if word else f"mtc1 $0, $f{n}; "
                for word, n in halves
            )
        if is_simple:
            first, second = (number, number + 1)[:: 1 if self.is_big_endian else -1]
            return f"li ${first}, {high}; " + (
                f"li ${second}, {low}" if low else f"move ${second}, $0"
            )
        label = f"$L.literal.{serial}"
        data = bits.to_bytes(width, "big" if self.is_big_endian else "little")
        section = f".lit{width}" if small_data >= width else ".rodata"
        self.labels[serial, name] = label, section, data
        if section != ".rodata":
            return f"{'l.d' if width == 8 else 'lwc1'} {name}, %literal({label})($gp)"
        prefix, swaps = ("lwc1 $f", self.is_big_endian) if is_float else ("lw $", False)
        return (
            (f"lw $at, %got({label})($gp); " if is_pic else f"lui $at, %hi({label}); ")
            + f"{prefix}{number + swaps}, %lo({label})($at); "
            + f"{prefix}{number + 1 - swaps}, %lo({label} + 4)($at)"
        )

    def write(self, sections: ObjectWriter) -> None:
        unit = sections.unit
        for label, name, data in self.labels.values():
            unit.enter(sections.named(name, alignment=16).index)
            unit.define(unit.symbol(label), len(data))
            unit.write(data)
