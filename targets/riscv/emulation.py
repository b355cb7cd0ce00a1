"""Running RISC-V programs that use Linux's system calls."""

from pysched.isa.emulation import Emulation, SystemCalls
from pysched.targets.riscv import isa

_FLOATING_POINT_ON = 1 << 13  # the FS field of mstatus
_EMBEDDED = 8  # in e_flags
_UNZIPPED = [n // 2 + n % 2 * 16 for n in range(32)]  # where each bit goes


def _carry_less_product(a: int, b: int, shift: int) -> int:
    product = 0
    for bit in range(b.bit_length()):
        product ^= (a << bit) * (b >> bit & 1)
    return product >> shift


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
        number_by_flag={_EMBEDDED: "t0"},
    ),
    initial={"MSTATUS": _FLOATING_POINT_ON},
    exceptions={
        0: "misaligned jump",
        2: "illegal instruction",
        4: "misaligned load",
        6: "misaligned store",
    },
    rows=isa.RV32.rows,
    extensions="m zaamo zalrsc f d zca zcf zcd zicsr zifencei zihintpause zihintntl",
    functions={
        "cpop": int.bit_count,
        "clmul": _carry_less_product,
        "brev8": lambda x: sum((x >> n & 1) << (n ^ 7) for n in range(64)),
        "zip": lambda x: sum((x >> source & 1) << n for n, source in enumerate(_UNZIPPED)),
        "unzip": lambda x: sum((x >> n & 1) << goal for n, goal in enumerate(_UNZIPPED)),
    },
    twins={"zfinx": ("f", 32)},
)
RV64 = RV32._replace(mode="RISCV64", rows=isa.RV64.rows)
