"""Inputs past each stated limit, with a part of the refusal, and a way to run them under a cap."""

import resource
import subprocess
import sys

MEMORY_CAP = 1 << 30
_TWICE = ".macro m n\n.if \\n\nm \\n-1\nm \\n-1\n.endif\n.endm\nm 60\n"
_INCLUDE_TWICE = (
    ".ifndef n\nn = 0\n.endif\n.if n < 60\nn = n + 1\n"
    '.include "in.s"\n.include "in.s"\nn = n - 1\n.endif\n'
)

IN_READING = {
    "repetition": (".rept 1000000000\nnop\n.endr\n", "repetitions"),
    "nested repetition": (".rept 9999\n.rept 9999\nli $2, 0x12345\n.endr\n.endr\n", "statements"),
    "empty repetition": (".rept 999999\n.rept 999999\n.endr\n.endr\n", "128 MiB"),
    "nested lists": (".irpc a,0123456789\n" * 9 + "nop\n" + ".endr\n" * 9, "expanded over"),
    "macro calls itself": (".macro m\nm\n.endm\nm\n", "over 100 deep"),
    "macro calls itself twice": (_TWICE, "expanded over"),
    "doubling argument": (".macro m a\nm \\a+\\a\n.endm\nm x\n", "64 KiB"),
    "multiplied argument": (".macro m a\nm " + "\\a" * 60000 + "\n.endm\nm x\n", "128 MiB"),
    "file includes itself": ('.include "in.s"\n', "over 100 deep"),
    "file includes itself twice": (_INCLUDE_TWICE, "included over"),
    "parentheses": (".word " + "(" * 100_000 + "1" + ")" * 100_000, "over 200 deep"),
    "signs": (".word " + "-" * 100_000 + "1", "over 200 deep"),
    "operations": (".word a" + "*a" * 100_000, "over 1000 operations"),
    "conditions": (".if 1\n" * 5000, "over 1000 deep"),
}
IN_WRITING = {
    "space": (".space 1 << 40\n", "256 MiB"),
    "fill": (".fill 1 << 40, 8, 1\n", "more than a section can hold"),
    "origin": (".org 1 << 40\n", "256 MiB"),
    "alignment": ("nop\n.p2align 30\nnop\n", "256 MiB"),
    "repeated space": (".rept 100000\n.space 1000000\n.endr\n", "256 MiB"),
    "many sections": (".irpc n,0123456789\n.section .a\\n\n.space 200 << 20\n.endr\n", "256 MiB"),
    "repeated file": (
        "#" + "." * 4_000_000 + '\n.irpc n,0123456789\n.section .a\\n\n.rept 50\n.incbin "in.s"\n'
        ".endr\n.endr\n",
        "256 MiB",
    ),
}


def run_capped(command, text, folder, seconds):
    """Run a command on `text`, and have it killed after this many seconds of CPU."""

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))

    (folder / "in.s").write_text(text)
    line = [sys.executable, "-m", "pysched", command, "--target", "r3000a", "in.s", "-o", "out"]
    return subprocess.run(line, cwd=folder, preexec_fn=cap, capture_output=True, text=True)
