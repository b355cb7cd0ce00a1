"""VexRiscv, in two of LiteX's variants. Every number was timed in Verilator."""

from pysched.model import (
    BranchCost,
    DataCache,
    InstructionCache,
    JumpCost,
    ProcResource,
    Replay,
    WriteRes,
)
from pysched.targets.riscv import writes as W
from pysched.targets.riscv.isa import RV32, RiscV


# fmt: off
class VexRiscvPipeline(RiscV, isa=RV32, abstract=True, complete_model=False, features="-a,-f,-c",
                       load_latency=3, mispredict_penalty=3):
    @WriteRes(W.LDB, W.LDH, W.LDW, latency=3)
    class Load: ...
    @WriteRes(W.IDiv, W.IRem, latency=35, blocks=33)
    class Divide: ...

    @BranchCost(forward=(3, 0), backward=(1, 3))
    class BackwardIsTaken: ...
    @JumpCost(jump=1, indirect=3)
    class Jumps: ...


class VexRiscv(VexRiscvPipeline, name="vexriscv"):
    """VexRiscv, RV32IM, as in LiteX's standard variant."""

    @WriteRes(W.ShiftImm, W.ShiftReg, latency=2)
    class Shift: ...
    @WriteRes(W.IMul, latency=3)
    class Multiply: ...

    @Replay(*W.LOADS, after=W.STORES, distance=(1, 2), penalty=5, same_address=True)
    class LoadAfterStore: ...

    @InstructionCache(size=4096, line=32, miss=12)
    class CodeCache: ...
    @DataCache(size=4096, line=32, miss=12)
    class WriteThrough: ...


class VexRiscvLite(VexRiscvPipeline, name="vexriscv-lite"):
    """VexRiscv, RV32IM, as in LiteX's lite variant, with memory that has no wait states."""

    @ProcResource()
    class DataBus: ...
    @WriteRes(W.LDB, W.LDH, W.LDW, latency=3, holds={DataBus: 2})
    class Load: ...
    @WriteRes(W.STB, W.STH, W.STW, holds={DataBus: 2})
    class Store: ...

    @WriteRes(W.ShiftImm, latency="immediate + (immediate == 0)", blocks="latency - 1")
    class Shift:
        """A cycle for each bit."""
    @WriteRes(W.ShiftReg, latency="second & 31 if second & 31 else 1", assume=8,
              blocks="latency - 1")
    class VariableShift: ...
    @WriteRes(W.IMul, latency=34, blocks=32)
    class Multiply: ...

    @InstructionCache(size=2048, line=32, miss=12)
    class CodeCache: ...
# fmt: on
