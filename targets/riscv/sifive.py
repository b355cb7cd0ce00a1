"""SiFive's U74, with the numbers of LLVM 22's SiFive7Model."""

from pysched.model import ProcResource, ReadAdvance, WriteRes
from pysched.targets.riscv import reads as R
from pysched.targets.riscv import writes as W
from pysched.targets.riscv.isa import RV64, RiscV

# fmt: off
BIT_WRITES = (W.SHXADD, W.SHXADD32, W.RotateImm, W.RotateImm32, W.RotateReg, W.RotateReg32, W.CLZ,
              W.CLZ32, W.CTZ, W.CTZ32, W.CPOP, W.CPOP32, W.ORCB, W.IMinMax, W.SingleBit,
              W.SingleBitImm)
BIT_READS = (R.SHXADD, R.SHXADD32, R.RotateImm, R.RotateImm32, R.RotateReg, R.RotateReg32, R.CLZ,
             R.CLZ32, R.CTZ, R.CTZ32, R.ORCB, R.IMinMax, R.REV8, R.SingleBit, R.SingleBitImm)


class SiFive7(RiscV, abstract=True, issue_width=2, load_latency=3, mispredict_penalty=3):
    @ProcResource(units=2)
    class PipeAB:
        """Work that suits both pipes takes the one that its partner leaves."""
    @ProcResource(super=PipeAB)
    class PipeA: ...
    @ProcResource(super=PipeAB)
    class PipeB: ...
    @ProcResource()
    class IDiv: ...
    @ProcResource()
    class FDiv: ...

    @WriteRes(*W.ARITHMETIC, W.REV8, W.BEXT, W.BEXTI, latency=3, holds={PipeAB: 1})
    class Arithmetic: ...
    @WriteRes(*BIT_WRITES, latency=3, holds={PipeB: 1})
    class BitManipulation: ...
    @WriteRes(W.Jmp, W.Jal, W.Jalr, latency=3, holds={PipeB: 1})
    class Branch: ...
    @WriteRes(W.IMul, W.IMul32, latency=3, holds={PipeB: 1})
    class Multiply: ...
    @WriteRes(W.IDiv, W.IRem, latency=66, holds={PipeB: 1, IDiv: 65})
    class Divide: ...
    @WriteRes(W.IDiv32, W.IRem32, latency=34, holds={PipeB: 1, IDiv: 33})
    class DivideWord: ...
    @WriteRes(W.CSR, latency=1, holds={PipeB: 1})
    class Status: ...
    @WriteRes(W.Nop, W.System, latency=1)
    class Control: ...

    @WriteRes(*W.STORES, W.AtomicSTW, W.AtomicSTD, latency=1, holds={PipeA: 1})
    class Store: ...
    @WriteRes(*W.LOADS, W.AtomicW, W.AtomicD, W.AtomicLDW, W.AtomicLDD, latency=3, holds={PipeA: 1})
    class Load: ...

    @WriteRes(W.FAdd32, W.FMul32, W.FMA32, latency=5, holds={PipeB: 1})
    class SingleArithmetic: ...
    @WriteRes(W.FAdd64, W.FMul64, W.FMA64, latency=7, holds={PipeB: 1})
    class DoubleArithmetic: ...
    @WriteRes(*W.CONVERSIONS, W.FSGNJ32, W.FSGNJ64, W.FMinMax32, W.FMinMax64, W.FCmp32, W.FCmp64,
              W.FClass32, W.FClass64, latency=3, holds={PipeB: 1})
    class Convert: ...
    @WriteRes(W.FDiv32, W.FSqrt32, latency=27, holds={PipeB: 1, FDiv: 26})
    class SingleDivide: ...
    @WriteRes(W.FDiv64, W.FSqrt64, latency=56, holds={PipeB: 1, FDiv: 55})
    class DoubleDivide: ...

    @ReadAdvance(R.Jmp, R.Jalr, R.StoreData, R.IALU, R.IALU32, R.ShiftImm, R.ShiftImm32, R.ShiftReg,
                 R.ShiftReg32, *BIT_READS, cycles=2,
                 after=[*W.ARITHMETIC, *W.MULTIPLY_DIVIDE, W.LDB, W.LDH, W.LDW, W.LDD, *BIT_WRITES,
                        W.REV8, W.BEXT, W.BEXTI])
    class LateAlu:
        """Addresses, multiplications and divisions need their operands two cycles sooner."""


class SiFiveU74(SiFive7, isa=RV64, name="sifive-u74"):
    """SiFive U74, RV64IMAFDC, dual issue, as LLVM 22 models it."""

    # llvm-mca gives each instruction a pipe at once, without looking at its partner.
    @ProcResource(feature="in-order-writeback")
    class PipeA: ...
    @ProcResource(feature="in-order-writeback")
    class PipeB: ...
    @ProcResource(group=[PipeA, PipeB], round_robin=True, feature="in-order-writeback")
    class PipeAB: ...
# fmt: on
