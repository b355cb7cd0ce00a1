"""Macros that take or reach an address: absolute, through `$gp`, or through the GOT."""

from collections.abc import Iterator

from pysched.isa import Macro
from pysched.targets.mips.options import SPARED

_SMALL = "small(address) and not pic and ltu(address, 0x7FF1)"
_PIC = "pic and not constant(address)"
_GOT = "lw rd, %got(address & 0)($gp)"
# GNU as picks among such expansions at the end of the file, too late to fill a delay slot.
_VARIES = "no_slot"


def macros() -> Iterator[Macro]:
    yield from _helpers()
    yield from _addresses()
    for name in ("lb", "lbu", "lh", "lhu", "lw"):
        yield from access_macros(name, "rt", overwrites=True)
    for name in ("lwl", "lwr", "sb", "sh", "sw", "swl", "swr"):
        yield from access_macros(name, "rt")
    for macro in (*pair_macros("ld", "lw", "rt"), *pair_macros("sd", "sw", "rt")):
        # Under a later instruction set, these may mean one 64-bit register.
        macro.when = f"not interlocked and ({macro.when or 1})"
        yield macro
    for unit, data in enumerate(("ct", "ft", "ct")):
        for macro in (*access_macros(f"lwc{unit}", data), *access_macros(f"swc{unit}", data)):
            macro.feature = (
                "fpu" if unit == 1 else ""
            )  # or it would win over the row that is lacked
            yield macro
    yield from pair_macros("l.d", "lwc1", "pair", by_order=True)
    yield from pair_macros("s.d", "swc1", "pair", by_order=True)
    yield from _unaligned()


def access_macros(name: str, data: str, overwrites: bool = False) -> Iterator[Macro]:
    """Let the load or store `name` take any address. A load that `overwrites` needs no `$at`."""
    yield Macro(f"{name} {data}, imm", f"{name} {data}, imm($0)")
    yield Macro(f"{name} {data}, address", f"{name} {data}, address($0)")
    based, through = f"{name} {data}, address(rs)", f"@{name} {data}, rd, address, rs"
    if overwrites:
        yield Macro(based, f"@{name} rt, rt, address, rs", when="rt != 0 and rt != rs")
    near = f"{name} {data}, %gp_rel(address)"
    yield Macro(based, f"{near}($gp)", when=f"{_SMALL} and rs == 0", traits=_VARIES, sets=SPARED)
    yield Macro(based, f"@{name} {data}, $at, address, rs")
    yield Macro(through, f"{near}($gp)", when=f"{_SMALL} and rs == 0", traits=_VARIES)
    yield Macro(through, "addu rd, rs, $gp", f"{near}(rd)", when=_SMALL, traits=_VARIES)
    yield Macro(through, "@page rd, address", "@add rd, rd, rs", f"{name} {data}, #address(rd)",
                when=f"{_PIC} and fits(address, 16)")  # fmt: skip
    yield Macro(through, "lui rd, %hi(address)", "@add rd, rd, rs",
                f"{name} {data}, %lo(address)(rd)", when=f"not ({_PIC})")  # fmt: skip


def pair_macros(name: str, word: str, data: str, by_order: bool = False) -> Iterator[Macro]:
    """Let `name` move two registers with `word`; if `by_order`, the byte order picks the first."""
    low, high = (
        (f"[{data} + big]", f"[{data} + 1 - big]") if by_order else (data, f"[({data} + 1) & 31]")
    )

    def both(offset: str, base: str, value: str = "address") -> tuple[str, str]:
        first, second = offset.format(value), offset.format(f"{value} + 4")
        return f"{word} {low}, {first}({base})", f"{word} {high}, {second}({base})"

    near, based = f"{name} {data}, near(rs)", f"{name} {data}, address(rs)"
    fits, index = "not constant(near) or fits(near + 4, 16)", "@add $at, rs, $at"
    if word == "lw":
        yield Macro(near, *reversed(both("{}", "rs", "near")), when=f"({fits}) and rt == rs")
    yield Macro(near, *both("{}", "rs", "near"), when=fits)
    yield Macro(f"{name} {data}, imm(rs)", "addiu $at, rs, imm", *both("{}", "$at", "0"))
    yield Macro(f"{name} {data}, imm", f"{name} {data}, imm($0)")
    yield Macro(f"{name} {data}, address", f"{name} {data}, address($0)")
    yield Macro(based, *both("%gp_rel({})", "$gp"), when=f"{_SMALL} and rs == 0", traits=_VARIES,
                sets=SPARED)  # fmt: skip
    yield Macro(based, "addu $at, rs, $gp", *both("%gp_rel({})", "$at"), when=_SMALL,
                traits=_VARIES)  # fmt: skip
    reach = f"{_PIC} and fits(address, 16) and fits(address + 4, 16)"
    yield Macro(based, "lw $at, %got(address)($gp)", "nop", index, *both("%lo({})", "$at"),
                when=f"{reach} and local(address)", traits=_VARIES)  # fmt: skip
    yield Macro(based, "lw $at, %got(address & 0)($gp)", "nop", index, *both("#{}", "$at"),
                when=reach, traits=_VARIES)  # fmt: skip
    yield Macro(based, "@la $at, address", index, *both("{}", "$at", "0"),
                when=f"not ({_PIC}) and sext(address, 16) > sext(address + 4, 16)")  # fmt: skip
    yield Macro(based, "lui $at, %hi(address)", index, *both("%lo({})", "$at"),
                when=f"not ({_PIC})")  # fmt: skip


