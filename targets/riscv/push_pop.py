"""The rows of Zcmp. Those that move the stack pointer are barriers."""

from collections.abc import Iterator

from pysched.isa import Format, Immediate, Keyword, Op, Register
from pysched.targets.riscv import reads as R
from pysched.targets.riscv import writes as W
from pysched.targets.riscv.operands import X

SAVED = ("ra", *(f"s{n}" for n in range(12)))
COUNT = "(list - 3 + (list + 1 >> 4))"  # the last list, 15, adds both s10 and s11


def _lists() -> Iterator[tuple[str, int]]:
    yield from {"{ra}": 4, "{ra,s0}": 5, "{x1}": 4, "{x1,x8}": 5}.items()
    for last in (1, 2, 3, 4, 5, 6, 7, 8, 9, 11):
        upper = "" if last == 1 else ",x18" if last == 2 else f",x18-x{16 + last}"
        yield f"{{ra,s0-s{last}}}", min(5 + last, 15)
        yield f"{{x1,x8-x9{upper}}}", min(5 + last, 15)


LIST = Keyword("list", dict(_lists()), "3:0@4")


def push_pop_rows(xlen: int) -> Iterator[Op]:
    size = xlen // 8
    least = f"({COUNT} * {size} + 15 & -16)"
    for mnemonic, word, write, ending in (
        ("cm.push", 0xB802, W.Push, ""),
        ("cm.pop", 0xBA02, W.Pop, ""),
        ("cm.popretz", 0xBC02, W.PopReturn, "a0 = 0; pc = {} & -2"),
        ("cm.popret", 0xBE02, W.PopReturn, "pc = {} & -2"),
    ):
        sign, top = ("-", "sp") if write is W.Push else ("", "sp + bytes")
        extra = f"{sign}bytes - {least}"
        amount = Immediate(
            "bytes", "1:0@2", limits=(-160, 160),
            packed=f"{extra} >> 4", unpacked=f"{sign}({least} + 16 * bytes)",
        )  # fmt: skip
        cells = [f"mem{xlen}[{top} - {size} * ({COUNT} - {n})]" for n in range(len(SAVED))]
        move = "if list > {0}: {2} = {1}" if write is W.Push else "if list > {0}: {1} = {2}"
        moves = [
            move.format(min(n + 3, 14), *each)
            for n, each in enumerate(zip(SAVED, cells, strict=True))
        ]
        yield Op(
            mnemonic, Format("list, bytes", LIST, amount, size=2, word=0),
            "; ".join([*moves, "sp = sp + bytes", ending.format(cells[0])]), write,
            traits="barrier", extension="zcmp", word=word,
            when=f"{extra} & ~48 == 0 and (list < 7 or not embedded)",
        )  # fmt: skip
    others = [n for n in range(32) if n not in (8, 9, *range(18, 24))]
    first, second = (
        Register(name, X, f"2:0@{at}", exclude=others, unpacked=f"{name} + (8 << ({name} > 1))")
        for name, at in (("first", 7), ("second", 2))
    )
    pair = Format("first, second", first, second, size=2, word=0)
    yield Op(
        "cm.mvsa01", pair, "first = a0; second = a1", W.IALU,
        traits="pinned", extension="zcmp", when="first != second", word=0xAC22,
    )  # fmt: skip
    yield Op(
        "cm.mva01s", pair, "a0 = first; a1 = second", W.IALU, R.IALU, extension="zcmp", word=0xAC62
    )
