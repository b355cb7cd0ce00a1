"""MIPS I in ELF files, under the o32 ABI."""

from __future__ import annotations

import struct
from collections.abc import Sequence

from pysched import Target
from pysched.isa.objects import ObjectFormat, ObjectWriter, Relocation, attribute_bytes, mentions
from pysched.targets.mips.operands import FAR, FPR, GPR, IMM, NEAR
from pysched.targets.mips.options import SPARED

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from typing import ClassVar

    from pysched.targets.mips.literals import Pool

_SMALL = 0x10000000  # the section flag for data near $gp
_PROCESSORS = ("mips1", "r2000", "r3000", "r2k", "r3k", "2000", "3000", "from-abi")
_FLOATS = {"soft": "soft", "hard": "soft", "single": "single", "double": "single"}
_TAGS = {"Tag_GNU_MIPS_ABI_FP": 4, "Tag_GNU_MIPS_ABI_MSA": 8}
_HARMLESS_FLAGS = """-32 -mabi=32 -mabi=o32 -mips1 -mfp32 -mgp32 -mno-mips16 -no-mips16 -mnan=legacy
    -mno-micromips -mno-odd-spreg -mno-mdebug -no-mdebug -msym32 -mno-sym32 --break --no-trap
    -mno-relax-branch --no-relax-branch -mno-branch-likely -mno-mt -mno-dsp -mno-dspr2 -mno-dspr3
    -mno-mcu -mno-msa -mno-xpa -mno-virt -mno-crc -mno-ginv -mno-eva -mno-smartmips -mno-mips16e2
    -no-mips3d -no-mdmx -mno-insn32 -minsn32 -mno-loongson-mmi -mno-loongson-cam -mno-loongson-ext
    -mno-loongson-ext2 -no-m3900 -no-m4010 -no-m4100 -no-m4650 -mno-ignore-branch-isa
    -no-trap -construct-floats --construct-floats"""
_HARMLESS_OPTIONS = """mips0 mips1 nomips16 nomicromips nooddspreg oddspreg fp=32 gp=32 fp=default
    gp=default arch=default softfloat hardfloat singlefloat doublefloat bopt nobopt sym32 nosym32
    autoextend noautoextend insn32 noinsn32 nodsp nodspr2 nodspr3 nomt nomsa nomips3d nomdmx nomcu
    noeva novirt noxpa nocrc noginv nosmartmips"""
# These mean nothing under o32, or give no code where the reader found none.
_SILENT = (".insn", ".cpload", ".cprestore", ".cpadd", ".cpsetup", ".cpreturn", ".cplocal")
_JUMP = Relocation("R_MIPS_26", 4, "", FAR)
_JUMPS = {0x10000000: 0x08000000, 0x04010000: 0x08000000, 0x04110000: 0x0C000000}  # b, bal


def _half(name: str, number: int, use: str, part: str = "", base: str = "") -> Relocation:
    paired = use in ("%hi", "%got")
    return Relocation(f"R_MIPS_{name}", number, use, IMM, part=part, base=base, paired=paired)


