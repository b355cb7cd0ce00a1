"""Objects, archives and executables as text: for people, for GNU as, and for `check`."""

import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import corpus
from support.objects import code_of, gnu_object, playstation_executable
from support.tools import call

import pysched

PYSCHED = f"{sys.executable} -m pysched"
HAZARD = """
    .set noreorder
    .globl f
    nop
f:  lw $v0, 0($a0)
    addu $v1, $v0, $v0
    jr $ra
    nop
"""
# Its data would be hazards if it were code. Only a pointer reaches `callback`.
GAME = """
    .set noreorder
    .globl _start
_start: jal helper
    nop
1:  b 1b
    nop
    .word 0x8c820000, 0x00421821, 0xffffffff
    .asciz "hello, world"
    .align 2
helper: mflo $v0
    mult $a0, $a1
    jr $ra
    nop
    .word callback, 0x8c820000, 0x00421821, 0xffffffff
callback: lw $v0, 0($a0)
    addu $v1, $v0, $v0
    jr $ra
    nop
    .word 0x8c820000, 0x00421821
"""


def places(source, **options):
    findings = pysched.check(source, target="r3000a", **options).findings
    return [str(each.first.location).rpartition("/")[2] for each in findings]


def linked_game(folder):
    path = gnu_object(folder, "r3000a", GAME)
    call("mipsel-linux-gnu-ld -Ttext=0x80010000 -e _start -o", folder / "game.elf", path)
    return folder / "game.elf"


def relocations_of(path, external):
    """Return each relocation's place and type, with its symbol if that is among `external`."""
    tables = call("llvm-readelf-22 -r", path).stdout.split("Relocation section ")
    return sorted(
        (table.split()[0], words[0], words[2], words[4:] * (words[4] in external))
        for table in tables
        if ".text" in table.partition("\n")[0]
        for words in map(str.split, table.splitlines()[2:])
        if len(words) > 4 and words[2].endswith(("16", "26", "20", "_I", "_S", "PLT"))
    )


@pytest.mark.parametrize(
    ("target", "flags"),
    [
        ("r3000a", ""),
        ("r3000a", "-EB"),
        ("r3000a", "-mabicalls -fpic"),
        ("rocket-rv32", ""),
        ("rocket-rv64", "-march=rv64imafdc -mcmodel=medany"),
    ],
)
def test_gnu_as_makes_the_same_object_of_a_disassembly(tmp_path, target, flags):
    source = corpus.assembly(target, "gcc-O2", "png", flags)
    order = ["-EB"] * (flags == "-EB")
    original = gnu_object(tmp_path, target, source.read_text(), *order, name="original.o")
    text = pysched.disassemble(original, target=target)
    again = gnu_object(tmp_path, target, text, *order)
    assert "byte\t" not in text
    assert code_of(again) == code_of(original)
    external = call("llvm-nm-22 -gj", original).stdout.split()
    assert relocations_of(again, external) == relocations_of(original, external) != []


@pytest.mark.parametrize("build", ["gcc-Os", "clang-Os"])
@pytest.mark.parametrize("program", ["xxhash", "png", "jpeg"])
def test_check_finds_in_binaries_what_it_finds_in_their_source(tmp_path, build, program):
    source = corpus.assembly("r3000a", build, program)
    code = corpus.assemble("r3000a", build, source, tmp_path / "code.o")
    executable = corpus.link("r3000a", build, code, tmp_path / "program")
    call("llvm-strip-22 -o", tmp_path / "stripped", executable)
    expected, *found = (
        sorted(each.rule for each in pysched.check(path, target="r3000a").findings)
        for path in (source, code, executable, tmp_path / "stripped")
    )
    assert found == [expected] * 3
    assert bool(expected) == (build == "clang-Os")


