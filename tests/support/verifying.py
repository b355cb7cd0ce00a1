"""Small assembly files for the verifier, written on one line with `|` between statements."""

import pysched


def source(statements):
    return "".join(f"\t{line.strip()}\n" for line in statements.split("|"))


def function(body, name="f", exported=True):
    head = f".globl {name}\n" * exported + f".type {name}, @function\n{name}:\n"
    return head + source(body)


def riscv(before, after, tail="", **options):
    """Compare two bodies of a function, each followed by `tail`."""
    sources = (function(body) + tail for body in (before, after))
    return pysched.verify(*sources, target="rocket-rv32", **options)


def mips(before, after, tail="", mode="noreorder", **options):
    sources = (f".set {mode}\n{function(body)}{tail}" for body in (before, after))
    return pysched.verify(*sources, target="r3000a", **options)
