"""Each function of a source finds its own counts in a profile."""

import pytest
from support import corpus
from support.tools import call

import pysched
from pysched.api.source import read_program
from pysched.flow.branch_matching import Pairing
from pysched.flow.build import build_graph
from pysched.flow.itinerary import code_itinerary, source_itinerary
from pysched.tables.lookup import load_target

PICK = """
    volatile int {name}_seen, {name}_step = 64;
    static __attribute__((noinline)) void pick(int n) {{
        if (n % 64) {name}_seen = 1; else {name}_seen = {name}_seen + 1, {name}_seen = 5;
        {name}_seen = n;
    }}
    void {name}(void) {{ for (int n = 0; n < 2000; n++) pick({argument}); }}
"""
MAIN = "void one(void), other(void); int main(void) { one(), other(); return 0; }"


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """Two files with the same static function, which goes one way in each."""
    folder, target = tmp_path_factory.mktemp("twins"), "rocket-rv32"
    texts = {"one": PICK.format(name="one", argument="n + one_step"), "main": MAIN}
    texts["other"] = PICK.format(name="other", argument="n * other_step")
    sources = {}
    for name, text in texts.items():
        (folder / f"{name}.c").write_text(text)
        sources[name] = corpus.assembly(target, "gcc-O2", folder / f"{name}.c")
        corpus.assemble(target, "gcc", sources[name], folder / f"{name}.o")
    objects = [folder / f"{name}.o" for name in ("one", "other")]
    elf = corpus.link(target, "gcc", folder / "main.o", folder / "a", *objects)
    return sources, pysched.run(elf, "cv32e40p").to_json()


def scheduled(source, profile):
    result = pysched.schedule(source, target="cv32e40p", profile=profile)
    assert not result.warnings
    return result.text


def test_static_functions_of_one_name_get_their_own_counts(twins):
    sources, profile = twins
    entries = {each["file"]: each for each in profile["code"] if each["names"] == ["pick"]}
    for name, stranger in ("one", "other"), ("other", "one"):
        own, foreign = (
            scheduled(sources[name], {"code": [entries[f"{each}.c"] | {"file": ""}]})
            for each in (name, stranger)
        )
        pick = scheduled(sources[name], profile).split(".size")[0]
        assert own.startswith(pick)
        assert not foreign.startswith(pick)


def test_the_drop_in_assembler_takes_a_profile(twins, tmp_path):
    sources, profile = twins
    objects = []
    for given in (None, profile):
        folder = pysched.as_dir("cv32e40p", folder=str(tmp_path / str(len(objects))), profile=given)
        for name in ("one", "other"):
            call(f"{folder}as", "-o", tmp_path / "a.o", sources[name])
            objects.append((tmp_path / "a.o").read_bytes())
    assert objects[:2] != objects[2:]


def test_the_counts_of_other_code_are_not_used(twins):
    sources, profile = twins
    entry = next(each for each in profile["code"] if each["names"] == ["one"])
    stale = {"code": [entry | {"names": ["pick"]}]}
    result = pysched.schedule(sources["one"], target="cv32e40p", profile=stale, verify=True)
    assert [each.message for each in result.warnings] == [
        "the profile of pick does not fit its branches, and is not used"
    ]


@pytest.mark.parametrize("change", [{"hex": "0"}, {"names": []}, {"runs": -1}, {"address": None}])
def test_a_damaged_entry_is_refused(twins, change):
    sources, profile = twins
    with pytest.raises(pysched.PyschedError, match="profile"):
        scheduled(sources["one"], {"code": [profile["code"][0] | change]})


def counts_in(source, profile, model):
    target = load_target(model, "")
    graph = build_graph(read_program(source.read_bytes(), target, "a.s", [], None))
    entries = {each["names"][0]: each for each in profile["code"]}
    counts = []
    for number in range(graph.function_count):
        if entry := entries.get(graph.function_name(number)):
            code = code_itinerary(target, bytes.fromhex(entry["hex"]), entry["address"])
            pairs = Pairing(source_itinerary(graph, number), code).counts(entry["branches"])
            counts += [count for pair in pairs for count in pair]
    return counts


@pytest.mark.parametrize(
    ("target", "model", "program"),
    [("r3000a", "r3000a", "json"), ("rocket-rv32", "vexriscv", "qoi")],
)
def test_a_scheduled_program_gives_the_counts_of_its_source(tmp_path, target, model, program):
    source = corpus.assembly(target, "gcc-O2", program)
    first = pysched.run(corpus.link(target, "gcc-O2", source, tmp_path / "a"), model).to_json()
    result = pysched.schedule(source, target=model, level=3, abi=True, profile=first)
    (tmp_path / "b.s").write_bytes(result.data)
    elf = corpus.link(target, "gcc-O2", tmp_path / "b.s", tmp_path / "b")
    second = pysched.run(elf, model).to_json()
    assert first["branches"] != second["branches"]
    true, found = (counts_in(source, each, model) for each in (first, second))
    assert sum(abs(a - b) for a, b in zip(true, found, strict=True)) < 0.05 * sum(true)