class O32(ObjectFormat):
    machine = 8
    has_addends = False
    relocations = (
        Relocation("R_MIPS_NONE", 0),
        Relocation("R_MIPS_16", 1, "data", width=2),
        Relocation("R_MIPS_32", 2, "data"),
        _JUMP,
        _half("HI16", 5, "%hi", "high"),
        _half("LO16", 6, "%lo", "low"),
        _half("GPREL16", 7, "%gp_rel", base="gp"),
        _half("GPREL16", 7, "%gprel", base="gp"),
        _half("LITERAL", 8, "%literal", base="gp"),
        _half("GOT16", 9, "%got", base="got"),
        Relocation("R_MIPS_PC16", 10, "", NEAR, base="pc", keeps_symbol=True),
        _half("CALL16", 11, "%call16", base="got"),
        Relocation("R_MIPS_GPREL32", 12, ".gpword", base="gp", mode="pic"),
        Relocation("R_MIPS_64", 18, "data", width=8),
        *(
            _half(name, number, f"%{name.lower().removesuffix('16')}", base="got")
            for name, number in {
                "GOT_DISP": 19, "GOT_PAGE": 20, "GOT_OFST": 21, "GOT_HI16": 22, "GOT_LO16": 23,
                "CALL_HI16": 30, "CALL_LO16": 31,
            }.items()
        ),
        Relocation("R_MIPS_JALR", 37, keeps_symbol=True),
        Relocation("R_MIPS_TLS_DTPREL32", 39, ".dtprelword", base="thread"),
        _half("TLS_GD", 42, "%tlsgd", base="thread"),
        _half("TLS_LDM", 43, "%tlsldm", base="thread"),
        _half("TLS_DTPREL_HI16", 44, "%dtprel_hi", base="thread"),
        _half("TLS_DTPREL_LO16", 45, "%dtprel_lo", base="thread"),
        _half("TLS_GOTTPREL", 46, "%gottprel", base="thread"),
        Relocation("R_MIPS_TLS_TPREL32", 47, ".tprelword", base="thread"),
        _half("TLS_TPREL_HI16", 49, "%tprel_hi", base="thread"),
        _half("TLS_TPREL_LO16", 50, "%tprel_lo", base="thread"),
        Relocation("R_MIPS_PC32", 248, "distance", base="pc"),
        Relocation("R_MIPS_PC32", 248, ".ehword", base="pc"),
    )  # fmt: skip
    low_bits = 16
    branch_bias = 4
    aligned_data = """.align .half .hword .short .word .int .long .dword .quad .gpword .float
        .single .double""".split()
    largest_rounding = 16
    directive_alignments: ClassVar = {".rdata": 16, ".sdata": 16, ".sbss": 16}
    section_kinds: ClassVar = {
        "sdata": (1, 3 | _SMALL), "sbss": (8, 3 | _SMALL), "lit4": (1, 3 | _SMALL),
        "lit8": (1, 3 | _SMALL),
    }  # fmt: skip
    debug_section_type = 0x7000001E
    small_bss = ".sbss"
    global_pointer, global_bias = "_gp", 0x7FF0
    names_first_file = True
    image_formats: tuple[str, ...] = ("psexe",)
    directives = (".option", ".abicalls", ".cpload", ".module")
    frame_encoding = 0x0B
    frame_registers: ClassVar = {name: 32 + n for name, n in FPR.numbers.items()} | GPR.numbers
    stack_register, return_register = 29, 31
    assemblers = ("mipsel-*-elf-as", "mipsel-*-as")

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.pool: Pool | None = None
        self.floats = {"soft": False, "single": False}
        self.small_data = 8
        self.follows_abi = self.is_nan_2008 = False
        self.has_descriptors = True
        self.attributes: dict[int, int | str] = {}
        self.function: int | None = None
        self.descriptor = [0] * 7  # register masks and offsets, and then the frame

    def take_flag(self, flag: str) -> bool:
        name, _, value = flag.partition("=")
        if flag in ("-EB", "-EL"):
            self.is_big_endian = flag == "-EB"
            self.image_formats = () if self.is_big_endian else type(self).image_formats
            self.modes.append("+big" if self.is_big_endian else "-big")
            self.preamble["order"] = ".set big-endian" * self.is_big_endian
        elif flag.startswith("-G") and flag[2:].isdecimal():
            self.small_data = min(int(flag[2:]), 1 << 30)
        elif flag.startswith("-O"):
            self.effort = {"0": 0, "": 1, "1": 1}.get(flag[2:], 2)
        elif flag in ("-KPIC", "-call_shared", "-call_nonpic", "-non_shared"):
            self.follows_abi, is_pic = flag != "-non_shared", "non" not in flag
            self.modes.append("+pic" if is_pic else "-pic")
            self.preamble["pic"] = ".option pic2" * is_pic
        elif flag in ("-mshared", "-mno-shared"):
            self.modes.append("+shared" if flag == "-mshared" else "-shared")
        elif flag in ("-msoft-float", "-mhard-float", "-msingle-float", "-mdouble-float"):
            self._take_floats(flag[2:].removesuffix("-float"))
        elif flag in ("-mpdr", "-mno-pdr"):
            self.has_descriptors = flag == "-mpdr"
        elif (name == "-march" and value not in _PROCESSORS) or (
            flag.startswith("-mips") and flag != "-mips1"
        ):
            raise self.refuse_flag(flag, "the target is a MIPS I; compile with -march=r3000")
        else:
            is_fix = flag.startswith(("-mno-fix-", "--no-fix-"))
            return name in ("-march", "-mtune") or is_fix or flag in _HARMLESS_FLAGS.split()
        return True

    def implied_flags(self, source: bytes) -> list[str]:
        # Code that was compiled with -G0 may run without a $gp.
        signs = b"%gp_rel", b".sdata", b".sbss", b".extern"
        is_compiled = mentions(source, b"\t.ident\t")
        return ["-G0"] if is_compiled and not any(mentions(source, sign) for sign in signs) else []

    def unsaid_flags(self, flags: Sequence[str]) -> list[str]:
        is_said = any(flag.startswith(("-march", "-mips")) for flag in flags)
        return [] if is_said else ["-march=r3000"]

    def mend(self, source: bytes) -> bytes:
        if not mentions(source, b"\tteq\t"):
            return source
        from pysched.targets.mips.division_checks import as_branches

        return as_branches(source)

    def expand(self, mnemonic: str, operands: str, serial: int, modes: int) -> str:
        if mnemonic not in ("li.s", "li.d"):
            return ""
        from pysched.targets.mips.literals import Pool

        self.pool = self.pool or Pool(self.is_big_endian)
        width, is_pic = 4 if mnemonic == "li.s" else 8, modes & self.mode("pic") > 0
        return self.pool.expand(width, operands, serial, self.small_data, is_pic)

    def jump_for(self, branch: int, modes: int) -> tuple[int, Relocation] | None:
        return (
            (_JUMPS[branch], _JUMP) if branch in _JUMPS and not modes & self.mode("pic") else None
        )

    def start(self, sections: ObjectWriter) -> None:
        for name in (".text", ".data", ".bss"):
            sections.named(name, alignment=16)
        self.registers = sections.named(".reginfo", 0x70000006, 2, 4, 24)
        self.abi_flags = sections.named(".MIPS.abiflags", 0x7000002A, 2, 8, 24)
        self.descriptors = sections.named(".pdr", alignment=4) if self.has_descriptors else None
        self.order = ">" if self.is_big_endian else "<"
        self.small_data *= "+pic" not in self.modes

    def read(self, sections: ObjectWriter, directive: str, operands: str) -> None:
        unit, words = sections.unit, operands.split(",")
        if directive in (".mask", ".fmask") and len(words) == 2:
            start = 0 if directive == ".mask" else 2
            self.descriptor[start : start + 2] = map(unit.number, words)
        elif directive == ".frame":
            registers = [GPR.numbers.get(word.strip(), 0) for word in words[::2]]
            self.descriptor[4:] = unit.number(words[1]), *registers
        elif directive in (".ent", ".aent"):
            symbol = unit.symbol(operands.replace(",", " ").split()[0])
            unit.set_type(symbol, 2)
            if directive == ".ent":
                self.function, self.descriptor = symbol, [0] * 7
        elif directive == ".end":
            self._end_function(sections, operands)
        elif directive in (".set", ".module"):
            self._take_option(directive, "".join(operands.split()))
        elif directive == ".gnu_attribute" and len(words) == 2:
            if not 0 <= unit.number(words[1]) < 256:
                raise ValueError(f"the value {words[1].strip()} is out of range")
            self.attributes[_TAGS.get(words[0].strip()) or unit.number(words[0])] = unit.number(
                words[1]
            )
        elif directive == ".nan" and operands in ("legacy", "2008"):
            self.is_nan_2008 = operands == "2008"
        elif directive == ".abicalls" or (directive, operands) == (".option", "pic2"):
            self.follows_abi, self.small_data = True, 0
        elif directive == ".cpload" and unit.final_modes & self.mode("pic"):
            is_shared = unit.final_modes & self.mode("shared")
            unit.set_type(unit.symbol("_gp_disp" if is_shared else "__gnu_local_gp"), 1)
        elif directive not in _SILENT and (directive, operands) != (".option", "pic0"):
            super().read(sections, directive, operands)

    def _end_function(self, sections: ObjectWriter, name: str) -> None:
        unit = sections.unit
        if self.function is None or not name:
            return
        symbol, previous, self.function = unit.symbol(name), unit.stream, None
        unit.end_symbol(symbol)
        if self.descriptors:
            words = [each & 0xFFFFFFFF for each in self.descriptor]
            sections.add(self.descriptors, struct.pack(self.order + "4x7I", *words))
            unit.refer(32, 4, symbol)
            unit.stream = previous

    def _take_option(self, directive: str, option: str) -> None:
        if (
            option not in _HARMLESS_OPTIONS.split()
            and option.removeprefix("arch=") not in _PROCESSORS
        ):
            raise ValueError(f"`{directive} {option}` is not supported: the target is a MIPS I")
        if directive == ".module" and option.endswith("float"):
            self._take_floats(option.removesuffix("float"))

    def _take_floats(self, word: str) -> None:
        self.floats[_FLOATS[word]] = word == _FLOATS[word]

    def finish(self, sections: ObjectWriter) -> None:
        unit = sections.unit
        if self.pool:
            self.pool.write(sections)
        sections.add(self.registers, struct.pack(self.order + "I4xI12x", *self._masks(sections)))
        has_floats = not self.floats["soft"]
        float_abi = self.attributes.setdefault(4, 1 + self.floats["single"] if has_floats else 3)
        sections.add(self.abi_flags, struct.pack("2xBxB?xB16x", 1, 1, has_floats, float_abi))
        if data := attribute_bytes("gnu", self.attributes, self.is_big_endian):
            sections.add(sections.named(".gnu.attributes", 0x6FFFFFF5), data)
        is_pic = unit.final_modes & self.mode("pic") > 0
        self.elf_flags = 0x1000 | 0x400 * self.is_nan_2008 | 6 * is_pic | 4 * self.follows_abi
        self.elf_flags |= 0x200 * (float_abi == 4)  # the old 64-bit registers
        self.elf_flags |= unit.modes_missed & self.mode("reorder") > 0

    def _masks(self, sections: ObjectWriter) -> tuple[int, int]:
        """Return the integer and floating-point registers that the code names."""
        integers = 2 * (sections.unit.modes_seen & self.mode(SPARED) > 0)
        floats, unit_of = 0, self.target.catalog.units
        for mnemonic, units in sections.unit.registers_by_mnemonic().items():
            integers |= units >> unit_of["$0"]
            named = units >> unit_of["$f0"] & 0xFFFFFFFF
            if "." in mnemonic:  # a single result only spoils its pair
                named = (named & 0x55555555) * (3 if ".d" in mnemonic else 1)
            floats |= named & ~self.pool.built if self.pool and mnemonic == "mtc1" else named
        # GNU as counts no register that a move, load or store spells as a plain number.
        program = sections.unit.program
        text = program.source.lower() if floats else b""
        names_any = len(program.files) > 1 or text.count(b"$f") > text.count(b"$fp")
        return integers & 0xFFFFFFFF, floats if names_any else 0
