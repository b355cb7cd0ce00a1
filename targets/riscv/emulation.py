"""Running RISC-V programs that use Linux's system calls."""

from pysched.isa.emulation import Emulation, SystemCalls

_FLOATING_POINT_ON = 1 << 13  # the FS field of mstatus

RV32 = Emulation(
    machine="EM_RISCV",
    architecture="RISCV",
    mode="RISCV32",
    registers={"x": "X{}", "f": "F{}"},
    system_calls=SystemCalls(
        interrupt=8,
        number="a7",
        arguments=("a0", "a1", "a2"),
        result="a0",
        write=64,
        exits=(93, 94),
    ),
    initial={"MSTATUS": _FLOATING_POINT_ON},
    exceptions={
        0: "misaligned jump",
        2: "illegal instruction",
        4: "misaligned load",
        6: "misaligned store",
    },
)
RV64 = RV32._replace(mode="RISCV64")
