"""Which instructions a kernel gets. test_random_kernels.py checks what they compute."""

import pytest
from support.kernel_runs import SETUPS, run

import pysched
from pysched.kernel import Kernel, KernelError, f32, i8, i32, i64, ptr, u16, u32, u64

BITS = "+zba,+zbb"


def mnemonics(kernel):
    """Those of the body, but for the copy of the result."""
    lines = kernel.assembly(None, comments=False).splitlines()
    found = [line.split() for line in lines if line[0] == "\t" and line[1] != "."]
    return " ".join(w[0] for w in found if w[0] != "ret" and (w[0], w[-1]) != ("addi", "0"))


@pytest.mark.parametrize(
    ("bits", "features", "type", "body", "expected"),
    [
        (32, BITS, u32, lambda k, a, b: k.rotate_left(a, 7), "rori"),
        (32, BITS, u32, lambda k, a, b: k.rotate_left(a, b), "rol"),
        (64, BITS, u32, lambda k, a, b: k.rotate_right(a, b), "rorw"),
        (32, "", u32, lambda k, a, b: k.rotate_right(a, 39), "srli slli or"),
        (32, "", u64, lambda k, a, b: k.rotate_right(a, 32), ""),
        (32, BITS, u64, lambda k, a, b: k.byte_swap(a), "rev8 rev8"),
        (64, BITS, u32, lambda k, a, b: k.byte_swap(a), "rev8 srai"),
        (32, BITS, i32, lambda k, a, b: b + a * 4, "sh2add"),
        (32, BITS, i32, lambda k, a, b: a * 4 + 1, "slli addi"),
        (64, BITS, i32, lambda k, a, b: b + a * 4, "slliw addw"),
        (64, BITS, u64, lambda k, a, b: b + k.convert(k.convert(a, u32), u64), "addiw add.uw"),
        (32, BITS, i32, lambda k, a, b: a * 5, "sh2add"),
        (32, BITS, i32, lambda k, a, b: ~a & b | ~b, "andn orn"),
        (32, BITS, i32, lambda k, a, b: ~(a ^ b), "xnor"),
        (32, BITS, u32, lambda k, a, b: k.minimum(a, b), "minu"),
        (64, BITS, i32, lambda k, a, b: k.convert(a, i8), "sext.b"),
        (64, BITS, i32, lambda k, a, b: k.convert(a, u16), "zext.h"),
        (32, "", u32, lambda k, a, b: k.add_with_carry(a, b)[1], "add sltu"),
        (32, "", i32, lambda k, a, b: k.convert(a, i64) * k.convert(b, i64), "mulh mul"),
        (32, "", u32, lambda k, a, b: k.convert(a, u64) * k.convert(b, u64), "mulhu mul"),
        (64, "", i64, lambda k, a, b: k.convert(a >> 32, i32), "srai"),
        (32, "", i32, lambda k, a, b: (a ^ b) * (b ^ a), "xor mul"),
    ],
)
def test_instructions(bits, features, type, body, expected):
    k = Kernel("f", f"rocket-rv{bits}", features=features)
    k.ret(body(k, *k.args(type, type)))
    assert mnemonics(k) == expected


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda k: k.rotate_left(k.arg(f32), 1), "a rotation does not apply to f32"),
        (lambda k: k.byte_swap(k.arg(ptr)), "byte_swap does not apply to ptr"),
        (lambda k: k.add_with_carry(k.arg(u32), 1, 2), "a carry is 0 or 1, not 2"),
        (lambda k: k.add_with_carry(k.arg(u32), k.arg(u64)), "expected u32, not u64"),
    ],
)
def test_mistakes(body, message):
    with pytest.raises(KernelError, match=message):
        body(Kernel("f", "rocket-rv32"))


@pytest.mark.parametrize(("distance", "step"), [(12, 4), (13, 4), (-9, -3), (-8, 4), (0, 1)])
def test_a_range_over_pointers_counts_as_python_s_does(distance, step):
    k = SETUPS["rocket-rv32"].kernel()
    p, total = k.arg(ptr), k.var(0)
    with k.range(p, p + distance, step):
        total += 1000
    with k.range(p, p + distance, step) as q:
        total += q - p
    k.ret(total)
    source = "void test(void) { int n = guarded(4096); put(&n, 4); }"
    result = int.from_bytes(run(SETUPS["rocket-rv32"], k.assembly(), source), "little", signed=True)
    assert result == sum(1000 + n for n in range(0, distance, step))


def cubes(restrict):
    k = Kernel("kernel", "rocket-rv32")
    out, values, count = k.arg(ptr), k.arg(ptr, restrict=restrict), k.arg(i32)
    with k.range(count):
        value = k.load(i32, values)
        k.store(value * value * value, out)
        values += 4
        out += 4
    return k


def test_level_3_overlaps_iterations_only_where_memory_allows():
    def first_accesses(text):
        loop = text[text.index("lw") :]
        return [line.split()[0] for line in loop.splitlines() if "(" in line][:2]

    apart, unknown = (cubes(restrict).assembly(3, comments=False) for restrict in (True, False))
    assert first_accesses(apart) == ["lw", "lw"]
    source = """int a[40]; void test(void) {
        for (int n = 0; n < 20; n++) {
            for (int i = 0; i < 40; i++) a[i] = i + 3;
            guarded(a + %d, a, n), put(a, sizeof a);
        }}"""
    for text, distance in ((apart, 20), (unknown, 1)):
        runs = text, cubes(False).assembly(None)
        assert len({run(SETUPS["rocket-rv32"], each, source % distance) for each in runs}) == 1
    cycles = [
        min(loop.cycles / body.count("sw") for loop, body in loops(text))
        for text in (cubes(True).assembly(2, comments=False), apart)
    ]
    assert cycles[1] < 0.7 * cycles[0]


def loops(text):
    for loop in pysched.loops(text, target="rocket-rv32").loops:
        yield loop, text.partition(f"{loop.header}:")[2].partition(loop.header)[0]


def test_a_kernel_displays_as_a_table_with_its_python_escaped():
    k = Kernel("f", "r3000a")
    k.ret(k.arg(i32) << 1)  # <script>
    page = k._repr_html_()
    assert "  sll  " in page
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    k.if_(1)
    assert "this block is not finished" in k._repr_html_()
