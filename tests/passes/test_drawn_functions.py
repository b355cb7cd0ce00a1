"""Random functions do the same after scheduling as before, in all that the contract names."""

import re
from collections import Counter
from random import Random

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support.drawn_functions import CLOBBERED, SCRATCH, WHOLE_SLOT, draw_file, outside
from support.drawn_profiles import draw_profile
from support.effort import examples
from support.tools import TARGETS
from support.traced_runs import OTHERS, PRESERVED, runs

import pysched

GCC, CLANG = "GCC: (GNU) 12.2.0", "clang version 22"
# The file's `.ident`, and the user's promises.
STYLES = {
    "by hand": ("", {}),
    "gcc": (GCC, {}),
    "scratch": ("", {"scratch": ",".join(SCRATCH), "memory": "plain"}),
    "abi": (CLANG, {"abi": True, "reserve": "t6"}),
    "abi, plain": (GCC, {"abi": True, "memory": "plain"}),
}


def differences(target, style, seed, level=2, tamper=str, profiled_on=None, **unpromised):
    random = Random(seed)
    producer, promises = STYLES[style]
    follows_abi = "abi" in promises
    source = draw_file(random, target, follows_abi, producer)
    options = {**promises, **unpromised}
    if profiled_on:
        options["profile"] = draw_profile(random, source, target)
    model = profiled_on or target
    result = pysched.schedule(source, target=model, level=level, repair=True, **options)
    assert pysched.check(result.text, target=target).is_clean

    lost = CLOBBERED if follows_abi else SCRATCH * ("scratch" in promises)
    lost = [name for name in lost if name not in ("a0", "a1", promises.get("reserve"))]
    lost += ["v0"] * (follows_abi and target == "r3000a")  # results are in a0 and a1 here
    ending = outside(target, lost)
    numbers = [0, 1, 4, 0x80000000, *(random.getrandbits(32) for _ in range(4))]
    inputs = [{name: random.choice(numbers) for name in PRESERVED + OTHERS} for _ in range(4)]
    before, after = (
        runs(target, text + ending, inputs, device="memory" not in promises)
        for text in (source, tamper(result.text))
    )
    found = set()
    for old, new in zip(before, after, strict=True):
        found |= {name for name, value in old.registers.items() if new.registers[name] != value}
        if not follows_abi:
            for one, other in zip(old.boundaries, new.boundaries, strict=False):
                found |= {f"{n} at a call" for n in one.keys() - lost if one[n] != other[n]}
        found |= {"calls"} if len(old.boundaries) != len(new.boundaries) else set()
        found |= {"data"} if old.data != new.data else set()
        found |= {"below the stack"} if new.strays else set()
        found |= (
            {"accesses"} if old.accesses != new.accesses and "memory" not in promises else set()
        )
    return found - set(lost)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("style", STYLES)
@settings(max_examples=8, phases=[Phase.generate])  # a smaller seed is no simpler
@given(seed=st.integers(0, 1 << 32), level=st.sampled_from([1, 2, 2, 3]))
def test_it_does_the_same(target, style, seed, level):
    assert not differences(target, style, seed, level)


@pytest.mark.parametrize(
    ("target", "model"),
    [("r3000a", "r3000a"), ("rocket-rv32", "vexriscv"), ("rocket-rv32", "cv32e40p")],
)
@settings(examples(20), phases=[Phase.generate])
@given(
    seed=st.integers(0, 1 << 32),
    style=st.sampled_from(list(STYLES)),
    level=st.sampled_from([2, 3]),
)
def test_it_does_the_same_with_any_profile(target, model, style, seed, level):
    assert not differences(target, style, seed, level, profiled_on=model)


@pytest.mark.parametrize(
    ("target", "style"), [("r3000a", "gcc"), *((target, "abi") for target in TARGETS)]
)
def test_the_draws_lose_reloads_and_saves_and_are_proved(target, style):
    producer, promises = STYLES[style]
    lost = Counter()
    for seed in (0, 2, 3, 4):
        source = draw_file(Random(seed), target, "abi" in promises, producer)
        text = pysched.schedule(source, target=target, repair=True, **promises).text
        assert pysched.verify(source, text, target=target, **promises).status == "proved"
        lost += frame_loads(source) - frame_loads(text)
    assert lost.keys() == {"reload", "restore"}


def frame_loads(text):
    offsets = re.findall(r"\bl[wd]\s+\S+, ?(\d+)\(\$?(?:sp|fp|s0|s8|29|30)\)", text)
    return Counter("reload" if int(offset) <= WHOLE_SLOT else "restore" for offset in offsets)


@pytest.mark.parametrize("target", TARGETS)
def test_a_changed_instruction_is_noticed(target):
    assert any(
        differences(target, "gcc", seed, tamper=lambda text: text.replace("\txor", "\tor"))
        for seed in range(8)
    )


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("freedom", "sign"), [({"abi": True}, " at a call"), ({"memory": "plain"}, "accesses")]
)
def test_a_freedom_that_was_not_promised_is_noticed(target, freedom, sign):
    found = (differences(target, "gcc", seed, **freedom) for seed in range(12))
    assert any(each.endswith(sign) for names in found for each in names)
