"""`pysched place --fast-memory`: the objects, their start-up copy, and stacks."""

import json
import re

import pytest
from support.placing import GNU_LD, LLD, SECTIONS, Project, from_the_manual
from support.tools import COMPILERS, call

import pysched
from pysched.cli.main import main

SCRATCHPAD = 0x1F80_0000, 1024
RECIPES = {"r3000a": "# MIPS", "rocket-rv32": "# RV32"}
SLOW_RV32 = """\
from pysched import MemoryRegion
from pysched.targets.riscv.cv32e40p import CV32E40P

class Board(CV32E40P):
    @MemoryRegion(0x8000_0000, 1 << 20, load=7, usual=True)
    class Ram: ...
    @MemoryRegion(0x1F80_0000, 1024)
    class Tcm: ...
"""
WITH_REGIONS = """\
ENTRY(_start)
MEMORY { RAM : ORIGIN = 0x80010000, LENGTH = 1M  PAD : ORIGIN = 0x1f800000, LENGTH = 1K }
SECTIONS {
    .text : { *(.text .text.*) } > RAM
    INCLUDE order.fast.ld
    .rodata : { *(.rodata .rodata.*) } > RAM
    .data : { *(.data .data.*) } > RAM
    .bss : { *(.bss .bss.*) } > RAM
    /DISCARD/ : { *(.MIPS.abiflags .reginfo .pdr) }
}
"""


@pytest.fixture(scope="module")
def games(tmp_path_factory):
    found = {}
    for target in RECIPES:
        game = found[target] = Project(
            tmp_path_factory.mktemp("game"), target, f"{SECTIONS} -fstack-usage"
        )
        game.model = target if target == "r3000a" else f"{game.write('board.py', SLOW_RV32)}:Board"
        game.elf = game.link("plain")
        game.profile = pysched.run(game.elf, game.model)
    return found


def place(game, **options):
    options = {"fast_memory": SCRATCHPAD, "link_map": game.elf.with_suffix(".map")} | options
    return pysched.place(game.elf, game.model, profile=game.profile, **options)


@pytest.mark.parametrize("is_gnu", [False, True])
@pytest.mark.parametrize("target", RECIPES)
def test_objects_and_the_manuals_stack_save_what_was_said(games, target, is_gnu):
    game = games[target]
    (tree,) = [each for each in place(game).fast.trees if each.root == "render"]
    placed = place(game, fast_stack=["render"])
    assert {each.names[0] for each in placed.fast.objects} == {"palette", "histogram", "seed"}
    recipe = from_the_manual("profiling.md", "asm", RECIPES[target])
    more = [
        game.compile(game.write("copy.c", placed.fast_start_up())),
        game.compile(game.write("stack.s", f"{recipe}fast_stack render, {tree.arguments}\n")),
        "--wrap=render",
    ]
    linker = GNU_LD[target] if is_gnu else LLD
    elf = game.link("fast", *more, fast=placed.fast_ld(), linker=linker)
    features = "-instruction-cache" * (target == "r3000a")
    before, after = (pysched.run(each, game.model, features=features) for each in (game.elf, elf))
    assert after.exit_status == 0
    assert placed.fast.saves / 3 < before.cycles - after.cycles <= 1.02 * placed.fast.saves
    assert place(game, fast_stack="render").fast.stack >= tree.depth + tree.arguments + 24


@pytest.mark.parametrize("regions", [None, ("PAD", "RAM")])
@pytest.mark.parametrize("linker", [LLD, GNU_LD["r3000a"]])
def test_the_copy_brings_the_first_values_from_a_flat_image(games, linker, regions):
    """An ELF loader would hide a copy that is missing."""
    game = games["r3000a"]
    placed = place(game, regions=regions)
    script = WITH_REGIONS if regions else None
    statuses = []
    for rename in "", "#define copy_to_fast_memory never_called\n":
        copy = game.compile(game.write("copy.c", rename + placed.fast_start_up()))
        elf = game.link("fast", copy, fast=placed.fast_ld(), linker=linker, script=script)
        call("mipsel-linux-gnu-objcopy -O binary", elf, game.folder / "image.bin")
        assert (game.folder / "image.bin").stat().st_size < 8192
        entry = int.from_bytes(elf.read_bytes()[24:28], "little")
        game.write(
            "image.s",
            '.section .a, "awx"\n.incbin "image.bin"\n.space 8192\n.section .b, "aw"\n.space 1024',
        )
        call("mipsel-linux-gnu-as image.s -o image.o", cwd=game.folder)
        game.write(
            "image.ld",
            "SECTIONS { .b 0x1f800000 : { *(.b) } .a 0x80010000 : { *(.a) } "
            "/DISCARD/ : { *(.MIPS* .reginfo) } }",
        )
        call(f"{LLD} -T image.ld -e {entry:#x} image.o -o image.elf", cwd=game.folder)
        statuses.append(pysched.run(game.folder / "image.elf", "r3000a").exit_status)
    assert statuses == [0, 1]


