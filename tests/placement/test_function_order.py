"""`pysched place`: the order of functions, judged by linking and running it."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.executables import executable
from support.placing import GNU_LD, LLD, Project
from support.tools import call

import pysched
from pysched.cli.main import main


@pytest.fixture(scope="module")
def game(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("game"))
    project.elf = project.link("plain")
    project.profile = pysched.run(project.elf, "r3000a")
    project.json = project.write("profile.json", json.dumps(project.profile.to_json()))
    return project


def place(elf, profile, *options, target="r3000a"):
    return main(["place", "--target", target, *map(str, (elf, "--profile", profile, *options))])


@pytest.mark.parametrize("linker", [LLD, GNU_LD["r3000a"]])
def test_the_predicted_misses_are_those_of_the_linked_program(game, linker):
    elf = game.link("before", linker=linker)
    placed = pysched.place(elf, "r3000a", profile=game.json, link_map=elf.with_suffix(".map"))
    before = pysched.run(elf, "r3000a")
    after = pysched.run(game.link("after", order=placed.to_ld(), linker=linker), "r3000a")
    assert (after.exit_status, placed.warnings) == (0, [])
    assert placed.functions.before.misses == before.instruction_misses > 10_000
    assert placed.functions.after.misses == after.instruction_misses < 200
    assert after.cycles < before.cycles - 50_000
    worst = placed.functions.before.conflicts[0]
    assert {worst.function, worst.evictor} == {"shade", "blend"}


def test_the_command_writes_names_and_reports(game, tmp_path, capsys):
    assert place(game.elf, game.json, "-o", tmp_path / "order") == 0
    names = (tmp_path / "order").read_text().split()
    assert sorted(names) == [
        "_start",
        "blend",
        "copy_to_fast_memory",
        "main",
        "render",
        "shade",
        "unused",
    ]
    report = capsys.readouterr().err
    assert f"{game.profile.instruction_misses:,} before" in report
    assert "note: the order needs -ffunction-sections" in report


def function(name, body):
    start = f'.section .text.{name}, "ax"\n.globl {name}\n.type {name}, @function\n'
    return f"{start}{name}:\n{body}\n.size {name}, . - {name}\n"


def in_turn(folder, functions, rounds=20, order=""):
    """Link a program that calls each of `functions`, given by name and body, again and again."""
    calls = "".join(f"call {name}\n" for name in functions)
    start = f"li s0, {rounds}\n1: {calls}addi s0, s0, -1\nbnez s0, 1b\nli a0, 0\nli a7, 93\necall"
    text = function("_start", start) + "".join(
        function(n, f"{b}\nret") for n, b in functions.items()
    )
    (folder / "turns.s").write_text(".option norelax\n" + text)
    (folder / "turns.ld").write_text(f"SECTIONS {{ . = 0x10000; .text : {{\n{order}*(.text*) }} }}")
    call("riscv64-unknown-elf-as -march=rv32im turns.s -o turns.o", cwd=folder)
    call(f"{LLD} -T turns.ld turns.o -o turns.elf", cwd=folder)
    return folder / "turns.elf"


def work(size, skipped=0):
    return f".rept {size // 4}\nnop\n.endr\n" + f"j 1f\n.space {skipped}\n1:\n" * bool(skipped)


def test_padding_is_used_only_within_its_budget(tmp_path):
    # Each has one hot end, and fills the cache, so that in any order those ends collide.
    functions = {name: work(512) + "ret\n.space 4096 - 520" for name in ("one", "two")}
    elf = in_turn(tmp_path, functions)
    profile = pysched.run(elf, "vexriscv")
    none, some, plenty = (
        pysched.place(elf, "vexriscv", profile=profile, padding=budget) for budget in (0, 256, 4096)
    )
    assert (
        none.functions.padding
        == 0
        < some.functions.padding
        <= 256
        < plenty.functions.padding
        < 4096
    )
    assert none.functions.after.misses > some.functions.after.misses > plenty.functions.after.misses
    assert sum(int(word) for word in plenty.to_names().split() if word.isdigit()) > 256
    after = pysched.run(in_turn(tmp_path, functions, order=plenty.to_ld()), "vexriscv")
    assert after.instruction_misses == plenty.functions.after.misses < 50
    assert plenty.to_names().startswith("_start\n")


@settings(max_examples=6, deadline=None)
@given(st.lists(st.tuples(st.integers(4, 900), st.integers(0, 900)), min_size=2, max_size=6))
def test_any_program_gets_the_misses_predicted_and_no_more_than_before(tmp_path_factory, sizes):
    folder = tmp_path_factory.mktemp("drawn")
    functions = {f"f{n}": work(hot, 4 * cold) + work(hot) for n, (hot, cold) in enumerate(sizes)}
    elf = in_turn(folder, functions, rounds=4)
    before = pysched.run(elf, "vexriscv")
    placed = pysched.place(elf, "vexriscv", profile=before)
    after = pysched.run(in_turn(folder, functions, 4, placed.to_ld()), "vexriscv")
    assert after.instruction_misses == placed.functions.after.misses <= before.instruction_misses


def test_a_long_run_is_predicted_from_excerpts(tmp_path):
    functions = {"one": work(64, 4000), "two": work(64), "three": work(16)}
    elf = in_turn(tmp_path, functions, rounds=20_000)
    profile = pysched.run(elf, "vexriscv")
    assert 64 <= len(profile.locality.path) <= 128
    predicted = pysched.place(elf, "vexriscv", profile=profile.to_json()).functions.before.misses
    assert predicted == pytest.approx(profile.instruction_misses, rel=0.01) and predicted > 20_000


def test_a_profile_of_changed_code_serves_with_a_warning(tmp_path):
    profile = pysched.run(in_turn(tmp_path, {"one": work(64), "two": work(64)}), "vexriscv")
    placed = pysched.place(
        in_turn(tmp_path, {"one": work(80), "two": work(64)}), "vexriscv", profile=profile
    )
    assert "of what ran has changed since the profile" in str(placed.warnings[0])


def test_a_model_without_a_cache_gets_callers_beside_callees(tmp_path):
    elf = in_turn(tmp_path, {"one": work(8)})
    placed = pysched.place(elf, "cv32e40p", profile=pysched.run(elf, "cv32e40p"))
    assert placed.to_names() == "_start\none\n" and "no instruction cache" in str(
        placed.warnings[0]
    )


@pytest.mark.parametrize(
    ("target", "flags", "has_map"),
    [("r3000a", "", True), ("r3000a", "-g", False), ("rocket-rv32", "", False)],
)
def test_a_program_without_function_sections_is_refused(tmp_path, capsys, target, flags, has_map):
    elf = Project(tmp_path, target, flags, address=0x10000).link("plain")
    profile = tmp_path / "profile.json"
    profile.write_text(json.dumps(pysched.run(elf, target).to_json()))
    options = ["--map", elf.with_suffix(".map")] * has_map
    assert place(elf, profile, "-o", tmp_path / "order", *options, target=target) == 2
    assert "built without -ffunction-sections" in capsys.readouterr().err
    assert not (tmp_path / "order").exists()


@pytest.mark.parametrize("linker", [LLD, GNU_LD["r3000a"]])
def test_where_nothing_shows_that_the_link_fails_with_the_cause(tmp_path, linker):
    project = Project(tmp_path, flags="")
    elf = project.link("plain")
    order = pysched.place(elf, "r3000a", profile=pysched.run(elf, "r3000a")).to_ld()
    done = project.link("placed", order=order, linker=linker, check=False)
    assert done.returncode and "compile with -ffunction-sections" in done.stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p: p.pop("locality"), "does not tell in what order the code ran"),
        (lambda p: p.pop("functions"), "not a profile"),
        (lambda p: p["locality"]["ranges"].append("99 0 4 1"), "damaged"),
        (lambda p: p["locality"]["ranges"].append("0 0 4000000000 1"), "damaged"),
        (lambda p: p["locality"]["path"][0].update(steps="-1"), "damaged"),
        (lambda p: p["locality"]["path"][0].update(weight="nan"), "damaged"),
        (lambda p: p["locality"]["functions"][0].update(size="8"), "damaged"),
    ],
)
def test_a_bad_profile_is_named(game, tmp_path, capsys, change, message):
    profile = game.profile.to_json()
    change(profile)
    (path := tmp_path / "bad.json").write_text(json.dumps(profile))
    assert place(game.elf, path) == 2
    output, errors = capsys.readouterr()
    assert errors.startswith(f"{path}: error: ") and message in errors and not output


def test_other_bad_input_is_named(game, tmp_path, capsys):
    other = executable(tmp_path, "r3000a", "li $a0, 0", ld_flags=f"-Map={tmp_path}/other.map")
    call("llvm-strip-22", game.elf, "-o", tmp_path / "stripped.elf")
    huge = f"80010000 80010000 {'9' * 20} 4 game.o:(.text.main)\n"
    for elf, profile, options, message in [
        (other, game.json, [], "this is not a profile of"),
        (game.objects[0], game.json, [], "it is an object file"),
        (game.json, game.json, [], "not an ELF file"),
        (tmp_path / "stripped.elf", game.json, [], "it names no functions"),
        (game.elf, game.write("trace", "80010000\n80010004\n"), [], "this is not JSON"),
        (game.elf, game.json, ["--map", game.json], "this is not a link map"),
        (game.elf, game.json, ["--map", game.write("huge.map", huge)], "this is not a link map"),
        (game.elf, game.json, ["--map", tmp_path / "other.map"], "this is not the map of"),
        (game.elf, game.json, ["--padding=-4"], "the padding must be"),
    ]:
        assert place(elf, profile, *options) == 2
        assert message in capsys.readouterr().err
