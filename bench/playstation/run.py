#!/usr/bin/env python3
"""Run a static MIPS I executable on Mednafen's PlayStation, and print the outcome as JSON."""

import argparse
import json
import shutil
import struct
import subprocess
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Timer

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from bench.corpus import judging, toolchain
from bench.corpus.toolchain import Failure

HERE = Path(__file__).resolve().parent

ROM_SIZE = 512 << 10
MEMORIES = (range(0x80010000, 0x80200000), range(0x1F800000, 0x1F800400))  # RAM, scratchpad
SETTINGS = (
    "-psx.bios_sanity 0 -psx.dbg_level 2 -psx.region_autodetect 0 -psx.region_default na "
    "-sound 0 -nothrottle 1 -video.driver softfb -psx.xscale 0.25 -psx.yscale 0.25 "
    "-psx.input.port1.memcard 0 -psx.input.port2.memcard 0"
)
EXIT, WRITE = 4001, 4004
UNCACHED_INSTRUCTION = 5  # cycles
EXCEPTIONS = {
    4: "misaligned load or jump",
    5: "misaligned store",
    8: "unknown system call",
    9: "break",
    10: "not MIPS I",
    11: "missing coprocessor",
    12: "overflow trap",
}


@cache
def boot_code() -> bytes:
    folder = toolchain.CACHE / "playstation"
    code = toolchain.cached(
        folder / "boot.o", [HERE / "boot.s"], "mipsel-linux-gnu-as -march=r3000"
    )
    link = "ld.lld-22 --oformat=binary --image-base=0 -Ttext=0xbfc00000 -e 0xbfc00000"
    return toolchain.cached(folder / "boot.bin", [code], link).read_bytes()[:0x8000]


def rom(elf: bytes) -> bytes:
    """The boot code, followed by the program. Mednafen's RAM starts as zeros, so .bss is ready."""
    if len(elf) < 52 or elf[:6] != b"\x7fELF\1\1" or elf[16:20] != b"\2\0\x08\0":
        raise Failure("not a little-endian 32-bit MIPS executable")
    entry, table, count = struct.unpack_from("<II12xH", elf, 24)
    image = boot_code()
    if table + 32 * count > len(elf):
        raise Failure("the executable is cut short")
    for at in range(table, table + 32 * count, 32):
        kind, offset, address, _, filled, size = struct.unpack_from("<6I", elf, at)
        if kind != 1 or not size:
            continue
        if not any(address in memory and address + size - 1 in memory for memory in MEMORIES):
            raise Failure(f"{size:,} bytes at {address:#x} are not in a game's RAM; see link.ld")
        if data := bytes(address % 4) + elf[offset : offset + filled]:
            data += bytes(-len(data) % 4)
            image += struct.pack("<II", address & ~3, len(data)) + data
    image += struct.pack("<II", entry, 0)
    if len(image) > ROM_SIZE:
        raise Failure("the program's code and data do not fit in the ROM")
    return image.ljust(ROM_SIZE, b"\0")


def outcome(reports: list[bytes]) -> dict:
    """Add up the stretches between exceptions. Two counters that wrap apart give 32 bits."""
    empty_b, empty_a = struct.unpack_from(">HH", reports[0])
    cycles = 0
    for report in reports[1:]:
        b, a, cause, address, number, argument = struct.unpack_from(">HHIIII", report)
        low = (a - empty_a) % 65536
        cycles += low + 65536 * ((b - empty_b - low) % 65535) + UNCACHED_INSTRUCTION
    output = b"".join(report[20:] for report in reports).decode(errors="replace")
    code = cause >> 2 & 31
    if (code, number) == (8, EXIT):
        return {"outcome": "exit", "status": argument & 255, "cycles": cycles, "output": output}
    fault = f"{EXCEPTIONS.get(code, f'exception {code}')} at {address:#x}"
    return {"outcome": fault, "status": None, "cycles": cycles, "output": output}


def run(elf: Path, timeout: float = 20) -> dict:
    program = shutil.which("mednafen") or "/usr/games/mednafen"
    with TemporaryDirectory() as home:
        bios, game = Path(home, "boot.rom"), Path(home, "empty.exe")
        bios.write_bytes(rom(elf.read_bytes()))
        game.write_bytes(b"PS-X EXE".ljust(2048, b"\0"))  # Mednafen wants one; it is never run
        environment = {"MEDNAFEN_HOME": home, "SDL_VIDEODRIVER": "dummy", "LC_ALL": "C"}
        with subprocess.Popen(
            [program, *SETTINGS.split(), "-psx.bios_na", bios, game],
            env=environment,
            text=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as emulator:
            alarm = Timer(timeout, emulator.kill)
            alarm.start()
            reports, log = [], ""
            try:
                for line in emulator.stdout:
                    if not (line.startswith("@") and line.endswith("\n")):
                        log = (log + line)[-800:]
                        continue
                    reports.append(bytes.fromhex(line[1:]))
                    cause, _, number = struct.unpack_from(">4xIII", reports[-1])
                    if (cause >> 2 & 31, number) != (8, WRITE):
                        return outcome(reports)
            finally:
                alarm.cancel()
                emulator.kill()
    if not reports:
        raise Failure(f"{log}Mednafen did not start the ROM")
    return {"outcome": f"no end after {timeout:g} s", "status": None, "cycles": None, "output": ""}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="an ELF file, linked as by link.ld")
    parser.add_argument("--timeout", type=float, default=20, help="seconds")
    args = parser.parse_args()
    result = run(args.program, args.timeout)
    print(json.dumps(result))
    return 0 if result["outcome"] == "exit" else 1


if __name__ == "__main__":
    judging.start(main)
