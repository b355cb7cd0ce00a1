"""Each instruction keeps its row of the line table."""

import sys
from io import BytesIO
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile
from support.tools import ASSEMBLERS, COMPILERS, call

import pysched

CASES = Path(__file__).parents[1] / "cases" / "debug"
OPTIONS = """.file 1 "a.c"
f:
.loc 1 1 0 isa 2 discriminator 7
lw a2,0(a0)
addi a2,a2,1
.loc 1 2 0 is_stmt 0 isa 0
addi a3,a3,1
.loc 1 3 0
addi a4,a4,1
.section .text.other,"ax"
g:
.loc 1 4 0
lw a5,0(a0)
.loc 1 5 0 is_stmt 1
addi a5,a5,2
addi a6,a6,2
ret
"""
BY_HAND = """.macro twice r
addu \\r,\\r,\\r
addu \\r,\\r,$7
.endm
f: lw $2,0($4)
twice $2
# 40 "other.h"
addiu $5,$5,1; addiu $6,$6,1
sw $2,0($4)
.include "tail.s"
"""


def rows(data):
    """Return the row of each instruction of `.text`, by its machine code."""
    elf = ELFFile(BytesIO(data))
    dwarf, code = (
        elf.get_dwarf_info(relocate_dwarf_sections=False),
        elf.get_section_by_name(".text").data(),
    )
    table = dwarf.line_program_for_CU(next(dwarf.iter_CUs()))
    found = {}
    for state in (row.state for row in table.get_entries() if row.state):
        if state.end_sequence:
            break
        name = table["file_entry"][state.file - 1].name
        for at in range(state.address, len(code), 4):
            found[code[at : at + 4]] = (
                name,
                state.line,
                bool(state.is_stmt),
                state.isa,
                state.discriminator,
            )
    return {word: row for word, row in found.items() if any(word)}


def linked_rows(text, assembler, folder):
    (folder / "a.s").write_text(text + "\n")
    if assembler == "own":
        (folder / "a.o").write_bytes(pysched.assemble(text, "rocket-rv32").data)
    else:
        call(assembler, "a.s", "-o", "a.o", cwd=folder)
    call("ld.lld-22 -Ttext=0 --image-base=0 a.o -o a", cwd=folder)
    return rows((folder / "a").read_bytes())


@pytest.mark.parametrize("assembler", [ASSEMBLERS["rocket-rv32"], "own"])
@pytest.mark.parametrize("case", ["is-stmt.s", "loc-before-file.s", "options"])
def test_rows_travel_whole(case, assembler, tmp_path):
    source = OPTIONS if case == "options" else (CASES / case).read_text()
    text = pysched.schedule(source, target="rocket-rv32").text
    before, after = (linked_rows(each, assembler, tmp_path) for each in (source, text))
    assert list(after) != list(before)
    assert after == before
    call(COMPILERS["rocket-rv32"]["clang"], "-c", "a.s", cwd=tmp_path)


def test_a_view_that_asserts_a_new_address_still_assembles(tmp_path):
    source = (
        '.file 1 "a.c"\nf:\n.loc 1 1 view -0\nlw $2,0($4)\n.loc 1 2 view 0\nnop\n'
        ".loc 1 3 view 0\naddu $2,$2,$2\n.loc 1 4 view 0\naddiu $3,$3,1\n.loc 1 5 view 0\njr $31\n"
    )
    text = pysched.schedule(source, target="r3000a").text
    assert text != source
    call(ASSEMBLERS["r3000a"], "-o", tmp_path / "a.o", input=text)


@pytest.mark.parametrize("source", [BY_HAND, "f:\nli $2,1\nli $3,2\n"])
def test_a_file_by_hand_keeps_the_table_that_the_assembler_makes(source, tmp_path):
    (tmp_path / "tail.s").write_text("\n\nlw $3,4($4)\nxor $3,$3,$2\njr $3\n")
    (path := tmp_path / 'b"y hand.s').write_text(source)
    plain, scheduled = (pysched.assemble(path, "r3000a", flags="-g", level=n).data for n in (0, 2))
    assert rows(scheduled) == rows(plain) != {}
    without = pysched.assemble(path, "r3000a", level=2).data
    codes = [
        ELFFile(BytesIO(each)).get_section_by_name(".text").data()
        for each in (scheduled, without, plain)
    ]
    assert codes[0] == codes[1]
    assert (codes[0] != codes[2]) == (source == BY_HAND)


def test_the_command_lists_the_lines_of_its_input(tmp_path):
    (tmp_path / "in.s").write_text("f:\nlw a2,0(a0)\naddi a2,a2,1\naddi a3,a3,1\nret\n")
    command = f"{sys.executable} -m pysched schedule --target rocket-rv32 -g in.s"
    found = linked_rows(call(command, cwd=tmp_path).stdout, ASSEMBLERS["rocket-rv32"], tmp_path)
    assert [row[:2] for row in found.values()] == [(b"in.s", line) for line in (2, 4, 3, 5)]