@pytest.mark.parametrize("order", ["-EL", "-EB"])
def test_a_hazard_is_placed_in_its_section(tmp_path, order):
    path = gnu_object(tmp_path, "r3000a", HAZARD, order)
    done = call(f"{PYSCHED} check --target r3000a gnu.o", cwd=path.parent, check=False)
    assert done.returncode == 1
    assert "gnu.o:.text+0x4: error: LoadDelay" in done.stdout + done.stderr
    assert "gnu.o:.text+0x8: note:" in done.stdout + done.stderr


@pytest.mark.parametrize("format", ["gnu", "bsd"])
def test_each_member_of_an_archive_is_checked(tmp_path, format):
    names = ["short.o", "a_name_of_more_than_sixteen_letters.o"]
    members = [gnu_object(tmp_path, "r3000a", HAZARD, name=name) for name in names]
    call(f"llvm-ar-22 rcs --format={format}", tmp_path / "lib.a", *members)
    assert places(tmp_path / "lib.a") == [f"lib.a({name}):.text+0x4" for name in names]


def test_data_among_the_code_is_not_checked(tmp_path):
    executable = linked_game(tmp_path)
    assert places(executable) == ["game.elf:.text+0x2c", "game.elf:.text+0x4c"]
    image = playstation_executable(code_of(executable)[".text"])
    assert places(image, name="game.exe") == ["game.exe:0x8001002c", "game.exe:0x8001004c"]
    assert pysched.disassemble(image, target="r3000a").count("\tlw\t") == 1
    assert pysched.disassemble(image, target="r3000a", everything=True).count("\tlw\t") == 4


def test_a_word_that_runs_and_is_no_instruction_is_reported(tmp_path):
    path = gnu_object(tmp_path, "r3000a", ".set mips2\nf: teq $a0, $0\njr $ra\n")
    (finding,) = pysched.check(path, target="r3000a").findings
    assert finding.kind == "lacked" and "0x00800034" in finding.message


def test_a_flat_image_is_read_from_standard_input(tmp_path):
    (tmp_path / "image").write_bytes(bytes.fromhex("0c000401 00000000 01"))
    with open(tmp_path / "image") as file:
        command = f"{PYSCHED} disassemble --target r3000a --base 0x1000 --big-endian -"
        lines = [
            line.split("#")[0].split() for line in call(command, stdin=file).stdout.split("\n")
        ]
    assert lines[-7:-1] == [
        ["jal", "function_1004"], [], [".type", "function_1004,", "@function"], ["function_1004:"],
        ["nop"], [".byte", "0x01"],
    ]  # fmt: skip


@pytest.mark.parametrize("target", ["rocket-rv32", "rocket-rv64"])
def test_a_file_for_another_processor_is_refused(tmp_path, target):
    with pytest.raises(pysched.PyschedError, match=r"gnu.o: error: it is for EM_MIPS"):
        pysched.disassemble(gnu_object(tmp_path, "r3000a", HAZARD), target=target)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    executable = linked_game(folder)
    call("llvm-ar-22 rcs", folder / "lib.a", folder / "gnu.o")
    image = playstation_executable(code_of(executable)[".text"])
    return [(folder / "gnu.o").read_bytes(), (folder / "lib.a").read_bytes(), image]


@settings(max_examples=300)
@given(random=st.randoms(use_true_random=True))
def test_a_damaged_file_gives_a_listing_or_an_error(samples, random):
    data = bytearray(random.choice(samples))
    for _ in range(random.randint(1, 20)):
        data[random.randrange(8, len(data))] = random.choice([0, 1, 0xFF, random.randrange(256)])
    damaged = bytes(data[: random.choice([len(data)] * 4 + [random.randrange(8, len(data))])])
    try:
        pysched.disassemble(damaged, target="r3000a")
    except pysched.PyschedError as error:
        assert str(error).startswith("<input>")
        return
    # Whatever names and offsets it holds, the reader takes its listing.
    for finding in pysched.check(damaged, target="r3000a").findings:
        assert finding.first.location.file.startswith("<input>")
