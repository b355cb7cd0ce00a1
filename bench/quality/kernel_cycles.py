"""Cycles of the example kernels beside those of compiled C.

A figure is what one call from C adds to a program's run. All versions must give the same results.
The first table has signal processing beside GCC's and clang's -O3, on the model. The second has
cryptography beside clang's -O2, with warm caches, on the model and with --rtl on the RTL.
"""

import argparse
import sys
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parents[2]
sys.path[:0] = [str(ROOT), str(ROOT / "tests"), str(ROOT / "examples")]

from support.corpus import CORPUS  # noqa: E402
from support.tools import C_FLAGS, COMPILERS, TARGETS, call, compile_c  # noqa: E402

import pysched  # noqa: E402

CALLS = {
    "dot_product": "result[0][0] = dot(samples, samples + 1024, 1003)",
    "fir_filter": "fir((short *)result, samples, samples + 1024, 1003)",
    "matrix_multiply": "multiply(result, matrices, matrices + 576)",
    "chacha20": "chacha20_block(result, matrices)",
    "sha256": "sha256_block(result, samples, matrices)",
    "ntt": "ntt_layers(result, matrices)",
}
SIGNALS, CIPHERS = list(CALLS)[:3], list(CALLS)[3:]
# A target and its features, the corpus's toolchain for it, clang's further flags, and its RTL.
MACHINES = (
    ("rocket-litex", "", "rocket-rv64", "", "rocket"),
    ("vexriscv", "", "rocket-rv32", "", "vexriscv"),
    ("sifive-u74", "", "rocket-rv64", "-mtune=sifive-u74", None),
    ("sifive-u74", "+zba,+zbb", "rocket-rv64", "-mtune=sifive-u74 -march=rv64imafd_zba_zbb", None),
)
# The exit status is a checksum, taken in a time that does not depend on the data.
DRIVER = """
_Alignas(8) short samples[2048]; int matrices[1152], result[24][24]; volatile int calls = CALLS;
void _start(void) {
    unsigned state = 1, sum = 0;
    for (int i = 0; i < 2048; i++) {
        state ^= state << 13, state ^= state >> 17, state ^= state << 5;
        samples[i] = state, matrices[i % 1152] = (int)state >> 22;
    }
    for (int i = 0; i < 256; i++) ((volatile int *)result)[i] = ((int *)samples)[i] >> 9;
    for (int i = calls; i; i--) CALL;
    for (int i = 0; i < 576; i++) sum = (sum << 5) + (sum >> 27) + ((volatile int *)result)[i];
    sum ^= sum >> 16, sum ^= sum >> 8;
#ifdef __mips__
    __asm__ volatile("move $4, %0; li $2, 4001; syscall" : : "r"(sum & 255));
#else
    __asm__ volatile("mv a0, %0; li a7, 93; ecall" : : "r"(sum & 255));
#endif
}
"""


def on_model(target, executable):
    profile = pysched.run(executable, target)
    return profile.cycles, profile.exit_status


def on_rtl(core, executable):
    from bench.rtl.measure import simulate, simulator

    outcome = simulate(simulator(core), executable)
    return outcome.cycles, outcome.status


def measure(toolchain, example, assembler, text, runs, calls=(0, 1)):
    """Return, for each of `runs`, the cycles of one more call, and the checksum of the results."""
    outcomes = []
    with TemporaryDirectory() as name:
        folder = Path(name)
        objects = folder / "driver.o", folder / "kernel.o"
        (folder / "kernel.s").write_text(text)
        (folder / "driver.c").write_text(DRIVER)
        call(assembler, "-w", "-c", folder / "kernel.s", "-o", objects[1])
        for count in calls:
            flags = "-O2", "-w", "-fno-pic", f"-DCALLS={count}", f"-DCALL={CALLS[example]}"
            call(COMPILERS[toolchain]["gcc"], *flags, "-c", folder / "driver.c", "-o", objects[0])
            call("ld.lld-22 -T", CORPUS / "link.ld", *objects, "-o", folder / "program")
            outcomes.append([run(folder / "program") for run in runs])
    pairs = zip(*outcomes, strict=True)
    return [((more[0] - few[0]) / (calls[1] - calls[0]), more[1]) for few, more in pairs]


def compared(results):
    """Return the cycles, once all versions are known to agree."""
    cycles, checksums = zip(*results, strict=True)
    assert len(set(checksums)) == 1, f"the checksums differ: {checksums}"
    return [round(each) for each in cycles]


def show(cells, is_heading=False):
    texts = [f"{cell:,}" if isinstance(cell, int) else cell for cell in cells]
    print(f"| {' | '.join(texts)} |" + f"\n|{' --- |' * len(cells)}" * is_heading, flush=True)


def signals():
    peers = [(source, compiler) for source in ("plain", "shaped") for compiler in ("gcc", "clang")]
    show(
        ["target", "kernel", "pysched", *map(" ".join, peers), "saved on plain", "on shaped"], True
    )
    for target in TARGETS:
        theirs = [
            (compiler, compile_c(target, compiler, CORPUS / "kernels" / f"{source}.c", "-O3"))
            for source, compiler in peers
        ]
        for example in SIGNALS:
            versions = [("gcc", import_module(example).build(target).assembly()), *theirs]
            runs = [partial(on_model, target)]
            cycles = compared(
                measure(target, example, COMPILERS[target][compiler], text, runs)[0]
                for compiler, text in versions
            )
            saved = [f"{1 - cycles[0] / min(pair):.1%}" for pair in (cycles[1:3], cycles[3:])]
            show([target, example.replace("_", " "), *cycles, *saved])


def ciphers(with_rtl):
    show(
        ["target", "kernel", "timed on", "clang", "level 2", "level 3", "saved at 2", "at 3"], True
    )
    for name, features, toolchain, flags, core in MACHINES:
        target, clang = (
            pysched.load_target(name, features),
            f"{COMPILERS[toolchain]['clang']} {flags}",
        )
        theirs = call(f"{clang} {C_FLAGS} -O2 -o -", CORPUS / "kernels" / "crypto.c").stdout
        runs = {"model": partial(on_model, target)}
        if with_rtl and core:
            runs["RTL"] = partial(on_rtl, core)
        for example in CIPHERS:
            kernel = import_module(example).build(target)
            results = [
                measure(toolchain, example, clang, text, runs.values(), (2, 6))
                for text in (theirs, kernel.assembly(2), kernel.assembly(3))
            ]
            for judge, *versions in zip(runs, *results, strict=True):
                cycles = compared(versions)
                saved = [f"{1 - ours / cycles[0]:.1%}" for ours in cycles[1:]]
                show([f"{name} {features}".strip(), example, judge, *cycles, *saved])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rtl", action="store_true", help="also run the second table on RTL")
    parser.add_argument("--only", choices=["signals", "ciphers"])
    options = parser.parse_args()
    if options.only != "ciphers":
        signals()
        print()
    if options.only != "signals":
        ciphers(options.rtl)
