"""The processors that come with pysched. Each is written with the public API alone."""

BUILT_IN = {
    "r3000a": "pysched.targets.mips.r3000a:R3000A",
    "rocket-rv32": "pysched.targets.riscv.rocket:RocketRV32",
    "rocket-rv64": "pysched.targets.riscv.rocket:RocketRV64",
}
