"""The processors that come with pysched. Each is written with the public API alone."""

BUILT_IN = {
    "cv32e40p": "pysched.targets.riscv.cv32e40p:CV32E40P",
    "mips1": "pysched.targets.mips.mips1:Mips1",
    "r3000a": "pysched.targets.mips.r3000a:R3000A",
    "rocket-litex": "pysched.targets.riscv.rocket_litex:RocketLitex",
    "rocket-rv32": "pysched.targets.riscv.rocket:RocketRV32",
    "rocket-rv64": "pysched.targets.riscv.rocket:RocketRV64",
    "sifive-u74": "pysched.targets.riscv.sifive:SiFiveU74",
    "vexriscv": "pysched.targets.riscv.vexriscv:VexRiscv",
    "vexriscv-lite": "pysched.targets.riscv.vexriscv:VexRiscvLite",
}

# Executables that are not ELF: the bytes that one starts with, its suffix, and a module that has
# BASE, `write` and `read`.
IMAGE_FORMATS = {"psexe": (b"PS-X EXE", ".exe", "pysched.targets.mips.psexe")}

# For `fit`, by `e_machine`: a package that has `writes`, `reads` and `probing`. That last has
# `idioms`, and may have `untimed` and `LLVM`.
FAMILIES = {"EM_RISCV": "pysched.targets.riscv", "EM_MIPS": "pysched.targets.mips"}