def _helpers() -> Iterator[Macro]:
    yield from (
        Macro("@add rd, rs, rt", when="rs == 0 or rt == 0"),
        Macro("@add rd, rs, rt", "addu rd, rs, rt"),
        Macro("@local rd, address", "lw rd, %got(address)($gp)", "nop",
              "addiu rd, rd, %lo(address)"),
        # The symbol alone, without its offset.
        Macro("@page rd, address", "@local rd, address & 0", when="local(address)"),
        Macro("@page rd, address", _GOT, "nop"),
        Macro("@got rd, address", "lw rd, %got(sext(address, 16))($gp)", when="local(address)"),
        Macro("@got rd, address", _GOT),
        Macro("@offset rd, address", "lui $at, #zext((address + 0x8000) >> 16, 16)",
              "addiu $at, $at, %lo(address)", "addu rd, rd, $at", when="local(address)"),
        Macro("@offset rd, address", "li $at, #address", "addu rd, rd, $at"),
    )  # fmt: skip


def _addresses() -> Iterator[Macro]:
    plain, shared = "@la rd, address", f"{_PIC} and address == 0 and not local(address)"
    yield from (
        Macro(plain, "li rd, address", when="constant(address)"),
        Macro(plain, "addiu rd, $gp, %gp_rel(address)", when=_SMALL, traits=_VARIES),
        Macro(plain, "lui rd, %hi(address)", "addiu rd, rd, %lo(address)", when="not pic"),
        Macro(plain, _GOT, when=shared, traits=_VARIES),
        Macro(plain, "@local rd, address", when="address == 0", traits=_VARIES, ends_as_first=True),
        Macro(plain, "@local rd, address", when="fits(address, 16) and local(address)",
              traits=_VARIES),
        Macro(plain, _GOT, "nop", "addiu rd, rd, #address", when="fits(address, 16)",
              traits=_VARIES),
        Macro(plain, "@got rd, address", "@offset rd, address"),
        Macro("@index rd, rt, address, rs", "@la rt, address", "nop", "addu rd, rt, rs",
              when=shared),
        Macro("@index rd, rt, address, rs", "@la rt, address", "addu rd, rt, rs"),
    )  # fmt: skip
    for name, is_call in (("la", "rd == 25"), ("lca", "1")):
        based = f"{name} rd, address(rs)"
        yield from (
            Macro(f"{name} rd, imm", "addiu rd, $0, imm"),
            Macro(f"{name} rd, imm(rs)", "addiu rd, rs, imm"),
            Macro(f"{name} rd, address", "lw rd, %call16(address)($gp)",
                  when=f"{shared} and {is_call}", traits=_VARIES),
            Macro(f"{name} rd, address", plain),
            Macro(based, f"{name} rd, address", when="rs == 0"),
            Macro(based, "@index rd, rd, address, rs", when="rd != rs"),
            Macro(based, "@got $at, address", "nop", "addu rd, $at, rs", "@offset rd, address",
                  when=f"{_PIC} and not fits(address, 16)"),
            Macro(based, "@index rd, $at, address, rs"),
        )  # fmt: skip


def _unaligned() -> Iterator[Macro]:
    def word(left: str, right: str, data: str, at: str, base: str) -> tuple[str, ...]:
        return (
            f"{left} {data}, {at} + 3 - 3 * big({base})",
            f"{right} {data}, {at} + 3 * big({base})",
        )

    merge = "sll rt, rt, 8", "or rt, rt, $at"
    high, low = "{} + 1 - big({})", "{} + big({})"
    near_high, near_low = high.format("near", "rs"), low.format("near", "rs")
    far_high, far_low = high.format(0, "$at"), low.format(0, "$at")
    yield from (
        Macro("@far imm, rs", "addiu $at, rs, imm"),
        Macro("@far address, rs", "@page $at, address", "@add $at, $at, rs",
              when=f"{_PIC} and address == 0"),
        Macro("@far address, rs", "@page $at, address", "addiu $at, $at, #address",
              "@add $at, $at, rs", when=f"{_PIC} and fits(address, 16)"),
        Macro("@far address, rs", "@la $at, address", "@add $at, $at, rs", when=f"not ({_PIC})"),
        Macro("ulw rt, near(rs)", *word("lwl", "lwr", "$at", "near", "rs"), "nop", "move rt, $at",
              when="rt == rs and (not constant(near) or fits(near + 3, 16))"),
    )  # fmt: skip
    expansions = {
        "ulw": (3, word("lwl", "lwr", "rt", "near", "rs"), word("lwl", "lwr", "rt", "0", "$at")),
        "usw": (3, word("swl", "swr", "rt", "near", "rs"), word("swl", "swr", "rt", "0", "$at")),
        "ush": (1, (f"sb rt, {near_low}", "srl $at, rt, 8", f"sb $at, {near_high}"),
                (f"sb rt, {far_low}", "srl rt, rt, 8", f"sb rt, {far_high}",
                 f"lbu $at, {far_low}", *merge)),
    }  # fmt: skip
    for name, load in (("ulh", "lb"), ("ulhu", "lbu")):
        near = f"{load} $at, {near_high}", f"lbu rt, {near_low}", "sll $at, $at, 8", merge[1]
        expansions[name] = 1, near, (f"{load} rt, {far_high}", f"lbu $at, {far_low}", *merge)
    for name, (last, near_steps, far_steps) in expansions.items():
        fits = f"not constant(near) or fits(near + {last}, 16)"
        yield Macro(f"{name} rt, near(rs)", *near_steps, when=fits)
        for operand in ("imm", "address"):
            yield Macro(f"{name} rt, {operand}(rs)", f"@far {operand}, rs", *far_steps)
            yield Macro(f"{name} rt, {operand}", f"{name} rt, {operand}($0)")
