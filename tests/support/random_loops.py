"""Random loops in assembly, and a way to run them under Unicorn."""

import struct
from random import Random
from typing import NamedTuple

from elftools.elf.elffile import ELFFile
from unicorn import (  # fmt: skip
    UC_HOOK_CODE,
    UC_HOOK_MEM_READ,
    UC_HOOK_MEM_WRITE,
    Uc,
    mips_const,
    riscv_const,
    unicorn_const,
)

from support.tools import ASSEMBLERS, call

CODE, RETURN, DATA, DATA_SIZE = 0x10000, 0x8000, 0x100000, 0x10000
MOST_INSTRUCTIONS = 4000

_RISCV = {"x": "a2", "limit": "a3", "p": "a4", "q": "a5", "sum": "a0", "out": "a1"}
_MIPS = {"x": "$6", "limit": "$7", "p": "$4", "q": "$5", "sum": "$2", "out": "$3"}
_MIPS_NAMES = {"add": "addu", "addi": "addiu", "sub": "subu", "slli": "sll", "mv": "move", "j": "b"}


class Case(NamedTuple):
    """`text` defines `f`, which is first, and `header`. Each input is a counter and its limit."""

    text: str
    inputs: list[tuple[int, int]]


class Run(NamedTuple):
    results: tuple[int, ...]
    accesses: list[tuple[int, ...]]
    trips: int


def random_loop(target: str, seed: int, pragma: str = "", culls: bool = False) -> Case:
    """If it `culls`, it waits for a product that decides whether some of the work is done."""
    return _Writer(target, Random(seed)).case(pragma, culls)


