"""How `pysched fit` writes RISC-V programs, and what `--isa rv32im` stands for."""

import re

from pysched.isa import InstructionSet
from pysched.isa.idioms import LlvmFamily, ProbeIdioms
from pysched.model import Processor
from pysched.targets.riscv import isa

LLVM = LlvmFamily(
    triples={"riscv64": "rv64i", "riscv32": "rv32i"},
    preamble=".option push\n.option exact",
    witnesses={
        "m": "div a0, a1, a2",
        "a": "amoadd.w a0, a1, (a2)",
        "f": "fadd.s fa0, fa1, fa2",
        "d": "fadd.d fa0, fa1, fa2",
        "c": ".option pop\nc.add a0, a1\n.option push\n.option exact",
        "zba": "sh1add a0, a1, a2",
        "zbb": "clz a0, a1",
        "zbc": "clmulr a0, a1, a2",
        "zbs": "bset a0, a1, a2",
        "zbkb": "pack a0, a1, a2",
        "zicond": "czero.eqz a0, a1, a2",
    },
)


def idioms(bits: int) -> ProbeIdioms:
    letter = "w" if bits == 32 else "d"
    return ProbeIdioms(
        preamble=".option norvc\n.option norelax",
        start=0x1_0000,
        ending="li a0, 0\nli a7, 93\necall",
        constant="li {0}, {1}",
        address="lla {0}, {1}",
        add="add {0}, {1}, {2}",
        decrement="addi {0}, {0}, -1",
        load=f"l{letter} {{0}}, {{1}}({{2}})",
        store=f"s{letter} {{0}}, {{1}}({{2}})",
        if_zero="beq {0}, zero, {1}",
        if_nonzero="bne {0}, zero, {1}",
        jump="j {0}",
        call="jal {0}",
        jump_through="jr {0}",
    )


def untimed(name: str) -> tuple[type[Processor], InstructionSet, str] | None:
    """Return the base class, instruction set and features for a name such as rv32imc_zba."""
    match = re.fullmatch(r"rv(32|64)([ig][mafdc]*)((?:_z[a-z]+)*)", name.lower())
    if not match:
        return None
    letters = match[2].replace("g", "mafd").replace("d", "fd")
    switches = [f"-{letter}" for letter in "mafdc" if letter not in letters]
    switches += [f"+{x}" for x in match[3].split("_") if x not in ("", "zicsr", "zifencei")]
    return isa.RiscV, getattr(isa, f"RV{match[1]}"), ",".join(switches)
