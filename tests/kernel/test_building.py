import math
import re
import struct
import sys
from functools import partial

import pytest
from support.kernel_runs import SETUPS, packed, run
from support.tools import TARGETS

import pysched
from pysched.isa import Keyword, Register
from pysched.kernel import Kernel, KernelError, f32, f64, i8, i32, i64, ptr, u32


def accesses(kernel):
    return re.findall(r"^\t([ls]w)\t\S+, (-?\d+)\(", kernel.assembly(), re.MULTILINE)


def unset_on_one_path(k, x, p):
    with k.if_(x):
        inner = x + 1
    k.store(inner, p)


def changed_in_a_loop(k, x, p):
    total = x + 1
    with k.range(x):
        total += 1


def changed_counter(k, x, p):
    with k.range(x) as i:
        i += 1


def missing_return(k, x, p):
    with k.if_(x):
        k.ret(x)


def stray_else(k, x, p):
    with k.else_():
        pass


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda k, x, p: x + k.convert(x, u32), "expected i32, not u32"),
        (lambda k, x, p: x + 0.5, "0.5 does not fit in i32"),
        (lambda k, x, p: x + 2**32, "4294967296 does not fit in i32"),
        (lambda k, x, p: x + "1", "expected a number or a kernel's value"),
        (lambda k, x, p: x << 32, "a shift by 32 is outside 0 to 31"),
        (lambda k, x, p: x / 0, "division by zero"),
        (lambda k, x, p: x // 2, "`//` rounds down"),
        (lambda k, x, p: p * 2, "`*` does not apply to ptr"),
        (lambda k, x, p: p + p, "does not apply to ptr and ptr"),
        (lambda k, x, p: 1 if x < 3 else 2, "not known while Python runs"),
        (lambda k, x, p: range(x), "not known while Python runs"),
        (lambda k, x, p: list(k.range(x)), "a kernel's loop is a `with` block"),
        (lambda k, x, p: k.if_(x), "this block is not finished"),
        (lambda k, x, p: k.while_(x < 3), "must be a function"),
        (lambda k, x, p: k.break_(), "outside any loop"),
        (lambda k, x, p: k.goto(k.label()), "never placed"),
        (lambda k, x, p: k.place(k.place(k.label())), "already placed"),
        (lambda k, x, p: k.assign(x + 1, 2), "is not a variable"),
        (lambda k, x, p: k.load(i32, x), "expected ptr, not i32"),
        (lambda k, x, p: k.load(int, p), "expected a type"),
        (lambda k, x, p: k.store(1, p), "width of 1 is not evident"),
        (lambda k, x, p: k.arg(i8), "i8 exists only in memory"),
        (lambda k, x, p: k.arg(i32, restrict=True), "only a pointer"),
        (lambda k, x, p: k.bitcast(x, f64), "their sizes differ"),
        (lambda k, x, p: k.slot(-4), "a slot cannot have -4 bytes"),
        (lambda k, x, p: k.call("f; ebreak"), "is not a symbol"),
        (lambda k, x, p: k.lui("%hi(f)\nebreak"), "lui cannot take"),
        (lambda k, x, p: k.addi(x, 5000), "addi cannot take (<i32 %0>, 5000)"),
        (lambda k, x, p: k.adid(x, 5), "has no instruction adid\nhelp: did you mean add"),
        (lambda k, x, p: k.reg("t9"), "no register bank has t9"),
        (lambda k, x, p: k.ret(k.multiply_high(k.arg(i64), 3)), "cannot do mulh(i64, i64) -> i64"),
        (lambda k, x, p: x + Kernel("g", "r3000a").arg(i32), "belongs to another kernel"),
        (lambda k, x, p: Kernel("g", "rocket"), "unknown target rocket"),
        (lambda k, x, p: Kernel("g", "r3000a", abi="n32"), "no calling convention n32"),
        (lambda k, x, p: Kernel("g", "rocket-rv32", features="-m").mul(1), "needs the feature m"),
        (lambda k, x, p: (k.call("g"), k.code()), "`g`"),
        (lambda k, x, p: k.object(flags="-EB"), "kernels are little-endian"),
        (lambda k, x, p: (k.ret(), k.ret(x)), "an earlier ret of f has no value"),
        (unset_on_one_path, "may be read before it is set"),
        (changed_in_a_loop, "is not a variable"),
        (changed_counter, "counter cannot be changed"),
        (missing_return, "every path must end in `ret`"),
        (stray_else, "straight after an if_ block"),
    ],
)
def test_a_mistake_is_reported_at_the_line_that_made_it(build, message):
    k = Kernel("f", "rocket-rv32")
    with pytest.raises(pysched.PyschedError, match=re.escape(message)) as caught:
        build(k, *k.args(i32, ptr))
        k.assembly()
    file, line, _ = caught.value.diagnostic.location
    assert file == __file__
    assert line in {number for *_, number in build.__code__.co_lines()}


