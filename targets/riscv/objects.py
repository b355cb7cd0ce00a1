"""RISC-V in ELF files."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pysched import Target
from pysched.isa import Immediate
from pysched.isa.objects import ObjectFormat, ObjectWriter, Relocation, attribute_bytes
from pysched.targets.riscv import architecture
from pysched.targets.riscv import operands as o
from pysched.targets.riscv.csrs import CSRS

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from typing import ClassVar

_TAGS = {
    "stack_align": 4, "arch": 5, "unaligned_access": 6, "priv_spec": 8, "priv_spec_minor": 10,
    "priv_spec_revision": 12,
}  # fmt: skip
_FLOAT_ABIS = {"": 0, "f": 2, "d": 4, "q": 6, "e": 8}
_TOTAL_STORE_ORDER = 0x10
_PRIVILEGED = ("csr", "mret", "sret", "dret", "wfi", "sfence")
_HARMLESS_FLAGS = ("-mlittle-endian", "-mno-csr-check", "-march-attr")


def _jump(name: str, number: int, operand: Immediate, width: int = 4) -> Relocation:
    return Relocation(f"R_RISCV_{name}", number, "", operand, width, base="pc", stored=True)


def _high(name: str, number: int, use: str, base: str, relaxable: bool = True) -> Relocation:
    return Relocation(
        f"R_RISCV_{name}", number, use, o.UPPER, part="high", base=base, relaxable=relaxable,
        stored=not base,
    )  # fmt: skip


def _lows(name: str, number: int, use: str, base: str) -> Iterable[Relocation]:
    for letter, operand in (("I", o.IMM), ("S", o.STORE_IMM)):
        yield Relocation(
            f"R_RISCV_{name}_{letter}", number + (letter == "S"), use, operand, part="low",
            base=base, relaxable=True, stored=not base,
        )  # fmt: skip


def _family(use: str, number: int, widths: Iterable[int]) -> Iterable[Relocation]:
    for offset, width in enumerate(widths):
        yield Relocation(
            f"R_RISCV_{use.upper()}{8 * width or 6}", number + offset, use, width=width
        )


class RiscVElf(ObjectFormat):
    machine = 243
    relocations = (
        _jump("BRANCH", 16, o.NEAR),
        _jump("JAL", 17, o.FAR),
        _jump("RVC_BRANCH", 44, Immediate("target", o.BRANCH_BITS, signed=True), 2),
        _jump("RVC_JUMP", 45, Immediate("target", o.JUMP_BITS, signed=True), 2),
        _high("CALL_PLT", 19, "%call", "pc")._replace(part="both", second=o.IMM),
        _high("HI20", 26, "%hi", ""),
        *_lows("LO12", 27, "%lo", ""),
        Relocation("R_RISCV_RELAX", 51, "relax"),
        Relocation("R_RISCV_32", 1, "data"),
        Relocation("R_RISCV_64", 2, "data", width=8),
        _high("PCREL_HI20", 23, "%pcrel_hi", "pc"),
        *_lows("PCREL_LO12", 24, "%pcrel_lo", "anchor"),
        *_family("add", 33, (1, 2, 4, 8)),
        *_family("sub", 37, (1, 2, 4, 8)),
        *_family("sub", 52, (0,)),
        *_family("set", 53, (0, 1, 2, 4)),
        Relocation("R_RISCV_SET_ULEB128", 60, "set_leb", width=0),
        Relocation("R_RISCV_SUB_ULEB128", 61, "sub_leb", width=0),
        Relocation("R_RISCV_ALIGN", 43, "align"),
        Relocation("R_RISCV_32_PCREL", 57, "distance", base="pc"),
        _high("GOT_HI20", 20, "%got_pcrel_hi", "got", relaxable=False),
        _high("TLS_GOT_HI20", 21, "%tls_ie_pcrel_hi", "thread", relaxable=False),
        _high("TLS_GD_HI20", 22, "%tls_gd_pcrel_hi", "thread", relaxable=False),
        _high("TPREL_HI20", 29, "%tprel_hi", "thread"),
        *_lows("TPREL_LO12", 30, "%tprel_lo", "thread"),
        Relocation("R_RISCV_TPREL_ADD", 32, "%tprel_add", base="thread", relaxable=True),
        _high("TLSDESC_HI20", 62, "%tlsdesc_hi", "thread"),
        Relocation("R_RISCV_TLSDESC_LOAD_LO12", 63, "%tlsdesc_load_lo", o.IMM, base="got"),
        Relocation("R_RISCV_TLSDESC_ADD_LO12", 64, "%tlsdesc_add_lo", o.IMM, base="got"),
        Relocation("R_RISCV_TLSDESC_CALL", 65, "%tlsdesc_call", base="got"),
        Relocation("R_RISCV_TLS_DTPREL32", 8, ".dtprelword", base="thread"),
        Relocation("R_RISCV_TLS_DTPREL64", 9, ".dtpreldword", width=8, base="thread"),
        Relocation("R_RISCV_NONE", 0),
        Relocation("R_RISCV_CALL", 18),
    )
    low_bits = 12
    linker_relaxes = True
    far_jump = 0x6F, "R_RISCV_JAL"
    nops: ClassVar = {2: 0x0001, 4: 0x00000013}
    data_marker, code_marker = "$d", "$x"
    global_pointer, global_bias = "__global_pointer$", 0x800
    directives = (".option", ".attribute")
    frame_registers: ClassVar = (
        o.X.numbers
        | {name: 32 + number for name, number in o.F.numbers.items()}
        | {f"v{number}": 96 + number for number in range(32)}
        | {name: 4096 + number for name, number in CSRS.items()}
    )
    stack_register, return_register = 2, 1
    frame_version = 3
    assemblers = ("riscv*-elf-as", "riscv*-as")

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        named = sorted(target.model.extensions & target.model.features, key=len)
        self.architecture = "_".join([f"rv{self.bits}i", *named, "zicsr", "zifencei"])
        self.specification = "20191213"
        self.extensions = architecture.parse(self.architecture)[1]
        self.is_architecture_given = False
        self.saved: list[architecture.Extensions] = []
        self.abi: str | None = None
        self.attributes: dict[int, int | str] = {}
        self.text_alignment = 4
        self.privileged_version = [1, 11]

    def take_flag(self, flag: str) -> bool:
        name, _, value = flag.partition("=")
        if name == "-march":
            try:
                self.modes.append(architecture.switches(f".option arch, {value}", self.bits))
            except ValueError as error:
                raise self.refuse_flag(flag, str(error).replace("this file", "it")) from None
            self.architecture, self.is_architecture_given = value, True
            self._take_architecture()
        elif name == "-misa-spec" and value in architecture.SPECIFICATIONS:
            self.specification = value
            self.modes.append("+2.2" if value == "2.2" else "-2.2")
            self._take_architecture()
        elif name == "-mabi":
            self.abi = value.removeprefix("ilp32" if self.bits == 32 else "lp64")
            if self.abi not in _FLOAT_ABIS:
                raise self.refuse_flag(flag, f"it is not an ABI of RV{self.bits}")
        elif flag in ("-mrelax", "-mno-relax"):
            self.modes.append("+relax" if flag == "-mrelax" else "-relax")
        elif flag in ("-fpic", "-fPIC", "-fno-pic"):
            self.modes.append("-pic" if flag == "-fno-pic" else "+pic")
            self.preamble["pic"] = ".option pic" * (flag != "-fno-pic")
        elif name == "-mpriv-spec" and value in ("1.9.1", "1.10", "1.11", "1.12"):
            self.privileged_version = [int(number) for number in value.split(".")]
        else:
            return flag in _HARMLESS_FLAGS
        return True

    def _take_architecture(self) -> None:
        self.extensions = architecture.parse(self.architecture, self.specification)[1]
        if self.is_architecture_given:
            self.text_alignment = 2 if architecture.has_short_forms(self.extensions) else 4
            self.preamble["arch"] = f".option arch, {self.architecture}"
        self.preamble["specification"] = ".option arch, +2.2" * (self.specification == "2.2")

    def _spelt(self) -> str:
        return architecture.spell(self.bits, self.extensions)

    def extension_directive(self, notes: Iterable[bytes]) -> str:
        import re
        from contextlib import suppress

        names: set[str] = set()
        for text in set(re.findall(rb"rv(?:32|64)[0-9a-z_]+", b"\0".join(notes))):
            with suppress(ValueError):
                names |= architecture.parse(text.decode())[1].keys()
        if names & architecture.KNOWN.keys() <= self.target.model.extensions | {*"eg"}:
            return ""
        extensions = architecture.with_usual(names | self.extensions.keys() - {*"fd"})
        return f".option arch, {architecture.spell(self.bits, extensions)}"

    def expand(self, mnemonic: str, operands: str, serial: int, modes: int) -> str:
        if mnemonic != ".insn":
            return ""
        from pysched.targets.riscv.raw import long_instruction

        return long_instruction(operands)

    def unsaid_flags(self, flags: Sequence[str]) -> list[str]:
        is_said = any(flag.startswith("-march") for flag in flags)
        return [] if is_said else [f"-march={self._spelt()}"]

    def start(self, sections: ObjectWriter) -> None:
        self.first_extensions = self.extensions
        self._announce(sections)

    def read(self, sections: ObjectWriter, directive: str, operands: str) -> None:
        key, _, value = (word.strip() for word in operands.partition(","))
        if directive == ".attribute":
            self._take_attribute(sections, key, value)
        elif directive == ".variant_cc":
            sections.unit.add_other(sections.unit.symbol(operands), 0x80)
        elif directive != ".option":
            super().read(sections, directive, operands)
        elif key == "push":
            self.saved.append(self.extensions)
        elif key == "pop":
            self.extensions = self.saved.pop()
        elif key in ("arch", "rvc", "norvc"):
            changes = {"rvc": "+c", "norvc": "-c"}.get(key, value)
            self.extensions = architecture.changed(self.extensions, changes, self.specification)
        elif key.removeprefix("no").lstrip("-") not in ("pic", "relax", "csr-check"):
            raise ValueError(f"unknown option `{key}`")
        self._announce(sections)

    def _take_attribute(self, sections: ObjectWriter, key: str, value: str) -> None:
        tag = _TAGS.get(key.removeprefix("Tag_RISCV_")) or sections.unit.number(key)
        self.attributes[tag] = value.strip('"') if tag % 2 else sections.unit.number(value)
        if tag == _TAGS["arch"]:
            self.extensions = self.first_extensions = architecture.parse(
                value.strip('"'), self.specification
            )[1]
            if not self.is_architecture_given and architecture.has_short_forms(self.extensions):
                self.text_alignment = 2

    def _announce(self, sections: ObjectWriter) -> None:
        self.elf_flags |= _TOTAL_STORE_ORDER * ("ztso" in self.extensions)
        sections.unit.set_dialect(self.code_marker + self._spelt())

    def finish(self, sections: ObjectWriter) -> None:
        sections.named(".text", alignment=self.text_alignment)
        self.attributes[_TAGS["arch"]] = self._spelt()
        is_privileged = any(each.startswith(_PRIVILEGED) for each in sections.unit.mnemonics_used())
        if is_privileged and not self.attributes.keys() & {8, 10, 12}:
            self.attributes.update(zip((8, 10, 12), self.privileged_version, strict=False))
        data = attribute_bytes("riscv", self.attributes, False)
        sections.add(sections.named(".riscv.attributes", 0x70000003), data)
        is_embedded = "e" in self.first_extensions or "e" in self.extensions
        if is_embedded and self.abi not in (None, "e"):
            raise sections.unit.error("the E base has only 16 registers, so it needs an E ABI")
        implied = "e" if is_embedded else next((x for x in "qd" if x in self.extensions), "")
        self.elf_flags |= _FLOAT_ABIS[implied if self.abi is None else self.abi]
        self.elf_flags |= (
            sections.unit.modes_seen & self.mode("compress") > 0 or self.text_alignment == 2
        )
