"""Add a multiply-accumulate instruction to RISC-V, in the custom-0 opcode space, and use it."""

from pysched import Kernel, WriteRes
from pysched.isa import Op, SchedWrite
from pysched.kernel import i32, ptr
from pysched.targets.riscv.integer import R_TYPE
from pysched.targets.riscv.isa import RV32
from pysched.targets.riscv.rocket import RocketRV32

WriteMac = SchedWrite("WriteMac")
MAC = Op("mac", R_TYPE, "rd = rd + rs1 * rs2", WriteMac, opcode=0x0B)


class RocketMac(RocketRV32, isa=RV32.extend("RV32 with mac", MAC)):
    @WriteRes(WriteMac, latency=3, holds={RocketRV32.IMul: 1})
    class MultiplyAccumulate: ...


def build():
    k = Kernel("dot4", RocketMac)
    a, b = k.args(ptr, ptr)
    total = k.var(0)
    for j in range(4):
        k.mac(total, k.load(i32, a, 4 * j), k.load(i32, b, 4 * j))
    k.ret(total)
    return k


if __name__ == "__main__":
    print(build().assembly())
    print(build().code().hex(" ", 4))