def test_a_small_memory_gets_what_saves_most(games):
    plan = place(games["r3000a"], fast_memory=(SCRATCHPAD[0], 80)).fast
    # Each of the three is loaded at most once by a call, of which there are 1,600.
    assert [(each.names[0], each.saves) for each in plan.objects] in (
        [("palette", 1600 * 7)], [("histogram", 1600 * 7)],
    )  # fmt: skip
    assert plan.advised.trees == []


@pytest.mark.parametrize("target", RECIPES)
def test_depths_are_those_that_the_compiler_gives(games, target):
    game = games[target]
    notes = "".join(path.read_text() for path in game.folder.glob("*.su"))
    frame = {name: int(size) for name, size in re.findall(r":(\w+)\t(\d+)", notes)}
    render = frame["render"] + max(frame["shade"], frame["blend"], frame["unused"])
    trees = {tree.root: tree for tree in place(game).fast.trees}
    assert (trees["render"].depth, trees["main"].depth) == (render, frame["main"] + render)
    assert render - 24 <= trees["render"].seen <= render
    assert (trees["render"].arguments, trees["render"].calls) == (
        40 if target == "r3000a" else 8,
        100,
    )


AWKWARD = """\
#define APART __attribute__((noinline))
volatile int sink, never;
APART void leaf(void) { volatile char bytes[100]; bytes[sink] = 0; }
void (*volatile hook)(void) = leaf;
APART void pointer(void) { hook(); sink = 0; }
APART void tail_pointer(void) { hook(); }
APART void recursive(int n) { if (n) recursive(n - 1), sink = 0; }
APART void above(void) { if (never) recursive(never); sink = 0; }
APART void variable(int n) { volatile char bytes[n]; bytes[sink] = 0; }
APART void huge(void) { volatile char bytes[70000]; bytes[sink] = 0; }
APART void tail(void) { sink = 0; leaf(); }
APART void cases(int n) {
    switch (n) {
        case 0: sink = 0; break; case 1: never = 3; break; case 2: sink = never; break;
        case 3: sink += 9; break; case 4: sink ^= never; break; case 5: huge(); never = 1; break;
    }
}
APART void many(int n, ...) {
    __builtin_va_list rest;
    __builtin_va_start(rest, n);
    while (n--) sink = __builtin_va_arg(rest, int);
}
int main(void) {
    many(2 + never, 1, 2), pointer(), tail_pointer(), recursive(2), above();
    variable(8 + sink), tail(), cases(sink), huge();
    return 0;
}
"""


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("target", RECIPES)
def test_a_depth_is_the_worst_or_is_unknown_with_a_reason(games, tmp_path, target, compiler):
    game = games[target]
    (tmp_path / "odd.c").write_text(AWKWARD)
    call(
        f"{COMPILERS[target][compiler]} -O2 -fno-pic {SECTIONS} -fstack-usage -c odd.c",
        cwd=tmp_path,
    )
    call(f"{LLD} -e _start odd.o -o odd.elf", game.objects[0], cwd=tmp_path)
    frame = {n: int(s) for n, s in re.findall(r":(\w+)\t(\d+)", (tmp_path / "odd.su").read_text())}
    profile = pysched.run(elf := tmp_path / "odd.elf", game.model)
    plan = pysched.place(elf, game.model, profile=profile, fast_memory=SCRATCHPAD).fast
    found = {tree.root: tree.why_unknown or tree.depth for tree in plan.trees}
    assert found["pointer"] == frame["pointer"] + frame["leaf"]
    assert found["tail_pointer"] == frame["tail_pointer"] + frame["leaf"]
    assert found["above"] == found["recursive"] == "recursive is recursive"
    assert "variable moves the stack pointer" in found["variable"]
    assert found["tail"] == frame["tail"] + frame["leaf"]
    assert found["huge"] == frame["huge"] >= 70000
    assert found["cases"] == frame["cases"] + frame["huge"]
    seen = {tree.root: tree.seen for tree in plan.trees}
    assert 90 <= seen["tail"] == seen["tail_pointer"] <= frame["tail_pointer"] + frame["leaf"]
    options = {"profile": profile, "fast_memory": SCRATCHPAD}
    assert pysched.place(elf, game.model, fast_stack=["pointer:200"], **options).fast.stack >= 224
    for root, cause in {
        "above": "promise it as above:BYTES",
        "pointer:16": "more stack than the 16 bytes",
        "pointer:x": "expected FUNCTION or",
        "recursive:200": "it may call itself",
        "many": "variadic",
    }.items():
        with pytest.raises(pysched.PyschedError, match=cause):
            pysched.place(elf, game.model, fast_stack=[root], **options)


POINTERS = """\
volatile int sink;
static void deep(void) { volatile char bytes[400]; bytes[sink] = 0; }
void shallow(void) { sink = 0; }
void (*volatile hook)(void) = shallow;
__attribute__((noinline)) void pointer(void) { hook(); sink = 0; }
%s
int main(void) { if (sink) %s; pointer(); return 0; }
"""
PACKED = "volatile struct __attribute__((packed)) { char c; void (*f)(void); } odd = {0, deep};"


