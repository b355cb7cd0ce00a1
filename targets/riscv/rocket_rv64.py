"""Rocket with 64-bit registers."""

from pysched.targets.riscv.isa import RV64
from pysched.targets.riscv.rocket import Rocket


class RocketRV64(Rocket, isa=RV64, name="rocket-rv64"):
    """RISC-V Rocket, RV64IMAFDC, as LLVM 22 models it."""
