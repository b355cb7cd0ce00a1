"""OpenHW's CV32E40P. Every number was timed in Verilator."""

from pysched.model import BranchCost, JumpCost, OverwriteInterlock, ReadAdvance, WriteRes
from pysched.targets.riscv import reads as R
from pysched.targets.riscv import writes as W
from pysched.targets.riscv.isa import RV32, RiscV


# fmt: off
class CV32E40P(RiscV, isa=RV32, name="cv32e40p", complete_model=False, features="-a,-f",
               load_latency=2, mispredict_penalty=2):
    """OpenHW CV32E40P, RV32IMC, with memory that has no wait states."""

    @WriteRes(*W.ARITHMETIC, latency=1)
    class Arithmetic: ...
    @WriteRes(W.LDB, W.LDH, W.LDW, latency=2)
    class Load: ...
    @WriteRes(W.IMul, latency=1)
    class Multiply: ...
    @WriteRes(W.IMul, only=["mulh", "mulhsu", "mulhu"], latency=5, blocks=4)
    class MultiplyHigh: ...
    @WriteRes(W.IDiv, W.IRem, latency="3 + clz(second)", assume=27, blocks="latency - 1")
    class Divide: ...
    @WriteRes(W.IDiv, W.IRem, only=["div", "rem"], assume=27, blocks="latency - 1",
              latency="3 + clz(second) if second >= 0 else 2 + clz(~second)")
    class SignedDivide: ...
    @WriteRes(W.Jalr, latency=1)
    class IndirectJump: ...
    @WriteRes(W.Jalr, only=["jalr"], when="immediate != 0", blocks=1)
    class FarCall:
        """The `jalr` of a `call` overwrites its own operand, and waits a cycle for that."""

    @ReadAdvance(R.Jalr, cycles=-1)
    class JumpAddress:
        """A jump reads its register a stage early."""
    @OverwriteInterlock()
    class Scoreboard: ...

    @BranchCost(forward=(2, 0))
    class NeverTaken: ...
    @JumpCost(jump=1, indirect=1)
    class Jumps: ...
# fmt: on