@pytest.mark.parametrize("target", RECIPES)
@pytest.mark.parametrize(
    ("data", "statement", "depths"),
    [
        ("", "deep()", range(100)),
        ("", "hook = deep", range(400, 500)),
        (PACKED, "hook = odd.f", range(400, 500)),
        ("", "hook = pointer", [None]),
    ],
)
def test_a_pointer_may_lead_to_any_function_whose_address_is_taken(
    games, tmp_path, target, data, statement, depths
):
    game, elf = games[target], tmp_path / "odd.elf"
    (tmp_path / "odd.c").write_text(POINTERS % (data, statement))
    call(f"{COMPILERS[target]['gcc']} -O2 -fno-pic {SECTIONS} -c odd.c", cwd=tmp_path)
    call(f"{LLD} -e _start odd.o -o odd.elf", game.objects[0], cwd=tmp_path)
    options = {"profile": pysched.run(elf, game.model), "fast_memory": SCRATCHPAD}
    trees = pysched.place(elf, game.model, **options).fast.trees
    (tree,) = (each for each in trees if each.root == "pointer")
    assert tree.depth in depths
    if tree.depth is None:
        assert tree.why_unknown == "pointer calls through a pointer, perhaps to pointer"
    else:
        plan = pysched.place(elf, game.model, fast_stack=["pointer"], **options)
        assert any("holds only if" in each.message for each in plan.warnings)
        names = plan.to_names().split()
        assert names.index("__wrap_pointer") + 1 == names.index("pointer")


RECURSION = """\
volatile int sink;
__attribute__((noinline)) void down(int n) { if (n) down(n - 1), sink = 0; }
__attribute__((noinline)) void wide(void) {
    volatile int words[200];
    for (int i = 0; i < 2000; i++) words[i % 200] += i;
    down(4 + sink), sink = 0;
}
int main(void) { volatile char big[2000]; big[0] = 0, wide(); return big[0]; }
"""


def test_only_the_unknown_part_of_a_depth_gets_a_margin(games, tmp_path):
    game, elf = games["r3000a"], tmp_path / "odd.elf"
    (tmp_path / "odd.c").write_text(RECURSION)
    call(f"{COMPILERS['r3000a']['gcc']} -O2 -fno-pic {SECTIONS} -c odd.c", cwd=tmp_path)
    call(f"{LLD} -e _start odd.o -o odd.elf", game.objects[0], cwd=tmp_path)
    profile = pysched.run(elf, "r3000a")
    plan = pysched.place(elf, "r3000a", profile=profile, fast_memory=SCRATCHPAD).fast
    seen = {tree.root: tree.seen for tree in plan.trees}
    (tree,) = plan.ventured.trees
    assert (tree.root, tree.promised) == ("wide", seen["wide"] + round(seen["down"] / 4))


def test_the_command_writes_three_files_and_advises(games, tmp_path, capsys):
    game = games["r3000a"]
    profile = game.write("profile.json", json.dumps(game.profile.to_json()))
    line = (
        f"place --target r3000a {game.elf} --profile {profile} -o {tmp_path}/order.ld --format ld"
    )
    assert main([*line.split(), "--fast-memory", "0x1f800000:1K"]) == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "order.fast.c",
        "order.fast.ld",
        "order.ld",
    ]
    assert re.search(r"with --fast-stack \w+: at most", capsys.readouterr().err)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fast_memory": (0x8001_0000, 1024)}, "fast memory is not free: section .text"),
        ({"fast_memory": (SCRATCHPAD[0], 2048)}, "ends at 0x1f800400"),
        ({"fast_memory": (SCRATCHPAD[0] + 2, 64)}, "multiples of 16"),
        ({"fast_memory": (1 << 32, 64)}, "has no 64 bytes at"),
        ({"fast_memory": None, "fast_stack": ["render"]}, "needs fast memory"),
        ({"fast_stack": ["rendre"]}, "did you mean render"),
        ({"fast_stack": ["render", "shade"]}, "render may call shade"),
        ({"fast_memory": (SCRATCHPAD[0], 64), "fast_stack": ["render"]}, "and there are 64"),
        ({"regions": ("PAD", "RAM; }")}, "the names of two memory regions"),
    ],
)
def test_bad_options_are_named(games, options, message):
    with pytest.raises(pysched.PyschedError, match=re.escape(message)):
        place(games["r3000a"], **options)


def test_objects_without_sections_of_their_own_are_named(tmp_path):
    game = Project(tmp_path, flags="-ffunction-sections")
    game.elf, game.model = game.link("plain"), "r3000a"
    game.profile = pysched.run(game.elf, "r3000a")
    assert "compile with -fdata-sections" in str(place(game).warnings[0])
    done = game.link("fast", fast=place(game, link_map=None).fast_ld(), check=False)
    assert done.returncode and "compile with -fdata-sections" in done.stderr
