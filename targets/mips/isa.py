"""The MIPS I instruction set, with the o32 calling convention."""

from pysched.isa import Abi, InstructionSet, Syntax
from pysched.targets.mips import coprocessors, integer
from pysched.targets.mips.macros import MACRO_OPERANDS, macros
from pysched.targets.mips.operands import GPR, HILO, MODIFIERS
from pysched.targets.mips.options import interpret

SYNTAX = Syntax(
    local_prefixes=("$", ".L"),
    data={".half": 2, ".dword": 8}
    | dict.fromkeys((".word", ".gpword", ".dtprelword", ".tprelword", ".ehword"), 4),
    notes=(".end", ".mask", ".fmask", ".module", ".nan", ".gnu_attribute", ".insn"),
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
        ".set nomove": "+unmoved",
        ".set volatile": "+unmoved",
        ".set move": "-unmoved",
        ".set novolatile": "-unmoved",
        ".set nomips16": "",
        ".set nomicromips": "",
        ".set mips1": "-interlocked",
        ".set mips2": "+interlocked",  # from MIPS II on, GNU as leaves load delays to the processor
        ".set big-endian": "+big",  # not GNU's: how -EB reaches the scheduler
        ".abicalls": "+pic",
        ".option pic0": "-pic",
        ".option pic2": "+pic",
    },
    interpret=interpret,
    interpreted=(".module",),
    modes="+reorder +macros +temporary +shared -cprestore -big",
    temporary="$at",
    variables={"gp_offset": 0, "frame_register": 29},
    small_sections=(".sdata", ".sbss", ".gnu.linkonce.s", ".gnu.linkonce.sb"),
    large_symbols=(
        "_gp",
        "_gp_disp",
        "_ftext",
        "_fdata",
        "_fbss",
        "eprol",
        "etext",
        "edata",
        "end",
    ),
    settling=(".end", ".stabs", ".stabn", ".stabd"),
    frame_note=".frame",
    mask_note=".mask",
)

ABI = Abi(
    stack_pointer="$sp",
    frame_pointer="$fp",
    return_address="$ra",
    # $t1 numbers a PlayStation BIOS call, $t7 is the static chain, and $t9 a PIC callee's address.
    arguments=f"$a0-$a3 $t1 $t7 $t9 {coprocessors.ABI.arguments}",
    # Complex and vector values take four registers.
    results=f"$v0 $v1 $a0 $a1 {coprocessors.ABI.results}",
    preserved=f"$s0-$s7 $fp {coprocessors.ABI.preserved}",
    reserved=f"$k0 $k1 $gp {coprocessors.ABI.reserved}",
    pinned_symbols=("_gp_disp",),
    irregular_calls=("_mcount",),
    global_pointer="$gp",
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
    emulation="pysched.targets.mips.emulation:MIPS1",
    object_format="pysched.targets.mips.objects:O32",
)
