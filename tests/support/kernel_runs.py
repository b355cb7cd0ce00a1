"""Calling a kernel from C under QEMU. GCC builds the caller, so it is the judge of the ABI."""

import struct
import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from pysched.kernel import Kernel, f32, f64, i32, i64, ptr, u32, u64
from support.tools import EMULATORS, call, require

C_TYPES = {
    i32: "int", u32: "unsigned", i64: "long long", u64: "unsigned long long", f32: "float",
    f64: "double", ptr: "void *", None: "void",
}  # fmt: skip
_MIPS_GCC = "mipsel-linux-gnu-gcc -fno-pic -mno-abicalls -G0 -fno-stack-protector"


class Setup(NamedTuple):
    target: str
    flags: str
    features: str = ""
    abi: str | None = None

    @property
    def is_mips(self):
        return self.target == "r3000a"

    @property
    def compiler(self):
        return f"{_MIPS_GCC if self.is_mips else 'riscv64-unknown-elf-gcc -mno-relax'} {self.flags}"

    def kernel(self, name="kernel", **options):
        return Kernel(name, self.target, features=self.features, abi=self.abi, **options)


SETUPS = {
    "r3000a": Setup("r3000a", "-march=r3000 -mfp32 -msoft-float"),
    "rocket-rv32": Setup("rocket-rv32", "-march=rv32imafdc -mabi=ilp32d"),
    "rocket-rv64": Setup("rocket-rv64", "-march=rv64imafdc -mabi=lp64d"),
    "rv32-single": Setup("rocket-rv32", "-march=rv32imafc -mabi=ilp32f", "-d"),
    "rv32-single-abi": Setup(
        "rocket-rv32", "-march=rv32imafc -Wa,-march=rv32imafdc -mabi=ilp32f", abi="ilp32f"
    ),
    "rv32-soft-abi": Setup(
        "rocket-rv32", "-march=rv32imac -Wa,-march=rv32imafdc -mabi=ilp32", abi="ilp32"
    ),
    "rv32-bits": Setup(
        "rocket-rv32", "-march=rv32imafdc -Wa,-march=rv32imafdc_zba_zbb -mabi=ilp32d", "+zba,+zbb"
    ),
    "rv64-bits": Setup(
        "rocket-rv64", "-march=rv64imafdc -Wa,-march=rv64imafdc_zba_zbb -mabi=lp64d", "+zba,+zbb"
    ),
    "rv32-base": Setup("rocket-rv32", "-march=rv32i -mabi=ilp32", "-m,-f"),
    "rv64-base": Setup("rocket-rv64", "-march=rv64i -mabi=lp64", "-m,-f"),
}

# Debian's MIPS libgcc has no soft float, so the emulated FPU stands in for it.
_SOFT_FLOAT = """
#define MODE(m, F, I) \\
    static F m##_of(I i) { union { I i; F f; } u = {i}; return u.f; } \\
    static I m##_bits(F f) { union { F f; I i; } u = {f}; return u.i; } \\
    I __add##m##3(I a, I b) { return m##_bits(m##_of(a) + m##_of(b)); } \\
    I __sub##m##3(I a, I b) { return m##_bits(m##_of(a) - m##_of(b)); } \\
    I __mul##m##3(I a, I b) { return m##_bits(m##_of(a) * m##_of(b)); } \\
    I __div##m##3(I a, I b) { return m##_bits(m##_of(a) / m##_of(b)); } \\
    int __eq##m##2(I a, I b) { return !(m##_of(a) == m##_of(b)); } \\
    int __lt##m##2(I a, I b) { return -(m##_of(a) < m##_of(b)); } \\
    int __le##m##2(I a, I b) { return !(m##_of(a) <= m##_of(b)); } \\
    I __floatsi##m(int a) { return m##_bits(a); } \\
    I __floatunsi##m(unsigned a) { return m##_bits(a); } \\
    I __floatdi##m(long long a) { return m##_bits((int)(a >> 32) * 0x1p32 + (unsigned)a); } \\
    I __floatundi##m(unsigned long long a) { \\
        return m##_bits((unsigned)(a >> 32) * 0x1p32 + (unsigned)a); } \\
    int __fix##m##si(I a) { return m##_of(a); } \\
    unsigned __fixuns##m##si(I a) { return m##_of(a); } \\
    long long __fix##m##di(I a) { return (int)m##_of(a); } \\
    long long __fixuns##m##di(I a) { return (unsigned)m##_of(a); }
MODE(sf, float, unsigned)
MODE(df, double, unsigned long long)
unsigned long long __extendsfdf2(unsigned a) { return df_bits(sf_of(a)); }
unsigned __truncdfsf2(unsigned long long a) { return sf_bits(df_of(a)); }
"""


def literal(type, value):
    if type.is_float:
        return f"({C_TYPES[type]}){float(value).hex()}"
    return f"({C_TYPES[type]}){value % 2**64}ull"


