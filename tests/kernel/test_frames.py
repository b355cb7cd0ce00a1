import re

import pytest
from support.kernel_runs import SETUPS, packed, run
from support.tools import TARGETS

from pysched.kernel import Kernel, f64, i32, ptr


@pytest.mark.parametrize(
    ("target", "features", "is_first"),
    [
        ("r3000a", "", True),
        ("r3000a", "-ra-restore-first", False),
        ("mips1", "", False),
        ("mips1", "+ra-restore-first", True),
    ],
)
def test_the_feature_sets_when_the_return_address_is_restored(target, features, is_first):
    k = Kernel("f", target, features=features)
    a, b = k.args(i32, i32)
    k.ret(k.call("g", returns=i32) + a + b)
    for level in (None, 0):
        restored = re.findall(r"lw\s+(\$\d+)", k.assembly(level, comments=False))
        assert sorted(restored) == ["$16", "$17", "$31"]
        assert restored[0 if is_first else -1] == "$31"


@pytest.mark.parametrize("target", TARGETS)
def test_a_leaf_needs_no_frame(target):
    k = Kernel("f", target)
    k.ret(k.arg(i32) + k.arg(i32))
    assert len(re.findall(r"^\t\w", k.assembly(None), re.MULTILINE)) == 2


@pytest.mark.parametrize("target", TARGETS)
def test_slots_and_named_registers_survive_a_call(target):
    setup = SETUPS[target]
    k = setup.kernel()
    kept, slot = k.reg("s3", i32), k.slot(40000)
    k.assign(kept, k.arg(i32))
    k.store(5, slot, 39996, type=i32)
    k.call("double_it", slot + 39996)
    k.ret(kept + k.load(i32, slot, 39996))
    source = """
        void double_it(int *p) { *p *= 2; scramble(); }
        void test(void) { int result = guarded(32); put(&result, 4); }
    """
    assert run(setup, k.assembly(), source) == packed(i32, 42)


def test_scheduling_lowers_pressure_to_avoid_spills():
    k = Kernel("f", "rocket-rv32")
    data = k.arg(ptr)
    k.ret(sum([k.load(i32, data, 4 * n) for n in range(100)]))
    assert "(sp)" in k.assembly(None)
    assert "(sp)" not in k.assembly()


def test_spills_that_do_not_meet_share_slots():
    def frame_bytes(rounds):
        k = Kernel("f", "rocket-rv32")
        data = k.arg(ptr, volatile=True)
        for _ in range(rounds):
            for value in [k.load(i32, data) for _ in range(50)]:
                k.store(value, data)
        return int(re.search(r"sp, sp, -(\d+)", k.assembly())[1])

    assert frame_bytes(20) == frame_bytes(1)


@pytest.mark.parametrize("target", TARGETS[:2])
def test_a_loop_may_be_longer_than_a_branch_reaches(target):
    setup = SETUPS[target]
    k = setup.kernel()
    count, total = k.arg(i32), k.var(0)
    with k.range(count):
        for _ in range(17_000):
            k.assign(total, (total ^ 5) + 3)
    k.ret(total)
    expected = 0
    for _ in range(2 * 17_000):
        expected = (expected ^ 5) + 3
    source = "void test(void) { int result = guarded(2) + guarded(0); put(&result, 4); }"
    assert run(setup, k.assembly(), source) == packed(i32, expected)


@pytest.mark.parametrize("target", TARGETS)
def test_returns_on_both_sides_of_a_call_save_no_register_for_the_result(target):
    setup = SETUPS[target]
    k = setup.kernel()
    n = k.arg(i32)
    with k.if_(n <= 1):
        k.ret(1)
    with k.else_():
        k.ret(n * k.call("kernel", n - 1, returns=i32))
    assert len(re.findall(r"^\ts[wd]\t", k.assembly(), re.MULTILINE)) == 2
    source = "void test(void) { int result = guarded(6); put(&result, 4); }"
    assert run(setup, k.object(), source) == packed(i32, 720)


@pytest.mark.parametrize("abi", ["ilp32", "ilp32f"])
def test_no_float_stays_across_a_call_in_a_register_that_the_abi_does_not_keep(abi):
    k = Kernel("f", "rocket-rv32", abi=abi)
    data, count = k.args(ptr, i32)
    top = k.place(k.label())
    k.call("g")
    k.store(k.load(f64, data) + 0.0, data)
    count -= 1
    k.goto(top, when=count)
    assert not re.search(r"\bfs\d", k.assembly())
