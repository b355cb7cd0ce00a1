"""The vocabulary for instruction sets."""

from pysched.isa.instruction_set import Abi, InstructionSet, Syntax
from pysched.isa.operand_kinds import Immediate, Keyword, Modifier, Operand, Register, RegisterFile
from pysched.isa.rows import Format, Macro, Op, SchedRead, SchedWrite, Short

__all__ = [
    "Abi", "Format", "Immediate", "InstructionSet", "Keyword", "Macro", "Modifier", "Op", "Operand",
    "Register", "RegisterFile", "SchedRead", "SchedWrite", "Short", "Syntax",
]  # fmt: skip
