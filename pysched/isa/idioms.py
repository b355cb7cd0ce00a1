"""What `pysched.fit` must be told to write whole programs in an instruction set."""

from collections.abc import Mapping
from typing import NamedTuple


class ProbeIdioms(NamedTuple):
    """Lines of assembly, in which `{0}` and so on are the operands, the destination first."""

    preamble: str  # after it, instructions are assembled as written, at their full size
    start: int  # the address of a program, unless the user gives one
    ending: str  # Linux's exit, with status 0
    constant: str
    address: str  # of a label
    add: str
    decrement: str
    load: str  # a word as wide as an address may be: register, offset, base
    store: str
    if_zero: str
    if_nonzero: str
    jump: str
    call: str
    jump_through: str


class LlvmFamily(NamedTuple):
    """`triples` gives each one's instruction set, and `witnesses` each feature's instruction."""

    triples: Mapping[str, str]
    preamble: str  # keeps LLVM from shortening instructions
    witnesses: Mapping[str, str]
