"""The C programs in bench/corpus: compiling, linking and running them.

Each prints a checksum of its results, so two builds of one program must have the same `outcome`.
"""

import os
from functools import cache
from hashlib import sha256
from pathlib import Path

from support.tools import COMPILERS, EMULATORS, TOOLCHAIN, call, compile_c

CORPUS = Path(__file__).parents[2] / "bench" / "corpus"
CACHE = Path(__file__).parents[2] / "build" / "corpus"
BUILDS = TOOLCHAIN["BUILDS"]
# The rest of the corpus is for the benchmarks alone, and needs the packages in bench/packages.
PROGRAMS = (
    "dsp float_cglm float_dxt float_perlin jpeg json png qoi rectpack regions sprintf uthash xxhash"
).split()


def programs(target):
    """Return the names of the programs for `target`. Only one target has floating point."""
    return [name for name in PROGRAMS if target == "rocket-rv64" or not name.startswith("float_")]


def assembly(target, build, program, flags=""):
    """Return the path of the assembly of `program`, a name or the Path of a C file.

    A build is a compiler and its one-word flags, such as `gcc-O2` or `clang-Os-g`. The file is
    cached, so do not write to it.
    """
    source = program if isinstance(program, Path) else CORPUS / "programs" / f"{program}.c"
    compiler, *options = build.split("-")
    flags = " ".join([*(f"-{option}" for option in options), flags, f"-I'{CORPUS}'"])
    digest = sha256(flags.encode() + source.read_bytes()).hexdigest()[:12]
    path = CACHE / target / build / digest / f"{source.stem}.s"
    if not path.exists():
        text = compile_c(target, compiler, source, flags)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.urandom(4).hex()}")
        draft.write_text(text)
        draft.replace(path)
    return path


def assemble(target, build, source, output):
    """Assemble `source` with the build's own compiler driver, and return `output`."""
    call(COMPILERS[target][build.split("-")[0]], "-w", "-c", source, "-o", output)
    return output


def link(target, build, code, output, *objects):
    """Link an assembly or object file with the runtime, and return `output`."""
    if code.suffix == ".s":
        code = assemble(target, build, code, output.with_suffix(".o"))
    objects = code, *objects, _runtime(target)
    call("ld.lld-22 --gc-sections -T", CORPUS / "link.ld", *objects, "-o", output)
    return output


def outcome(target, executable):
    """Run it under QEMU, and return its exit status and output."""
    done = call(EMULATORS[target], executable, check=False, timeout=60)
    return done.returncode, done.stdout


@cache
def _runtime(target):
    source = assembly(target, "gcc-O2", CORPUS / "runtime.c", "-fno-builtin")
    path = source.with_suffix(".o")
    if not path.exists():
        assemble(target, "gcc", source, path.with_suffix(f".{os.urandom(4).hex()}")).replace(path)
    return path
