"""Compiler output, images, and the drop-in `as`."""

import struct

import pytest
from support import corpus
from support.gnu_objects import assert_as_gnu, gnu_object
from support.tools import C_FLAGS, COMPILERS, TARGETS, call

import pysched
from pysched.api.as_dir import as_dir


@pytest.mark.parametrize(
    ("target", "c_flags", "flags"),
    [
        ("r3000a", "-g", "-march=r3000 -G0"),
        ("r3000a", "-EB -mabicalls -fpic", "-march=r3000 -EB -KPIC"),
        ("rocket-rv32", "", "-march=rv32im -mno-relax"),
        ("rocket-rv64", "-march=rv64gc -mrelax -g", "-march=rv64gc"),
    ],
)
def test_objects_equal_those_of_gnu_as(target, c_flags, flags):
    assert_as_gnu(target, corpus.assembly(target, "gcc-O2", "json", c_flags), flags)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_drop_in_as_builds_a_working_program(target, compiler, tmp_path):
    build, folder = f"{compiler}-O2", as_dir(target, folder=str(tmp_path / "a b"))
    driver = COMPILERS[target][compiler] + " -fno-integrated-as" * (compiler == "clang")
    source = corpus.CORPUS / "programs" / "qoi.c"
    line = f"{driver} {C_FLAGS.removeprefix('-S')} -I{corpus.CORPUS} -O2 -g -v -c"
    assert f"{folder}as" in call(line, f"-B{folder}", source, "-o", tmp_path / "ours.o").stderr
    ours = corpus.link(target, build, tmp_path / "ours.o", tmp_path / "ours")
    plain = corpus.link(target, build, corpus.assembly(target, build, "qoi"), tmp_path / "plain")
    assert corpus.outcome(target, ours) == corpus.outcome(target, plain)


IMAGES = {
    "r3000a": ("_start: la $4, text; lw $5, cell; jal f; b _start\n"
               "f: sw $5, zeros + 0x8000; jr $31",
               "mipsel-linux-gnu", "-march=r3000 -G0", ""),
    "rocket-rv32": ("_start: la a0, text; lw a1, cell; call f; beqz a0, _start\n"
                    "f: lui a2, %hi(zeros); sw a1, %lo(zeros)(a2); ret",
                    "riscv64-unknown-elf", "-march=rv32imc -mno-relax", "-melf32lriscv"),
}  # fmt: skip
DATA = """
.section .rodata; text: .asciz "hi"
.data; .align 2; cell: .word text
.bss; zeros: .space 8
"""


@pytest.mark.parametrize("target", IMAGES)
def test_an_image_is_what_gnu_ld_links(target, tmp_path):
    code, prefix, flags, emulation = IMAGES[target]
    (tmp_path / "a.o").write_bytes(gnu_object(target, code + DATA, flags))
    parts = " ".join(f".{each} : {{ *(.{each}) }}" for each in ("text", "rodata", "data", "bss"))
    (tmp_path / "a.ld").write_text(f"SECTIONS {{ . = 0x80010000; {parts} /DISCARD/ : {{ *(*) }} }}")
    call(f"{prefix}-ld {emulation} -T a.ld a.o -o a.elf", cwd=tmp_path)
    call(f"{prefix}-objcopy -O binary a.elf a.bin", cwd=tmp_path)
    image = pysched.assemble(code + DATA, target, format="bin", base=0x80010000, flags=flags)
    assert image.data == (tmp_path / "a.bin").read_bytes()


def test_a_psexe_has_its_header():
    text = "nop\n" + IMAGES["r3000a"][0] + DATA
    data = pysched.assemble(text, "r3000a", format="psexe").data
    assert data.startswith(b"PS-X EXE") and len(data) == 4096
    assert struct.unpack_from("<4I", data, 16) == (0x80010004, 0, 0x80010000, 2048)
    assert data[2048:].startswith(
        pysched.assemble(text, "r3000a", format="bin", base=0x80010000).data
    )


def test_an_image_refuses_an_undefined_symbol():
    with pytest.raises(pysched.AssemblyError, match=r":2:1: error: `far` is not defined"):
        pysched.assemble("nop\njal far\n", "r3000a", format="bin")


def test_lld_links_our_objects(tmp_path):
    for target, (code, _, flags, _) in IMAGES.items():
        (tmp_path / "a.o").write_bytes(bytes(pysched.assemble(code + DATA, target, flags=flags)))
        call("ld.lld-22 -e 0 a.o -o a.elf", cwd=tmp_path)
        assert "_start" in call("llvm-nm-22 a.elf", cwd=tmp_path).stdout


def test_the_result_lists_symbols_and_relocations():
    result = pysched.assemble(".globl f\nnop\nf: la $2, x + 4\n", "r3000a")
    assert result.symbols["f"][1:] == (".text", 4, 0, "none", "global")
    assert [each[1:] for each in result.relocations] == [
        (4, "R_MIPS_HI16", "x", 4),
        (8, "R_MIPS_LO16", "x", 4),
    ]