def test_listings_carry_the_python_lines():
    k = Kernel("f", "r3000a")
    product, line = k.arg(i32) * k.arg(i32), sys._getframe().f_lineno
    k.ret(product)
    assert re.search(rf"mflo.*# test_building.py:{line}: product, line = k.arg", k.assembly())


def test_kernels_share_no_state_and_can_be_written_twice():
    first, second = Kernel("f", "rocket-rv32"), Kernel("f", "rocket-rv32")
    values = [(k, k.arg(i32)) for k in (first, second)]
    for k, value in values:
        with k.range(value):
            value *= 3
    for k, value in values:
        k.ret(value)
    assert first.assembly() == first.assembly() == second.assembly()


def copier(**options):
    k = Kernel("f", "rocket-rv32")
    to, source = k.arg(ptr, **options), k.arg(ptr)
    for n in range(2):
        k.store(k.load(i32, source, 4 * n), to, 4 * n)
    return k


def test_only_restrict_lets_a_load_pass_a_store():
    assert [kind for kind, _ in accesses(copier())] == ["lw", "sw", "lw", "sw"]
    assert [kind for kind, _ in accesses(copier(restrict=True))] == ["lw", "lw", "sw", "sw"]
    assert accesses(copier(restrict=True, volatile=True)) == accesses(copier())


def test_a_pointer_that_may_be_either_of_two_aliases_both():
    k = Kernel("f", "rocket-rv32")
    first, second, which = k.args(ptr, ptr, i32, restrict=True)
    either = k.var(first)
    with k.if_(which):
        k.assign(either, second)
    for n in range(2):
        k.store(k.load(i32, first, 4 * n), either, 4 * n)
    assert [kind for kind, _ in accesses(k)] == ["lw", "sw", "lw", "sw"]


@pytest.mark.parametrize("device", ["argument", "address", "load"])
def test_volatile_loads_are_all_kept_in_order(device):
    k = Kernel("f", "rocket-rv32")
    base = k.pointer(0x10000) if device == "address" else k.arg(ptr, volatile=device == "argument")
    port = k.var(base + k.arg(i32))
    _, late, urgent = (k.load(i32, port, 4 * n, volatile=device == "load") for n in range(3))
    k.ret(urgent * urgent * urgent + late)
    assert accesses(k) == [("lw", "0"), ("lw", "4"), ("lw", "8")]


def test_a_preserved_register_that_no_frame_saves_is_refused():
    k = Kernel("f", "mips1", features="+fpu")
    with pytest.raises(KernelError, match="f20 must be preserved"):
        k.mtc1(k.arg(i32), "$f20")


@pytest.mark.parametrize(("target", "features"), [*((t, "") for t in TARGETS), ("mips1", "+fpu")])
def test_every_row_is_a_method(target, features):
    loaded = pysched.load_target(target, features)
    tried = 0
    for op in loaded.model.isa.ops:
        if not loaded.model.has(op) or op.when:
            continue
        k = Kernel("f", loaded)
        operands = []
        for each in op.format.operands:
            if isinstance(each, Register):
                operands.append(each.file.spellings[0][each.numbers[min(6, len(each.numbers) - 1)]])
            elif isinstance(each, Keyword):
                operands.append(next(iter(each.words)))
            elif each.relative or each.limits[0] > each.limits[1]:
                operands.append(f"{each.accepts[0]}(far)" if each.accepts[0] else "far")
            else:
                operands.append(each.multiple)
        name = op.mnemonic.replace(".", "_") + "_"
        (partial(k.emit, op.mnemonic) if hasattr(Kernel, name) else getattr(k, name))(*operands)
        assert f"\t{op.mnemonic}" in k.assembly(None)
        assert not pysched.check(k.assembly(), target=loaded).findings
        tried += 1
    assert tried > 60


