"""The RV32 and RV64 instruction sets, and the features that switch their extensions."""

from pysched.isa import Abi, InstructionSet, Macro, Op, Short, Syntax
from pysched.model import Feature, Processor
from pysched.targets.riscv import architecture, integer
from pysched.targets.riscv.bit_manipulation import bit_rows
from pysched.targets.riscv.compressed import compressed_rows
from pysched.targets.riscv.floating import float_rows
from pysched.targets.riscv.macros import macro_operands, macros
from pysched.targets.riscv.operands import MODIFIERS, F, X
from pysched.targets.riscv.push_pop import push_pop_rows
from pysched.targets.riscv.raw import raw_rows

SYNTAX = Syntax(
    data={
        ".half": 2, ".word": 4, ".dword": 8, ".dtprelword": 4, ".dtpreldword": 8,
    },
    notes=(".attribute", ".variant_cc"),
    switches={
        ".option push": "push",
        ".option pop": "pop",
        ".option rvc": f"+compress {architecture.WITH_C}",
        ".option norvc": "-compress -zca",
        ".option pic": "+pic",
        ".option nopic": "-pic",
        ".option relax": "+relax",
        ".option norelax": "-relax",
    },
    interpreted=(".attribute",),
    # Short forms test some extensions as modes, and F and D decide what a data word means.
    modes="+macros +relax -embedded -f -d -zcf -zcd -zcb",
    extensions=architecture.KNOWN,
    assumed=f"+i +m +a +d +zifencei {architecture.WITH_C}",
)  # fmt: skip

# The floating-point ABI leaves no trace in assembly, so these hold for all of them: every
# floating-point register that some ABI passes or preserves is taken to be passed or preserved.
ABI = Abi(
    stack_pointer="sp",
    frame_pointer="s0",
    return_address="ra",
    arguments="a0-a7 fa0-fa7 t2",
    results="a0 a1 fa0 fa1",
    preserved="s0-s11 fs0-fs11",
    reserved="gp tp",
    irregular_calls=("__riscv_save", "__riscv_restore", "OUTLINED_FUNCTION", "_mcount"),
    frame_calls=("__riscv_save_", "__riscv_restore_"),
    absent={"embedded": "x16-x31"},
)


def _instruction_set(xlen: int) -> InstructionSet:
    rows: tuple[Op | Short | Macro, ...] = (
        *integer.base_rows(xlen),
        *(integer.wide_rows() if xlen == 64 else ()),
        *integer.multiply_rows(xlen),
        *integer.atomic_rows(xlen),
        *integer.system_rows(),
        *float_rows(xlen),
        *bit_rows(xlen),
        *push_pop_rows(xlen),
        *compressed_rows(xlen),
        *macros(xlen),
        *raw_rows(),
    )
    interpret = architecture.switches_of_rv64 if xlen == 64 else architecture.switches_of_rv32
    return InstructionSet(
        f"RV{xlen}",
        bits=xlen,
        registers=(X, F),
        rows=rows,
        operands=macro_operands(xlen),
        modifiers=MODIFIERS,
        syntax=SYNTAX._replace(interpret=interpret),
        abi=ABI,
        lowering=f"pysched.targets.riscv.lowering:RV{xlen}",
        emulation=f"pysched.targets.riscv.emulation:RV{xlen}",
        object_format="pysched.targets.riscv.objects:RiscVElf",
    )


def __getattr__(name: str) -> InstructionSet:
    """RV32 and RV64 are built when they are first asked for, since a run needs only one."""
    if name not in ("RV32", "RV64"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    built: InstructionSet = globals().setdefault(name, _instruction_set(int(name[2:])))
    return built


LATER_EXTENSIONS = {
    "zba": "Address generation.",
    "zbb": "Basic bit manipulation.",
    "zbc": "Carry-less multiplication.",
    "zbs": "Single bits.",
    "zbkb": "Bit manipulation for cryptography.",
    "zicond": "Conditional zeroing.",
    "zcb": "More two-byte encodings.",
    "zcmp": "Pushes, pops and double moves, in place of the two-byte forms of D.",
    "zfinx": "Single precision in the integer registers, in place of F and D.",
    "zihintpause": "The pause hint.",
    "zihintntl": "Hints of non-temporal locality.",
    "zicbop": "Prefetch hints.",
}


class RiscV(Processor, abstract=True):
    """The base of RISC-V processors. They have M, A, F, D and C, unless those are switched off.

    A file names the later extensions for itself. Their features speak for one that names none.
    """

    @Feature("m", default=True)
    class MultiplyExtension:
        """Integer multiplication and division."""

    @Feature("a", default=True)
    class Atomics:
        """Atomic memory operations."""

    @Feature("f", default=True)
    class Single:
        """Single-precision floating point."""

    @Feature("d", implies=["f"], default=True)
    class Double:
        """Double-precision floating point."""

    @Feature("c", default=True)
    class Compressed:
        """Two-byte encodings."""

    for flag, summary in LATER_EXTENSIONS.items():
        Later = Feature(flag)(type(flag.capitalize(), (), {"__doc__": summary}))
