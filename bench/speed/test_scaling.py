"""Awkward shapes, at one size and at ten times that: the time and memory should grow alike."""

import json
import random
import subprocess
import sys

import pytest

SPELLINGS = {
    "r3000a": {
        "load": "lw $8,{}($4)", "use": "addu $9,$9,$8", "branch": "beq $9,$5,{}", "jump": "b {}",
        "count": "addiu $6,$6,-1", "again": "bnez $6,{}", "dispatch": "lw $8,0($7)\njr $8",
        "return": "jr $31", "label": "$L{}",
    },
    "rocket-rv64": {
        "load": "lw t0,{}(a0)", "use": "add t1,t1,t0", "branch": "beq t1,a1,{}", "jump": "j {}",
        "count": "addi a2,a2,-1", "again": "bnez a2,{}", "dispatch": "ld t0,0(a3)\njr t0",
        "return": "ret", "label": ".L{}",
    },
}  # fmt: skip

MEASURE = """
import json, re, sys, time, pysched
target, level, text = sys.argv[1], int(sys.argv[2]), sys.stdin.read()
pysched.schedule("f: nop\\n", target=target, level=level)
times = []
for _ in range(7):
    start = time.process_time()
    pysched.schedule(text, target=target, level=level, abi=True)
    times.append(time.process_time() - start)
status = open("/proc/self/status").read()  # getrusage would count the parent's peak too
print(json.dumps([min(times), int(re.search(r"VmHWM:\\s*(\\d+)", status)[1])]))
"""


def work(words, index):
    return [words["load"].format(index % 500 * 4), words["use"]]


def one_block(words, size):
    return [line for index in range(size // 2) for line in work(words, index)]


def many_blocks(words, size):
    lines = []
    for index in range(size // 2):
        label = words["label"].format(index)
        lines += [*work(words, index), words["branch"].format(label), words["use"], f"{label}:"]
    return lines


def switch(words, size):
    labels = [words["label"].format(index) for index in range(size)]
    top = words["label"].format("top")
    lines = [f"{top}:", words["dispatch"]]
    for index, label in enumerate(labels):
        lines += [f"{label}:", *work(words, index), words["jump"].format(top)]
    return [*lines, ".section .rodata", *(f".word {label}" for label in labels), ".text"]


def nested_loops(words, size):
    """`size` nests, each 50 deep."""
    lines = []
    for nest in range(size):
        labels = [words["label"].format(f"{nest}_{depth}") for depth in range(50)]
        lines += [line for label in labels for line in (f"{label}:", *work(words, nest))]
        for label in reversed(labels):
            lines += [words["count"], words["again"].format(label)]
    return lines


def one_nest(words, size):
    labels = [words["label"].format(depth) for depth in range(size)]
    lines = [line for label in labels for line in (f"{label}:", words["use"])]
    for label in reversed(labels):
        lines += [words["load"].format(0), words["branch"].format(label)]
    return lines


def gotos(words, size, goal=None):
    lines, goal = [], goal or random.Random(1).randrange
    for index in range(size):
        label, other = words["label"].format(index), words["label"].format(goal(size))
        lines += [f"{label}:", *work(words, index), words["branch"].format(other)]
    return lines


def ladder(words, size):
    """Each block may go back to the one before, and only the first reads what it counts."""
    goals = iter([0, *range(size)])
    first, *rest = gotos(words, size, lambda _: next(goals))
    return [first, words["count"], *rest]


def measure(target, level, shape, size):
    words = SPELLINGS[target]
    lines = [".globl f", "f:", *shape(words, size), words["return"], ""]
    command = [sys.executable, "-P", "-c", MEASURE, target, str(level)]
    return json.loads(subprocess.check_output(command, input="\n".join(lines), text=True))


@pytest.mark.parametrize("level", [2, 3])
@pytest.mark.parametrize("target", SPELLINGS)
@pytest.mark.parametrize(
    ("shape", "size"),
    [
        (one_block, 100_000),
        (many_blocks, 20_000),
        (switch, 5_000),
        (nested_loops, 200),
        (one_nest, 3_000),
        (gotos, 3_000),
        (ladder, 3_000),
    ],
)
def test_ten_times_the_input(shape, size, target, level):
    (short, small), (long, large) = (measure(target, level, shape, n) for n in (size // 10, size))
    print(
        f"\n{shape.__name__} {size:,} {target} -O{level}: {long * 1e3:.0f} ms, {long / short:.1f}x;"
        f" {large / 1024:.0f} MiB, {large / small:.1f}x"
    )