class _Writer:
    def __init__(self, target, random):
        self.random, self.is_mips = random, target == "r3000a"
        self.is_narrow = target == "rocket-rv64" and random.random() < 0.4
        self.bits = 64 if target == "rocket-rv64" and not self.is_narrow else 32
        temporaries = ["$8", "$9", "$10"] if self.is_mips else ["t0", "t1", "t2"]
        self.names = (_MIPS if self.is_mips else _RISCV) | dict(
            zip("abc", temporaries, strict=True)
        )
        self.step = random.choice([1, 1, 1, 2, 4, 8, 3, 12]) * random.choice([1, 1, -1])
        self.relation = random.choice(["ne", "ne", "ne", "lt", "ltu", "le", "leu"])
        self.labels = 0

    def case(self, pragma, culls):
        pick = self.random.choice
        inputs = [self.bounds(trips) for trips in (0, 1, 2, 3, 4, 5, 8, 9, pick([16, 17, 35]))]
        lines = []
        if pick([False, False, True]):
            inputs = [pick(inputs)]
            lines += [f"li {{x}}, {inputs[0][0]}", f"li {{limit}}, {inputs[0][1]}"]
        elif self.relation == "ne" and pick([False, True]):
            inputs = [(start - limit, 0) for start, limit in inputs]
            self.names["limit"] = "$0" if self.is_mips else "zero"
        count = f"addi{'w' * self.is_narrow} {{x}}, {{x}}, {self.step}"
        pieces = [[count], *([f"addi {{{p}}}, {{{p}}}, {pick([4, 8, -4])}"] for p in "pq")]
        pieces += [self.work() for _ in range(self.random.randrange(1, 6))]
        self.random.shuffle(pieces)
        if culls:
            pieces.insert(0, self.culling())
        slot = pieces.pop() if self.is_mips and pieces[-1][0].startswith("addi") else []
        body = [line for piece in pieces for line in piece]
        header = ["header:", *([f"# pysched: unroll={pragma}"] if pragma else [])]
        shape = pick(["bottom", "bottom", "bottom", "top", "middle"][: 3 if culls else None])
        if shape == "bottom":
            lines += [*header, *body, *self.test(True, "header", slot)]
        elif shape == "top":
            lines += [*header, *self.test(False, ".Ldone", slot), *body, *self.jump("j header")]
        else:
            cut = len(pieces[0]) if pieces else 0
            lines += [
                *self.jump("j header"),
                ".Llatch:",
                *body[:cut],
                *self.test(False, ".Ldone", slot),
            ]
            lines += [*header, *body[cut:], *self.jump("j .Llatch")]
        lines += [".Ldone:", "mv {out}, {sum}"]
        lines += [f"xor {{out}}, {{out}}, {{{name}}}" for name in "xpqab" if pick([0, 0, 1])]
        lines += self.jump("jr $31" if self.is_mips else "ret")
        start = [".set noreorder"] * self.is_mips + [".globl f", ".type f, @function", "f:"]
        return Case("\n".join([*start, *map(self.spell, lines), ""]), inputs)

    def bounds(self, trips):
        """Most counters pass through a point where signed or unsigned numbers wrap."""
        edge = self.random.choice([0, 0, 1 << self.bits - 1, 1000])
        start = edge - self.step * self.random.randrange(-2, 40)
        slack = 0 if self.relation == "ne" else self.random.randrange(-2, 3)
        half = 1 << self.bits - 1
        return tuple(
            (n + half) % (2 * half) - half for n in (start, start + trips * self.step + slack)
        )

    def work(self):
        pick = self.random.choice
        out, p, offset = f"{{{pick('ab')}}}", f"{{{pick('pq')}}}", pick([0, 4, -8])
        value = f"{{{pick(['a', 'b', 'sum', 'x'])}}}"
        wait = ["nop"] * self.is_mips
        product = [f"mult {out}, {value}", f"mflo {out}", "nop", "nop"]
        product = product if self.is_mips else [f"mul {out}, {out}, {value}"]
        load, total = [f"lw {out}, {offset}({p})", *wait], f"add {{sum}}, {{sum}}, {out}"
        indexed = [f"andi {out}, {{sum}}, 12", f"add {out}, {out}, {p}", f"lw {out}, 4({out})"]
        copied = [f"addi {{c}}, {p}, 4", f"sw {value}, 0({{c}})", f"mv {p}, {{c}}"]
        repeated = [f"add {{c}}, {p}, {{limit}}", f"xor {out}, {out}, {{c}}"] * 2
        self.labels += 1
        skip = f".Lskip{self.labels}"
        decision = [f"andi {out}, {value}, 1", *self.jump(f"beqz {out}, {skip}")]
        return pick([
            [*load, total], [*load, total], [*load, *product, total], [*load, *product, total],
            [f"sw {value}, {offset}({p})"], [f"sw {p}, 0({p})"], [f"xor {out}, {out}, {value}"],
            [*indexed, *wait, total], copied, [*repeated, total],
            [f"addi {out}, {p}, 4", f"sub {{sum}}, {out}, {{sum}}"],
            [*decision, *load, total, f"{skip}:"],
            [*load, f"andi {{c}}, {out}, 15", *self.jump("beqz {c}, .Ldone")],
        ])  # fmt: skip

    def culling(self):
        product = ["mult {a}, {sum}", "mflo {a}"] if self.is_mips else ["mul {a}, {a}, {sum}"]
        decision = ["andi {b}, {a}, 2", *self.jump("beqz {b}, .Lculled")]
        start = ["lw {a}, 0({p})", *["nop"] * self.is_mips, *product, *decision]
        return [*start, *self.work(), *self.work(), ".Lculled:"]

    def test(self, stays, goal, slot):
        """Jump to `goal` if whether the loop goes on is `stays`."""
        low, high = ("{x}", "{limit}") if self.step > 0 else ("{limit}", "{x}")
        if self.relation == "ne":
            return self.jump(f"b{'ne' if stays else 'eq'} {low}, {high}, {goal}", slot)
        if self.relation.startswith("le"):
            low, high, stays = high, low, not stays
        kind = self.relation[2:]
        if self.is_mips:
            jump = self.jump(f"b{'nez' if stays else 'eqz'} {{c}}, {goal}", slot)
            return [f"slt{kind} {{c}}, {low}, {high}", *jump]
        return [f"b{'lt' if stays else 'ge'}{kind} {low}, {high}, {goal}"]

    def jump(self, text, slot=()):
        return [text, *(slot or ["nop"] * self.is_mips)]

    def spell(self, line):
        mnemonic, _, rest = line.format(**self.names).partition(" ")
        return f"{_MIPS_NAMES.get(mnemonic, mnemonic) if self.is_mips else mnemonic} {rest}".strip()


