"""Compiling, assembling and linking the corpus for the judges. Products are cached by content."""

import os
import shlex
import subprocess
from functools import cache
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "pysched-corpus"
C_LIBRARY = Path("/usr/lib/picolibc/riscv64-unknown-elf/include")
C_FLAGS = (
    "-S -w -DNDEBUG -ffreestanding -fbuiltin -ffunction-sections -fno-pic -fno-stack-protector "
    f"-fno-math-errno -isystem {C_LIBRARY} -idirafter /usr/include"
)
MIPS = "-mabi=32 -msoft-float -mno-abicalls -G0"
RV32 = "-march=rv32im -mabi=ilp32 -mno-relax"
RV64 = "-march=rv64imafd -mabi=lp64d -mno-relax"
DRIVERS = {
    "r3000a": {
        "gcc": f"mipsel-linux-gnu-gcc -march=r3000 -mfp32 -mno-llsc {MIPS}",
        "clang": f"clang-22 --target=mipsel-none-elf -march=mips1 -mno-check-zero-division {MIPS}",
    },
    "rocket-rv32": {
        "gcc": f"riscv64-unknown-elf-gcc -mtune=rocket {RV32}",
        "clang": f"clang-22 --target=riscv32 -mcpu=rocket-rv32 {RV32}",
    },
    "rocket-rv64": {
        "gcc": f"riscv64-unknown-elf-gcc -mtune=rocket {RV64}",
        "clang": f"clang-22 --target=riscv64 -mcpu=rocket-rv64 {RV64}",
    },
}
EMULATORS = {"r3000a": "qemu-mipsel", "rocket-rv32": "qemu-riscv32", "rocket-rv64": "qemu-riscv64"}
BUILDS = {
    "r3000a": ("gcc-O2", "gcc-Os", "clang-O2", "clang-Os"),
    "rocket-rv32": ("gcc-O2", "clang-O2"),
    "rocket-rv64": ("gcc-O2", "clang-O2"),
}


class Failure(Exception):
    """A step failed, or the rewritten program misbehaved."""


def call(command: str, *words: object, timeout: float | None = None) -> str:
    """Run `command`, followed by `words`, which may hold spaces."""
    line = [*shlex.split(command), *map(str, words)]
    try:
        done = subprocess.run(
            line, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=timeout
        )
    except OSError as error:
        raise Failure(f"{shlex.join(line)}\n{error}") from None
    except subprocess.TimeoutExpired:
        raise Failure(f"{shlex.join(line)}\nno end after {timeout:g} s (--timeout)") from None
    if done.returncode:
        raise Failure(f"{shlex.join(line)}\n{done.stderr[-800:]}exit status {done.returncode}")
    return done.stdout


@cache
def headers(folder: Path) -> bytes:
    paths = sorted([*folder.glob("*.h"), *folder.glob("*.inc")])
    return b"".join(path.read_bytes() for path in paths)


def cached(product: Path, sources: list[Path], command: str, *words: object) -> Path:
    """Build `product`, once for each command and content of the sources and nearby headers."""
    digest = sha256(repr((command, words, sources)).encode() + headers(HERE))
    for source in sources:
        digest.update(source.read_bytes() + headers(source.parent))
    product = product.parent / digest.hexdigest()[:12] / product.name
    if not product.exists():
        product.parent.mkdir(parents=True, exist_ok=True)
        part = f"{product}.{os.getpid()}"  # another judge may be building it too
        call(command, *sources, *words, "-o", part)
        os.replace(part, product)
    return product


def remember(path: Path, text: str) -> None:
    """Write a file of the cache in one step, since another judge may be writing it too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as folder:
        Path(folder, "part").write_text(text)
        Path(folder, "part").replace(path)


def driver(target: str, build: str) -> str:
    return DRIVERS[target][build.split("-")[0]]


def assembly(target: str, build: str, source: Path, flags: str = "") -> Path:
    """Compile `source`. A build is a compiler and its flags, such as gcc-O2 or clang-Os-g."""
    options = " ".join(f"-{option}" for option in build.split("-")[1:])
    command = f"{driver(target, build)} {C_FLAGS} {options} {flags}"
    product = CACHE / target / build / f"{source.stem}.s"
    return cached(product, [source.resolve()], command, f"-I{HERE}")


@cache
def runtime(target: str, flags: str = "") -> Path:
    text = assembly(target, "gcc-O2", HERE / "runtime.c", f"-fno-builtin {flags}".strip())
    return cached(CACHE / target / "runtime.o", [text], driver(target, "gcc"), "-c")


def assemble(target: str, build: str, code: Path, output: Path) -> Path:
    """Return an object file for `code`, which may be one already."""
    if code.suffix != ".s":
        return code
    call(driver(target, build), "-w", "-c", code, "-o", output)
    return output


def link(target: str, build: str, code: Path, stem: Path) -> Path:
    """Link an assembly or object file for the referee, the RTL, QEMU and `pysched run`."""
    code, elf = assemble(target, build, code, Path(f"{stem}.o")), Path(f"{stem}.elf")
    call("ld.lld-22 --gc-sections -T", HERE / "link.ld", code, runtime(target), "-o", elf)
    return elf
