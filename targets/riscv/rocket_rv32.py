"""Rocket with 32-bit registers."""

from pysched.targets.riscv.isa import RV32
from pysched.targets.riscv.rocket import Rocket


class RocketRV32(Rocket, isa=RV32, name="rocket-rv32"):
    """RISC-V Rocket, RV32IMAFDC, as LLVM 22 models it."""
