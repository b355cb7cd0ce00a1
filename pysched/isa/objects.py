"""How an instruction set appears in ELF files."""

from collections.abc import Iterable, Mapping, Sequence

from pysched.base.substrings import mentions
from pysched.errors import PyschedError
from pysched.hints import Any, ClassVar, NamedTuple, Protocol
from pysched.isa.encodings import attribute_bytes, float_bits
from pysched.isa.operand_kinds import Immediate, Operand

__all__ = [
    "FlatImage", "ObjectFormat", "ObjectWriter", "Relocation", "attribute_bytes", "float_bits",
    "mentions",
]  # fmt: skip


class Relocation(NamedTuple):
    """One type of relocation.

    `use` says what asks for it: a modifier, or "" for a bare symbol, in an operand with the bits of
    `operand`; a data directive; or one of `data`, `distance`, `add`, `sub` and `set` for `width`
    bytes (0 is the low six bits), `set_leb` and `sub_leb` for an unsigned LEB128 number (width 0),
    `relax` and `align`. With None, only `.reloc` does.
    """

    name: str
    number: int
    use: str | None = None
    operand: Operand | None = None
    width: int = 4
    part: str = ""  # "high" or "low": it takes that part of an address. "both" covers two words
    base: str = ""  # it is measured from the "pc", "gp", "got", "thread", or its "anchor"'s pc
    mode: str = ""  # without this mode, its directive stores plain data
    relaxable: bool = False  # the linker may shorten the code
    stored: bool = False  # its value also goes into the word, though relocations have addends
    keeps_symbol: bool = False  # it never names the section in place of a local symbol
    paired: bool = False  # it must be followed by the low part of the same address
    second: Immediate | None = None  # takes the low part, in the next word


class ObjectWriter(Protocol):
    """The sections of the file that is being assembled. `unit` has its symbols and bytes."""

    unit: Any  # the file so far: see `Assembly` in assembler/state.pyi

    def named(
        self, name: str, type: int = 0, flags: int = 0, alignment: int = 1, entry_size: int = 0
    ) -> Any: ...
    def add(self, section: Any, data: bytes) -> None: ...


class FlatImage(NamedTuple):
    """A linked program, for a header to go before it."""

    data: bytes
    base: int
    end: int  # of the zeros that follow `data`
    symbols: Mapping[str, int]
    global_pointer: int | None


class ObjectFormat:
    """The ELF facts of an instruction set. One is made for each file that is assembled.

    A subclass sets the attributes, and overrides the methods for its own flags and directives.
    """

    machine = 0
    has_addends = True  # RELA, not REL
    relocations: Sequence[Relocation] = ()
    low_bits = 0  # in the low part of an address, which is signed
    branch_bias = 0  # from a branch to the address that it counts from
    linker_relaxes = False  # so every symbol is kept, and distances in code are left to it
    far_jump: tuple[int, str] | None = None  # the word and relocation that extend a branch
    nops: ClassVar[Mapping[int, int]] = {4: 0}  # by size
    data_marker = ""  # names of the symbols that tell data from code in a section
    code_marker = ""
    aligned_data: ClassVar[Sequence[str]] = ()  # they align themselves, and labels before them
    largest_rounding = 1  # a section's size is a multiple of its alignment, up to this
    directive_alignments: ClassVar[Mapping[str, int]] = {}  # of the section that each enters
    section_kinds: ClassVar[Mapping[str, tuple[int, int]]] = {}  # type and flags, by family
    debug_section_type = 1
    small_bss = ""  # the section for small local common symbols
    global_pointer = ""  # the symbol for it, which an image defines
    global_bias = 0  # from the start of small data
    names_first_file = False  # the first numbered `.file` also gives a symbol
    image_formats: Sequence[str] = ()  # beyond "bin": those of `pysched.targets.IMAGE_FORMATS`
    directives: Sequence[str] = ()  # those that `read` wants, beyond the unknown ones
    frame_registers: ClassVar[Mapping[str, int]] = {}  # DWARF numbers
    stack_register = return_register = 0
    frame_version = 1
    frame_encoding = 0x1B  # of a function's address in .eh_frame: four bytes, from there
    assemblers: Sequence[str] = ()  # patterns for the names of GNU as, the likeliest first

    def __init__(self, target: Any) -> None:
        self.target = target
        self.bits: int = target.bits
        self.is_big_endian = False
        self.modes: list[str] = []  # changes at the top of the file, as in "+compress"
        self.preamble: dict[str, str] = {}  # by topic, directives that tell the scheduler the same
        self.small_data = 0  # objects up to this size are near the global pointer
        self.dwarf_version = 3
        self.lists_source_lines = False  # of the assembly itself, if it has no `.loc`
        self.stack_flags: int | None = None  # of .note.GNU-stack, if a flag asks for it
        self.effort = 2  # see `Manner` in gas_reorder.pxd
        self.keeps_locals = False  # such as `.L5`, in the symbol table
        self.strips_absolute = False  # local symbols that are plain numbers
        self.pads_sections = True
        self.compresses_debug = False
        self.prefix_maps: list[tuple[bytes, bytes]] = []  # for the folders in debug data
        self.elf_flags = 0

    def mode(self, name: str) -> int:
        """Return the bit of a mode."""
        bit: int = self.target.catalog.modes[name]
        return 1 << bit

    def take_flag(self, flag: str) -> bool:
        """Obey a flag of GNU as and return True, or return False if it is unknown."""
        return False

    def implied_flags(self, source: bytes) -> list[str]:
        """Return the flags that a compiler would have passed with `source`. Given ones win."""
        return []

    def extension_directive(self, notes: Iterable[bytes]) -> str:
        """Return a directive that switches on the extensions of a binary, if it needs one.

        `notes` are its attribute sections, and the names of its mapping symbols.
        """
        return ""

    def unsaid_flags(self, flags: Sequence[str]) -> list[str]:
        """Return what GNU as needs beside `flags`, if its own defaults are another processor's."""
        return []

    def mend(self, source: bytes) -> bytes:
        """Replace, line for line, what a compiler emits although the processor lacks it."""
        return source

    def refuse_flag(self, flag: str, reason: str) -> PyschedError:
        return PyschedError(f"cannot honour {flag}: {reason}")

    def expand(self, mnemonic: str, operands: str, serial: int, modes: int) -> str:
        """Return the text that a statement stands for, if no row or macro can say it.

        `serial` is its number in the file. Raises ValueError to refuse it.
        """
        return ""

    def jump_for(self, branch: int, modes: int) -> tuple[int, Relocation] | None:
        """Return the word that can replace the word `branch` where that cannot reach, if any."""
        return None

    def start(self, sections: ObjectWriter) -> None:
        """Prepare, once `.text`, `.data` and `.bss` exist."""

    def read(self, sections: ObjectWriter, directive: str, operands: str) -> None:
        """Obey a directive. Raises ValueError to refuse it."""
        raise ValueError(f"unknown directive `{directive}`")

    def finish(self, sections: ObjectWriter) -> None:
        """Add the format's own sections, and set `elf_flags`."""