def packed(type, value):
    if type.is_float:
        return struct.pack("<f" if type is f32 else "<d", value)
    return (value % 2**type.bits).to_bytes(type.bits // 8, "little")


def run(setup, code, source):
    """Link `code` (assembly, or an object's bytes) with C, and return what that gives to `put`.

    The C defines `test()`, and calls the function `kernel` as `guarded`, which fails the run if a
    preserved register or the stack pointer has changed. `scramble()` overwrites the others.
    """
    with TemporaryDirectory() as name:
        folder = Path(name)
        is_object = isinstance(code, bytes)
        path = folder / ("kernel.o" if is_object else "kernel.s")
        path.write_bytes(code if is_object else code.encode())
        (folder / "main.c").write_text(f"void put(const void *, long), scramble(void);\n{source}")
        (folder / "runtime.o").write_bytes(_runtime(setup))
        inputs = [folder / "main.c", path, folder / "runtime.o"]
        options = "-w -static -nostdlib -Wl,--no-warn-mismatch,-e,start"
        call(f"{setup.compiler} {options}", *inputs, "-lgcc", "-o", folder / "test")
        require(EMULATORS[setup.target])
        done = subprocess.run(
            [EMULATORS[setup.target], folder / "test"], capture_output=True, timeout=30
        )
    assert done.returncode != 1, "a preserved register has changed"
    assert done.returncode == 0, done.stderr
    return done.stdout


@cache
def _runtime(setup):
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "guard.s").write_text(_mips_guard() if setup.is_mips else _riscv_guard(setup))
        (folder / "soft.c").write_text(_SOFT_FLOAT * setup.is_mips)
        compiler = f"{_MIPS_GCC} -O1" if setup.is_mips else setup.compiler
        inputs = folder / "guard.s", folder / "soft.c"
        call(f"{compiler} -w -nostdlib -r", *inputs, "-o", folder / "runtime.o")
        return (folder / "runtime.o").read_bytes()


_GLOBALS = ".globl start, put, guarded, scramble\n.lcomm kept, 512\n"


def _mips_guard():
    preserved = [*range(16, 24), 30]
    lines = ["guarded: la $8, kept", "sw $31, 124($8)", "sw $29, 116($8)"]
    lines += [f"sw ${n}, {4 * n}($8); li ${n}, {0x5A000 + n}" for n in preserved]
    lines += ["jal kernel", "la $8, kept", "lw $31, 124($8)", "lw $9, 116($8)", "bne $9, $29, bad"]
    lines += [f"bne ${n}, {0x5A000 + n}, bad; lw ${n}, {4 * n}($8)" for n in preserved]
    lines += ["jr $31", "scramble:", *(f"li ${n}, -77" for n in (*range(2, 16), 24, 25)), "jr $31"]
    lines += ["put: move $6, $5; move $5, $4; li $4, 1; li $2, 4004; syscall; jr $31"]
    lines += ["start: addiu $29, $29, -16; jal test; li $4, 0; b end", "bad: li $4, 1"]
    return _GLOBALS + "\n".join([*lines, "end: li $2, 4001; syscall\n"])


def _riscv_guard(setup):
    word = "d" if "rv64" in setup.flags else "w"
    keeps = {"d": "d", "f": "s"}.get(setup.flags[-1])
    floats = range(12 if keeps else 0)
    lines = ["guarded: lla t0, kept", f"s{word} ra, 96(t0)", f"s{word} sp, 104(t0)"]
    lines += [f"s{word} s{n}, {8 * n}(t0); li s{n}, {0x5A000 + n}" for n in range(12)]
    lines += [f"fcvt.{keeps}.w fs{n}, s{n}" for n in floats]
    lines += ["call kernel", "lla t0, kept", f"l{word} ra, 96(t0)"]
    lines += [f"l{word} t1, 104(t0); bne t1, sp, bad"]
    lines += [f"fcvt.w.{keeps} t1, fs{n}; bne t1, s{n}, bad" for n in floats]
    lines += [
        f"li t1, {0x5A000 + n}; bne t1, s{n}, bad; l{word} s{n}, {8 * n}(t0)" for n in range(12)
    ]
    lines += ["ret", "scramble: andi t0, sp, 15; bnez t0, bad"]
    lines += [f"li {kind}{n}, -77" for kind, count in (("t", 7), ("a", 8)) for n in range(count)]
    if "imaf" in setup.flags:
        counts = ("ft", 12), ("fa", 8), ("fs", 0 if keeps else 12)
        lines += [f"fmv.w.x {kind}{n}, t0" for kind, count in counts for n in range(count)]
    lines += ["ret", "put: mv a2, a1; mv a1, a0; li a0, 1; li a7, 64; ecall; ret"]
    lines += ["start: call test; li a0, 0; j end", "bad: li a0, 1"]
    return _GLOBALS + "\n".join([*lines, "end: li a7, 93; ecall\n"])
