"""Subclasses and features."""

import pytest
from support.models import cycles, named, processor, steps

from pysched import PyschedError, load_target
from pysched.api.pipeline import Pipeline
from pysched.model import Feature, Hazard, ProcResource, ReadAdvance, Replay, WriteRes
from pysched.targets.riscv import reads as R
from pysched.targets.riscv import writes as W
from pysched.targets.riscv.rocket import RocketRV64


def latency(target, mnemonic="mul", values=(), features=""):
    return Pipeline(target, features).issue(f"{mnemonic} a0,a1,a2", values).ready


def test_an_entry_replaces_what_it_times_whatever_its_name():
    class Fast(RocketRV64):
        @WriteRes(W.IMul, latency=3, holds={RocketRV64.IMul: 1})
        class Divide: ...

    assert [latency(Fast, op) for op in ("mul", "mulw", "div")] == [3, 4, 33]
    assert latency(RocketRV64) == 4


def test_a_name_used_twice_in_a_class_loses_no_entry():
    class Twice(RocketRV64):
        for write, count in ((W.IMul, 2), (W.IDiv, 5)):

            @WriteRes(write, latency=count)
            class Faster: ...

    assert [latency(Twice, op) for op in ("mul", "div")] == [2, 5]


def test_a_replaced_unit_serves_inherited_entries():
    class TwoDividers(RocketRV64):
        @ProcResource(units=2)
        class IDiv: ...

    assert cycles(TwoDividers, "div a0,a1,a2; div a3,a1,a2; div a4,a1,a2") == [0, 1, 33]


def test_settings_are_inherited_one_by_one():
    class Wide(RocketRV64, issue_width=2): ...

    assert Wide.model().settings == {**RocketRV64.model().settings, "issue_width": 2}
    assert (Wide.name, RocketRV64.name) == ("Wide", "rocket-rv64")


def test_a_mixin_overrides_the_classes_after_it():
    class Quick:
        @WriteRes(W.IMul, latency=2)
        class Multiply: ...

    class Mixed(Quick, RocketRV64): ...

    assert latency(Mixed) == 2


def test_advances_go_by_read_and_hazards_and_rules_by_name():
    base = processor(
        WriteRes(W.IMul, latency=6),
        ReadAdvance(R.IALU, R.StoreData, cycles=2),
        named("Gap", Hazard(W.IDiv, gap=2)),
        named("Again", Replay(W.LDD, after=[W.STD], distance=1, penalty=5)),
    )
    child = processor(
        ReadAdvance(R.IALU, cycles=4),
        named("Gap", Hazard(W.IDiv, gap=1)),
        named("Again", Replay(W.LDD, after=[W.STD], distance=1, penalty=2)),
        base=base,
    )
    assert cycles(child, "mul a0,a1,a2; add a3,a0,a0") == [0, 2]
    assert cycles(child, "mul a0,a1,a2; sd a0,0(sp)") == [0, 4]
    assert steps(child, "div a0,a1,a2; add a3,a0,a0")[1].nops == 1
    assert cycles(child, "sd a0,0(sp); ld a1,0(a2)") == [0, 3]


def test_variants_in_subclasses():
    base = processor(
        WriteRes(W.IMul, latency=2, when="fits(first, 8)"),
        WriteRes(W.IMul, latency=4, when="fits(first, 16)"),
        WriteRes(W.IMul, latency=7, only=["mulh"]),
        WriteRes(W.IMul, latency=9),
    )

    def latencies(entry):
        child = processor(entry, base=base)
        return [latency(child, values=[x]) for x in (0, 1, 999, 1 << 20)] + [latency(child, "mulh")]

    assert latencies(WriteRes(W.IMul, latency=3)) == [3, 3, 3, 3, 3]
    assert latencies(WriteRes(W.IMul, latency=5, when="fits(first, 16)")) == [2, 2, 5, 9, 7]
    assert latencies(WriteRes(W.IMul, latency=1, when="first == 0")) == [1, 2, 4, 9, 7]


SWITCHED = processor(
    Feature("fast"),
    Feature("faster", implies=["fast"]),
    Feature("fastest", implies=["faster"]),
    WriteRes(W.IMul, latency=2, feature="fast"),
    WriteRes(W.IMul, latency=8),
)


@pytest.mark.parametrize(
    ("switches", "on"),
    [
        ("", ""),
        ("+fastest", "fast faster fastest"),
        ("+fastest,-faster", "fast"),
        ("+fastest,-fast", ""),
        ("-fast, +faster", "fast faster"),
        ("fast,", "fast"),
    ],
)
def test_features_imply_each_other(switches, on):
    assert SWITCHED.model(switches).features - set("mafdc") == set(on.split())
    assert latency(SWITCHED, features=switches) == (2 if on else 8)


def test_a_subclass_changes_which_features_are_on():
    child = processor(base=SWITCHED, features="+faster,-f")
    assert child.model().features == {"m", "a", "c", "fast", "faster"}
    assert [latency(child, features=switches) for switches in ("", "-fast")] == [2, 8]


def test_features_may_imply_each_other_in_a_circle():
    toy = processor(Feature("x", implies=["y"]), Feature("y", implies=["x"]))
    assert {"x", "y"} <= toy.model("+x").features
    assert not {"x", "y"} & toy.model("+x,-y").features


def test_a_feature_that_is_off_takes_its_instructions_away():
    with pytest.raises(PyschedError, match="has no such instruction: mul"):
        latency("rocket-rv64", features="-m")


def test_an_unknown_feature_gets_a_suggestion():
    with pytest.raises(PyschedError, match=r"no feature fats\nhelp: did you mean fast\?"):
        load_target(SWITCHED, "+fats")
