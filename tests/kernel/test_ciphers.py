"""The cryptographic examples, under QEMU, against values that pysched had no part in."""

import hashlib
import runpy
import struct
from pathlib import Path

import pytest
from support.kernel_runs import SETUPS, run

from pysched import load_target

EXAMPLES = Path(__file__).parents[2] / "examples"
MACHINES = [
    ("rocket-litex", "rocket-rv64"),
    ("vexriscv", "rv32-soft-abi"),
    ("sifive-u74", "rocket-rv64"),
    ("sifive-u74", "rv64-bits"),
    ("vexriscv", "rv32-bits"),
    ("r3000a", "r3000a"),
]
PRIMES = [n for n in range(2, 312) if all(n % d for d in range(2, n))]
Q = 8380417

# RFC 8439, section 2.3.2.
CHACHA_STATE = (
    b"expand 32-byte k" + bytes(range(32)) + bytes.fromhex("01000000000000090000004a00000000")
)
CHACHA_BLOCK = bytes.fromhex(
    "10f1e7e4d13b5915500fdd1fa32071c4c7d1f4c733c068030422aa9ac3d46c4e"
    "d2826446079faa0914c2d705d98b02a2b5129cd1de164eb9cbd083e8a2503c4e"
)


def words(values):
    return b"".join(struct.pack("<I", value % 2**32) for value in values)


def outputs(name, machine, *arrays):
    """Return the first of `arrays` after a call, for levels 2 and 3."""
    setup = SETUPS[machine[1]]
    target = load_target(machine[0], setup.features)
    kernel = runpy.run_path(EXAMPLES / f"{name}.py")["build"](target)
    source = "".join(
        f"_Alignas(8) unsigned char a{n}[] = {{{','.join(map(str, data))}}};"
        for n, data in enumerate(arrays)
    )
    arguments = ", ".join(f"a{n}" for n in range(len(arrays)))
    source += f"""__asm__(".text; .globl kernel; kernel: j {kernel.name}");
        void test(void) {{ guarded({arguments}); put(a0, sizeof a0); }}"""
    return [run(setup, kernel.assembly(level), source) for level in (2, 3)]


@pytest.mark.parametrize("machine", MACHINES, ids=" ".join)
def test_chacha20(machine):
    assert outputs("chacha20", machine, bytes(64), CHACHA_STATE) == [CHACHA_BLOCK] * 2


@pytest.mark.parametrize("machine", MACHINES, ids=" ".join)
def test_sha256(machine):
    message = bytes(range(200, 255))
    block = message + b"\x80" + struct.pack(">Q", 8 * len(message))
    initial = words(int(prime**0.5 * 2**32) for prime in PRIMES[:8])
    constants = words(int(prime ** (1 / 3) * 2**32) for prime in PRIMES)
    expected = words(struct.unpack(">8I", hashlib.sha256(message).digest()))
    assert outputs("sha256", machine, initial, block, constants) == [expected] * 2


@pytest.mark.parametrize("machine", MACHINES, ids=" ".join)
def test_three_ntt_layers_leave_the_remainders_by_eight_factors(machine):
    """Those of x**256 + 1 are x**32 - r, for each r whose eighth power is -1."""
    a = [pow(3, 7 * n, Q) - Q // 2 for n in range(256)]
    zetas = [pow(1753, int(f"{n:08b}"[::-1], 2), Q) for n in range(1, 8)]
    roots = [sign * zeta for zeta in zetas[3:] for sign in (1, -1)]
    expected = [sum(a[i + 32 * n] * r**n for n in range(8)) % Q for r in roots for i in range(32)]
    for output in outputs("ntt", machine, words(a), words(zeta * 2**32 % Q for zeta in zetas)):
        assert [value % Q for value in struct.unpack("<256i", output)] == expected
