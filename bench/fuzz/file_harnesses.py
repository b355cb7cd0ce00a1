"""Assembly, binaries and stored models. An input's first byte picks the target."""

import json
import re
import subprocess
from pathlib import Path

from choices import attempt

import pysched
from pysched.model.stored import from_json
from pysched.tables.lookup import installed_target

ROOT = Path(__file__).resolve().parents[2]
TARGETS = ("r3000a", "rocket-rv32", "rocket-rv64")
EXPANSIONS = rb"""
.macro twice reg, step=4, rest:vararg
.ifnb \rest
.byte \rest
.exitm
.endif
.rept 2
addi \reg, \reg, \step
.endr
.L\@: .word .L\@ - . + (\step << 2)
.endm
.irp n, 1, 2
.ifc \n, 1
twice REG, step=\n
.elseif \n > 1
twice REG, 8, 1, 2, 3, 'a'
.endif
.endr
.irpc c, ab
.asciz "\c\()\x41\n"
.endr
.purgem twice
"""
DIRECTIVES = b"""
.file 1 "a.c"
.globl f; .type f, @function
f: .cfi_startproc
.loc 1 2 3 view .LVU1
addi REG, REG, -16
.cfi_def_cfa_offset 16
1: la REG, table + 4; lw REG, 0(REG); bnez REG, 1b
.cfi_endproc
.size f, . - f
.pushsection .rodata.str, "aMS", @progbits, 1
table: .uleb128 2f - table; .fill 2, 4, 7; .p2align 3, 0, 4; .double 1.5e3; .space 3
2: .org 64; .octa 5; .popsection
.comm c, 8, 4; .set k, 3 * (4 + ~1)
"""


def assembly(data):
    target, text = _split(data)
    for level in (2, 3):
        with attempt():
            pysched.schedule(text, target=target, level=level, abi=level == 3, repair=level == 3)
    with attempt():
        str(pysched.check(text, target=target))
    with attempt():
        pysched.analyze(text, target).to_json(), str(pysched.loops(text, target=target))
    for format in ("elf", "bin"):
        with attempt():
            pysched.assemble(text, target, format=format)


def binary(data):
    target, contents = _split(data)
    with attempt():
        pysched.disassemble(contents, target=target)
    with attempt():
        str(pysched.check(contents, target=target))
    with attempt():
        pysched.analyze(contents, target).to_json()
    with attempt():
        pysched.run(contents, target, limit=1000)


def model(data):
    """The first byte picks the code to schedule on the model."""
    programs = sorted(ROOT.glob("tests/model/stored/*.s"))
    with attempt():
        target = pysched.load_target(from_json(data[1:], "model.json", installed_target))
        pysched.model_tables(target)
        pysched.schedule(
            _uncommented(programs[data[0] % len(programs)]), target=target, repair=True
        )


def assembly_seeds():
    files = [*ROOT.glob("tests/cases/*.s"), *ROOT.glob("examples/demo/*.s")]
    files += ROOT.glob("bench/corpus/fragments/dot8.s")
    for number, target in enumerate(TARGETS):
        register = b"$t0" if target == "r3000a" else b"t0"
        own = [text.replace(b"REG", register) for text in (EXPANSIONS, DIRECTIVES)]
        for text in [*own, *map(Path.read_bytes, files)]:
            if (b"$" in text) == (target == "r3000a"):
                yield bytes([number]) + text


def binary_seeds():
    for seed in assembly_seeds():
        target, text = _split(seed)
        for format in ("psexe", "bin", "elf"):
            with attempt():
                yield seed[:1] + pysched.assemble(text, target, format=format).data
        if b"table:" in text:
            Path("seed.o").write_bytes(pysched.assemble(text, target).data)
            for line in ("llvm-ar-22 rcs seed.out seed.o", "ld.lld-22 -N -e f seed.o -o seed.out"):
                subprocess.run(line.split(), check=True)
                yield seed[:1] + Path("seed.out").read_bytes()
                Path("seed.out").unlink()


def model_seeds():
    for number, path in enumerate(sorted(ROOT.glob("tests/model/stored/*.json"))):
        yield bytes([number]) + json.dumps(json.loads(path.read_bytes())).encode()


def _uncommented(path):
    return re.sub(rb"#.*", b"", path.read_bytes())


def _split(data):
    return TARGETS[data[0] % len(TARGETS)], data[1:]
