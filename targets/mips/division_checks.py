"""LLVM checks a divisor with `teq`, which MIPS I lacks. This turns that into GCC's check."""

import re

_IDENT = re.compile(rb'\t\.ident\t"(?:.*clang|rustc) version')
_TRAP = re.compile(rb"\tteq\t(\$\w+), \$zero, 7\b")
_INSTRUCTION = re.compile(rb"\t([a-z]\S*)")


def as_branches(source: bytes) -> bytes:
    """Inline assembly stays as it is, and so does a delay slot, which cannot hold a branch."""
    if not _IDENT.search(source):
        return source
    lines = source.split(b"\n")
    is_inline = is_slot = False
    for number, line in enumerate(lines):
        if line.strip() in (b"#APP", b"#NO_APP"):
            is_inline = line.strip() == b"#APP"
        if (trap := _TRAP.match(line)) and not (is_inline or is_slot):
            label = b"$divisor_checked%d" % number
            check = b"\tbnez\t%b, %b; nop; break 7; %b:" % (trap[1], label, label)
            lines[number] = check + line[trap.end() :]
        elif found := _INSTRUCTION.match(line):
            is_slot = found[1].startswith((b"b", b"j")) and found[1] != b"break"
    return b"\n".join(lines)