class Machine:
    """One assembled loop."""

    def __init__(self, target, text, folder):
        source, built = folder / "loop.s", folder / "loop.o"
        source.write_text(text)
        self.is_mips, self.bits = target == "r3000a", 64 if target == "rocket-rv64" else 32
        call(ASSEMBLERS[target], *([] if self.is_mips else ["-mno-relax"]), source, "-o", built)
        with built.open("rb") as file:
            elf = ELFFile(file)
            code = elf.get_section_by_name(".text").data()
            symbols = elf.get_section_by_name(".symtab")
            self.header = CODE + symbols.get_symbol_by_name("header")[0]["st_value"]
        architecture = "MIPS" if self.is_mips else "RISCV"
        self.unicorn = Uc(
            getattr(unicorn_const, f"UC_ARCH_{architecture}"),
            getattr(unicorn_const, f"UC_MODE_{architecture}{self.bits}"),
        )
        self.unicorn.mem_map(RETURN, 0x20000)
        self.unicorn.mem_map(DATA, DATA_SIZE)
        self.unicorn.mem_write(CODE, code)
        self.unicorn.hook_add(UC_HOOK_CODE, self._count, begin=self.header, end=self.header)
        if self.is_mips:  # a memory hook upsets Unicorn when the access is in a delay slot
            for offset, (word,) in enumerate(struct.iter_unpack("<I", code)):
                if word >> 31:
                    place = CODE + 4 * offset
                    self.unicorn.hook_add(UC_HOOK_CODE, self._decode, word, place, place)
        else:
            self.unicorn.hook_add(UC_HOOK_MEM_READ | UC_HOOK_MEM_WRITE, self._note)

    def run(self, counter, limit):
        """Return None if it does not end soon."""
        names = _MIPS if self.is_mips else _RISCV
        self.trips, self.accesses = 0, []
        self.unicorn.mem_write(DATA, _CONTENTS)
        values = {"x": counter, "limit": limit, "p": DATA + 0x6000, "q": DATA + 0x6010, "sum": 7}
        start = {names[name]: value for name, value in values.items()}
        start |= (
            {"$8": 3, "$9": 5, "$31": RETURN} if self.is_mips else {"t0": 3, "t1": 5, "ra": RETURN}
        )
        for name, value in start.items():
            self.unicorn.reg_write(self._register(name), value % (1 << self.bits))
        self.unicorn.emu_start(CODE, RETURN, count=MOST_INSTRUCTIONS)
        if self.unicorn.reg_read(self._register("pc")) != RETURN:
            return None
        results = [self.unicorn.reg_read(self._register(names[name])) for name in ("sum", "out")]
        memory = hash(bytes(self.unicorn.mem_read(DATA, DATA_SIZE)))
        return Run((*results, memory), self.accesses, self.trips)

    def _register(self, name):
        if self.is_mips:
            return getattr(mips_const, f"UC_MIPS_REG_{name.lstrip('$').upper()}")
        return getattr(riscv_const, f"UC_RISCV_REG_{name.upper()}")

    def _count(self, *_):
        self.trips += 1

    def _decode(self, unicorn, _address, _size, word):
        base = unicorn.reg_read(self._register(str(word >> 21 & 31)))
        self.accesses.append((word >> 26, base + (word & 0x7FFF) - (word & 0x8000)))

    def _note(self, _unicorn, kind, address, size, *_):
        self.accesses.append((kind, address, size))


_CONTENTS = Random(1).randbytes(DATA_SIZE)
