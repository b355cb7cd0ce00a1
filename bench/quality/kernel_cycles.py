"""Cycles of the example kernels beside GCC's and clang's -O3.

A figure is what one call from C adds to a program's run on the model. All versions must give the
same results.
"""

import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parents[2]
sys.path[:0] = [str(ROOT / "tests"), str(ROOT / "examples")]

from support.corpus import CORPUS  # noqa: E402
from support.tools import COMPILERS, TARGETS, call, compile_c  # noqa: E402

import pysched  # noqa: E402

CALLS = {
    "dot_product": "result[0][0] = dot(samples, samples + 1024, 1003)",
    "fir_filter": "fir((short *)result, samples, samples + 1024, 1003)",
    "matrix_multiply": "multiply(result, matrices, matrices + 576)",
}
# The exit status is a checksum, taken in a time that does not depend on the data.
DRIVER = """
short samples[2048]; int matrices[1152], result[24][24]; volatile int calls = CALLS;
void _start(void) {
    unsigned state = 1, sum = 0;
    for (int i = 0; i < 2048; i++) {
        state ^= state << 13, state ^= state >> 17, state ^= state << 5;
        samples[i] = state, matrices[i % 1152] = (int)state >> 22;
    }
    if (calls) CALL;
    for (int i = 0; i < 576; i++) sum = (sum << 5) + (sum >> 27) + ((volatile int *)result)[i];
    sum ^= sum >> 16, sum ^= sum >> 8;
#ifdef __mips__
    __asm__ volatile("move $4, %0; li $2, 4001; syscall" : : "r"(sum & 255));
#else
    __asm__ volatile("mv a0, %0; li a7, 93; ecall" : : "r"(sum & 255));
#endif
}
"""


def run(target, executable):
    profile = pysched.run(executable, target)
    return profile.cycles, profile.exit_status


def measure(target, example, compiler, text, folder, run=run):
    """Return the cycles of one call, and the checksum of its results."""
    (folder / "kernel.s").write_text(text)
    (folder / "driver.c").write_text(DRIVER)
    call(COMPILERS[target][compiler], "-w", "-c", folder / "kernel.s", "-o", folder / "kernel.o")
    outcomes = []
    for calls in (0, 1):
        flags = "-O2", "-w", "-fno-pic", f"-DCALLS={calls}", f"-DCALL={CALLS[example]}"
        call(COMPILERS[target]["gcc"], *flags, "-c", folder / "driver.c", "-o", folder / "driver.o")
        objects = folder / "driver.o", folder / "kernel.o"
        call("ld.lld-22 -T", CORPUS / "link.ld", *objects, "-o", folder / "program")
        outcomes.append(run(target, folder / "program"))
    return outcomes[1][0] - outcomes[0][0], outcomes[1][1]


def main(run=run):
    peers = [(source, compiler) for source in ("plain", "shaped") for compiler in ("gcc", "clang")]
    heads = ["target", "kernel", "pysched", *map(" ".join, peers), "saved on plain", "on shaped"]
    print(f"| {' | '.join(heads)} |\n|{' --- |' * len(heads)}")
    with TemporaryDirectory() as name:
        for target in TARGETS:
            theirs = [
                (compiler, compile_c(target, compiler, CORPUS / "kernels" / f"{source}.c", "-O3"))
                for source, compiler in peers
            ]
            for example in CALLS:
                versions = [("gcc", import_module(example).build(target).assembly()), *theirs]
                results = [measure(target, example, *each, Path(name), run) for each in versions]
                cycles, checksums = zip(*results, strict=True)
                assert len(set(checksums)) == 1, f"{example} on {target} gives {checksums}"
                saved = [f"{1 - cycles[0] / min(pair):.1%}" for pair in (cycles[1:3], cycles[3:])]
                cells = [target, example.replace("_", " "), *(f"{n:,}" for n in cycles), *saved]
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