def test_rows_and_macros_mix_with_generic_operations():
    setup = SETUPS["r3000a"]
    k = setup.kernel()
    data, total = k.arg(ptr), k.li(0x12340000 + 5)
    count, word, top = k.move(k.const(3)), k.var(0), k.label()
    k.place(top)
    k.lwl(word, 4, data)
    k.lwr(word, 1, data)
    k.multu(word, count)
    k.addu(total, total, k.mflo())
    k.addiu(count, count, -1)
    k.bnez(count, top)
    k.ret(k.rol(total, 8) + 1)
    source = """
        _Alignas(4) char bytes[8] = {0, 7, 0, 0, 1};
        void test(void) { int result = guarded(bytes); put(&result, 4); }
    """
    total = 0x12340005 + 6 * 0x01000007
    assert run(setup, k.assembly(), source) == packed(i32, (total << 8 | total >> 24) + 1)


def test_a_named_register_is_still_set_at_a_call():
    k = Kernel("f", "r3000a")
    k.assign(k.reg("$t1"), 0x3F)
    k.call(k.pointer(0xA0))
    assert re.search(r"\$9, \$0, 63", k.assembly())


@pytest.mark.parametrize("target", ["rocket-rv32", "rocket-rv64"])
def test_floating_point_operations_that_need_hardware(target):
    setup = SETUPS[target]
    k = setup.kernel()
    out, x, y = k.args(ptr, f64, f32)
    results = [
        k.sqrt(x),
        k.fma(x, x, -4.0),
        k.minimum(x, 1.5) + k.maximum(x, 1.5) * 4,
        k.convert(k.fsgnjn_s(y, y) * 2, f64),
        k.bitcast(k.bitcast(x, i64) + 1, f64),
        k.convert(k.sqrt(-x) != k.sqrt(-x), f64) + k.convert(k.sqrt(-x) >= 0, f64),
    ]
    for n, value in enumerate(results):
        k.store(value, out, 8 * n)
    source = """
        void guarded(double *, double, float);
        void test(void) { double out[6]; guarded(out, 2 + 0x1p-40, 3); put(out, 48); }
    """
    x = 2 + 2**-40
    expected = math.sqrt(x), 2**-38 + 2**-80, 1.5 + 4 * x, -6, math.nextafter(x, 3), 1
    assert struct.unpack("<6d", run(setup, k.assembly(), source)) == expected


@pytest.mark.parametrize("target", TARGETS)
def test_ranges_count_as_pythons_do(target):
    bounds = [(0, 10, 3), (10, 0, -1), (5, 5, 1), (7, 2, 2), (9, -4, -5), (-3, 4, 1)]
    setup = SETUPS[target]
    k = setup.kernel()
    zero, digest = k.arg(i32), k.var(0)
    expected = 0
    for start, stop, step in bounds:
        for shift in (0, zero):
            with k.range(start + shift, stop + shift, step) as i:
                k.assign(digest, digest * 31 + i)
            for n in range(start, stop, step):
                expected = expected * 31 + n
    k.ret(digest)
    source = "void test(void) { int result = guarded(0); put(&result, 4); }"
    assert run(setup, k.assembly(), source) == packed(i32, expected)


def test_a_frame_with_too_few_registers_is_an_error():
    k = Kernel("f", "rocket-rv32")
    data = k.arg(ptr)
    for name in [
        f"{kind}{n}" for kind, count in (("t", 7), ("s", 12), ("a", 7)) for n in range(count)
    ]:
        k.reg(name)
    k.store(k.load(i32, data) + k.load(i32, data, 4), data)
    with pytest.raises(KernelError, match="no register is left"):
        k.assembly()
