"""Traces, samples, stored profiles and linkers' maps, for one small program on each target."""

import json
import re
import subprocess
from functools import cache
from pathlib import Path
from typing import NamedTuple

from choices import Choices, attempt

import pysched
from pysched.profiling import sampling

sampling.WALK_LENGTH = 100  # or nearly all the time goes into walks, however small the program

TARGETS = ("r3000a", "vexriscv")
SOURCE = """
.globl _start, work, leaf, idle
.section .text._start, "ax"; .type _start, @function
_start: li COUNT, 6
1: jal work; addi COUNT, COUNT, -1; bnez COUNT, 1b
li ARGUMENT, 0; EXIT
.size _start, . - _start
.section .text.work, "ax"; .type work, @function
work: addi SP, SP, -16; sw RA, 12(SP); la ARGUMENT, table; andi T, COUNT, 1; beqz T, 2f
jal leaf
2: lw RA, 12(SP); addi SP, SP, 16; jr RA
.size work, . - work
.section .text.idle, "ax"; .type idle, @function
idle: bnez ARGUMENT, idle; jr RA
.size idle, . - idle
.section .text.leaf, "ax"; .type leaf, @function
leaf: li T, 3
3: lw U, 0(ARGUMENT); add U, U, T; sw U, 4(ARGUMENT); addi T, T, -1; bnez T, 3b; jr RA
.size leaf, . - leaf
.section .data.table, "aw"; .type table, @object
table: .word 1, 2, 3, 4; .size table, 16
"""
WORDS = {
    "r3000a": ("$16", "$4", "$sp", "$31", "$8", "$9", "li $2, 4001; syscall"),
    "vexriscv": ("s0", "a0", "sp", "ra", "t0", "t1", "li a7, 93; ecall"),
}
EMULATORS = {"r3000a": "qemu-mipsel", "vexriscv": "qemu-riscv32"}
FAST = {"r3000a": 0x1F800000, "vexriscv": 0x10000000}


class Sample(NamedTuple):
    target: str
    source: str
    executable: bytes
    link_map: bytes
    trace: list[bytes]
    profile: dict


@cache
def sample(target):
    names = dict(zip("COUNT ARGUMENT SP RA T U EXIT".split(), WORDS[target], strict=True))
    source = re.sub(r"\b[A-Z]+\b", lambda word: names[word[0]], SOURCE).replace("; ", "\n")
    Path("sample.o").write_bytes(pysched.assemble(source, target).data)
    subprocess.run("ld.lld-22 -e _start sample.o -o sample -Map sample.map".split(), check=True)
    line = f"{EMULATORS[target]} -singlestep -d exec,nochain sample"
    output = subprocess.run(line.split(), check=True, capture_output=True)
    executable = Path("sample").read_bytes()
    return Sample(
        target, source, executable, Path("sample.map").read_bytes(),
        re.findall(rb"(?m)^Trace .*?\[\w+/(\w+)/", output.stderr),
        pysched.run(executable, target).to_json(),
    )  # fmt: skip


def trace(data):
    choose = Choices(data)
    program = sample(choose.one_of(TARGETS))
    options = {
        "samples": choose.flag(),
        "column": choose.one_of([None, None, 1, 2]),
        "period": choose.one_of([1000, 1, 10**9]),
    }
    with attempt():
        made = pysched.profile(program.executable, choose.rest(), target=program.target, **options)
        made.to_html()
        _use(program, made.to_json())


def profile(data):
    program = sample(Choices(data).one_of(TARGETS))
    try:
        stored = json.loads(data[1:])
    except (ValueError, RecursionError):
        stored = None
    with attempt():
        merged = pysched.profile(program.executable, data[1:], data[1:], target=program.target)
        str(merged), merged.to_html(), json.dumps(merged.to_json())
    if isinstance(stored, dict):
        _use(program, stored)


def place(data):
    """Eight bytes choose the options, and the rest is the linker's map."""
    choose = Choices(data[:8])
    program = sample(choose.one_of(TARGETS))
    start = choose.one_of([FAST[program.target], choose.number()])
    size = choose.one_of([1024, choose.number(64)])
    stack = choose.one_of(["work", "leaf", "_start", "idle", "table", ""])
    stack += choose.one_of(["", "", ":", *(f":{n}" for n in (0, 7, 64, -8, 2**40))])
    _place(
        program, program.profile, padding=choose.number(20), link_map=data[8:] or None,
        fast_memory=(start, size), fast_stack=[stack] * bool(stack),
    )  # fmt: skip


def _use(program, stored):
    with attempt():
        pysched.schedule(program.source, target=program.target, level=3, abi=True, profile=stored)
    _place(program, stored, padding=0, fast_memory=(FAST[program.target], 1024))


def _place(program, stored, **options):
    with attempt():
        plan = pysched.place(program.executable, program.target, profile=stored, **options)
        plan.to_names(), plan.to_ld(), plan.fast_ld(), plan.to_html(), str(plan)


def trace_seeds():
    for number, target in enumerate(TARGETS):
        addresses = sample(target).trace
        counts = [b"0x%s %d" % (each, addresses.count(each)) for each in sorted(set(addresses))]
        yield bytes([number, 0, 0, 0]) + b"\n".join(addresses)
        yield bytes([number, 1, 0, 0]) + b"\r\n".join(addresses[::3])
        yield bytes([number, 0, 0, 1]) + b"# counts\n" + b"\n".join(counts)
        yield bytes([number, 0, 3, 0]) + b"".join(b"pc: %s x\n" % each for each in addresses[:40])


def profile_seeds():
    for number, target in enumerate(TARGETS):
        yield bytes([number]) + json.dumps(sample(target).profile).encode()


def place_seeds():
    for number, target in enumerate(TARGETS):
        yield bytes([number]) + bytes(7)
        yield bytes([number]) + bytes(7) + sample(target).link_map
