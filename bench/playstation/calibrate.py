#!/usr/bin/env python3
"""Time short sequences on Mednafen, beside the figures that psx-spx gives for the console."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from bench.corpus.toolchain import call
from bench.playstation import run as console

HERE = Path(__file__).resolve().parent
SETUP = """.set noreorder; .globl _start; _start:
    lui $s0, 0x8010; lui $s1, 0x1f80; li $s2, 0x7ff; li $s3, 0x800; lui $s4, 0x10"""
TURNS = 5000  # enough for the root counters to wrap

SEQUENCES = {  # what is timed: (instructions, psx-spx's cycles or None)
    "addu": ("addu $t0, $t1, $t2", 1),
    "scratchpad load": ("lw $t0, 0($s1)", 1),
    "RAM loads back to back, each": ("lw $t0, 0($s0)", 7),
    "RAM load, nop, use": ("lw $t0, 0($s0); nop; move $t1, $t0", 9),
    "RAM load, 5 nops, use": ("lw $t0, 0($s0); nop; nop; nop; nop; nop; move $t1, $t0", None),
    "I/O loads back to back, each": ("lw $t0, 0x1120($s1)", 5),
    "I/O load, 4 nops": ("lw $t0, 0x1120($s1); nop; nop; nop; nop", 7),
    "RAM stores back to back, each": ("sw $t0, 0($s0)", None),
    "short mult, mflo, 2 nops": ("mult $s2, $s4; mflo $t0; nop; nop", 10),
    "medium mult, mflo, 2 nops": ("mult $s3, $s2; mflo $t0; nop; nop", 13),
    "long mult, mflo, 2 nops": ("mult $s4, $s2; mflo $t0; nop; nop", 17),
    "short mult, 6 nops, mflo, 2 nops": ("mult $s2, $s4; .space 24; mflo $t0; nop; nop", 10),
    "div, mflo, 2 nops": ("div $zero, $s4, $s2; mflo $t0; nop; nop", 40),
    "rtps, mfc2, nop": ("cop2 0x0180001; mfc2 $t0, $14; nop", 17),
}
HAZARDS = {  # what is tried: (instructions, $a0 on the console)
    "read in a load's delay slot": ("sw $s2, 0($s0); li $t0, 1; lw $t0, 0($s0); move $a0, $t0", 1),
    "mult just after mflo": ("li $t0, 3; mult $t0, $t0; mflo $a0; mult $s2, $t0", "unknown"),
}


def run(code: str) -> dict:
    with TemporaryDirectory() as folder:
        text, code_file, elf = (Path(folder, name) for name in ("a.s", "a.o", "a.elf"))
        text.write_text(f"{SETUP}\n{code}\nli $v0, 4001; syscall\n")
        call("mipsel-linux-gnu-as -march=r3000", text, "-o", code_file)
        call("ld.lld-22 -T", HERE / "link.ld", code_file, "-o", elf)
        return console.run(elf)


def turn(body: str, copies: int) -> float:
    """The cycles of one turn of a loop that holds `copies` of `body`."""
    loop = f"1: .rept {copies}\n{body}\n.endr\naddiu $t9, -1; bnez $t9, 1b; nop"
    return run(f"li $t9, {TURNS}; .balign 16\n{loop}")["cycles"] / TURNS


def main() -> None:
    print(f"{'':36}Mednafen  psx-spx")
    for name, (body, documented) in SEQUENCES.items():
        print(f"{name:36}{(turn(body, 16) - turn(body, 8)) / 8:8.1f} {documented or '':>8}")
    miss = (turn("nop", 3072) - turn("nop", 2048)) / 256
    print(f"{'4 nops in a line that misses':36}{miss:8.1f}")
    for name, (code, documented) in HAZARDS.items():
        print(f"{name + ': value':36}{run(code)['status']:8} {documented:>8}")


if __name__ == "__main__":
    main()
