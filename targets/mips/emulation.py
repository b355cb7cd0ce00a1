"""Running MIPS I programs that use Linux's o32 system calls."""

from pysched.isa.emulation import Emulation, SystemCalls
from pysched.targets.mips import isa

MIPS1 = Emulation(
    machine="EM_MIPS",
    architecture="MIPS",
    mode="MIPS32",
    registers={"gpr": "{}"},
    system_calls=SystemCalls(
        interrupt=17,
        number="$v0",
        arguments=("$a0", "$a1", "$a2"),
        result="$v0",
        failed="$a3",
        write=4004,
        exits=(4001, 4246),
    ),
    windows=((0x8000_0000, 0xA000_0000), (0xA000_0000, 0xC000_0000)),  # kseg0 and kseg1
    exceptions={
        12: "misaligned load",
        13: "misaligned store",
        18: "breakpoint",
        19: "a coprocessor that the emulator lacks",
        20: "an instruction that the emulator cannot execute",
        21: "arithmetic overflow",
    },
    rows=isa.MIPS1.rows,
)
