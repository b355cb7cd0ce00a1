"""The MIPS I instruction set, with the o32 calling convention."""

from pysched.isa import Abi, InstructionSet, Syntax
from pysched.targets.mips import coprocessors, integer
from pysched.targets.mips.macros import MACRO_OPERANDS, macros
from pysched.targets.mips.operands import GPR, HILO, MODIFIERS

SYNTAX = Syntax(
    local_prefixes=("$", ".L"),
    data={".half": 2, ".word": 4, ".dword": 8, ".gpword": 4, ".dtprelword": 4, ".tprelword": 4},
    notes=(".end", ".frame", ".mask", ".fmask", ".module", ".nan", ".gnu_attribute", ".insn"),
    function_starts=(".ent", ".aent"),
    sections={".rdata": ".rodata", ".sdata": ".sdata", ".sbss": ".sbss"},
    switches={
        ".set push": "push",
        ".set pop": "pop",
        ".set reorder": "+reorder",
        ".set noreorder": "-reorder",
        ".set macro": "+macros",
        ".set nomacro": "-macros",
        ".set at": "+temporary",
        ".set noat": "-temporary",
        ".set nomips16": "",
        ".set nomicromips": "",
        ".abicalls": "+pic",
        ".option pic0": "-pic",
        ".option pic2": "+pic",
    },
    modes="+reorder +macros +temporary -cprestore",
    temporary="$at",
)

ABI = Abi(
    stack_pointer="$sp",
    frame_pointer="$fp",
    return_address="$ra",
    # $t7 is the static chain; PIC callees find themselves in $t9.
    arguments=f"$a0-$a3 $t7 $t9 {coprocessors.ABI.arguments}",
    # Complex and vector values take four registers.
    results=f"$v0 $v1 $a0 $a1 {coprocessors.ABI.results}",
    preserved=f"$s0-$s7 $fp {coprocessors.ABI.preserved}",
    reserved=f"$k0 $k1 $gp {coprocessors.ABI.reserved}",
    pinned_symbols=("_gp_disp",),
    irregular_calls=("_mcount",),
)

MIPS1 = InstructionSet(
    "MIPS I",
    bits=32,
    registers=(GPR, HILO, *coprocessors.REGISTERS),
    rows=(*integer.ROWS, *coprocessors.ROWS, *macros()),
    operands=(*MACRO_OPERANDS, *coprocessors.MACRO_OPERANDS),
    modifiers=MODIFIERS,
    syntax=SYNTAX,
    abi=ABI,
    lowering="pysched.targets.mips.lowering:MIPS1",
)
