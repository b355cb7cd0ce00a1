import re

import pytest

from pysched import ModelError, PyschedError, load_target, model_banks, variant
from pysched.kernel import (
    INVALID_MAPPING,
    Kernel,
    KernelError,
    RegBankInstrMapping,
    RegBankMappingRule,
    RegBankOperandMapping,
    RegBankTypeMapping,
    f32,
    f64,
    i32,
    i64,
    ptr,
)
from pysched.kernel import opcodes as G
from pysched.kernel.banks import BankTable
from pysched.targets.riscv import isa
from pysched.targets.riscv.lowering import FPR, GPR, RV32
from pysched.targets.riscv.rocket import RocketRV32

IN_GPR, IN_FPR = [RegBankTypeMapping(GPR, 0)], [RegBankTypeMapping(FPR, 0)]


def table(opcode, *rules, bits=32, features="f d"):
    return BankTable([RegBankInstrMapping([opcode], rules)], bits, frozenset(features.split()))


def processor_with(lowering):
    return variant(RocketRV32, isa=isa.RV32.extend("changed", lowering=lowering))


def mnemonics(kernel):
    lines = kernel.assembly(None, comments=False).splitlines()
    return [line.split()[0] for line in lines if line.startswith("\t") and line[1] != "."]


@pytest.mark.parametrize(
    ("opcodes", "mappings", "message"),
    [
        ([], [IN_GPR], "needs at least one opcode"),
        ([G.ADD], [], "needs at least one rule"),
        ([G.ADD, G.SHL], [IN_GPR], r"differ in shape: add is `type0 = \(type0, type0\)`, but shl"),
        ([G.SHL], [IN_GPR], "leaves type index 1 of shl uncovered"),
        ([G.ADD], [[*IN_GPR, RegBankTypeMapping(GPR, 1)]], "type index 1, which add does not"),
        ([G.SUM], [[RegBankOperandMapping(GPR, n) for n in (0, 1)]], "index 0 of sum uncovered"),
        (["add"], [IN_GPR], "'add' is not a generic opcode"),
    ],
)
def test_a_bad_mapping_is_refused_when_its_class_is_defined(opcodes, mappings, message):
    with pytest.raises(ModelError, match=message) as caught:

        @RegBankInstrMapping(opcodes, [RegBankMappingRule(each) for each in mappings])
        class Bad: ...

    assert caught.value.diagnostic.location.file == __file__


def test_rules_have_defaults_and_distinct_ids():
    rule = RegBankMappingRule(IN_GPR)
    assert (rule.cost, rule.priority, rule.predicate) == (1, 0, None)

    class Extended(RV32):
        extra = RegBankInstrMapping([G.ADD], [rule])

    rules = {each for mapping in Extended.mappings for each in mapping.rules}
    assert sorted(each.id for each in rules) == list(range(1, len(rules) + 1))
    assert rule.id == len(rules)


def test_priority_comes_before_cost_and_equals_are_alternatives():
    cheap, dear = RegBankMappingRule(IN_GPR), RegBankMappingRule(IN_FPR, cost=9)
    urgent = RegBankMappingRule(IN_FPR, cost=50, priority=1)
    assert [m.rule for m in table(G.COPY, dear, cheap).lookup(G.COPY, (32, 32))] == [cheap, dear]
    assert [m.rule for m in table(G.COPY, cheap, urgent).lookup(G.COPY, (32, 32))] == [urgent]


def test_sizes_features_and_splitting_decide_what_matches():
    whole, split = RegBankMappingRule(IN_GPR), RegBankMappingRule([IN_GPR[0]._replace(split=True)])
    assert table(G.COPY, whole).lookup(G.COPY, (64, 64)) == (INVALID_MAPPING,)
    assert not INVALID_MAPPING.is_valid
    assert table(G.COPY, split).lookup(G.COPY, (64, 64))[0].parts == (2, 2)
    assert table(G.COPY, split, bits=64).lookup(G.COPY, (64, 64))[0].parts == (1, 1)
    assert table(G.SUM, split).lookup(G.SUM, (64,) * 7)[0].banks == (GPR,) * 7
    for rule, features, is_valid in (
        (RegBankMappingRule(IN_FPR), "", False),
        (RegBankMappingRule(IN_GPR, feature="f -d"), "f", True),
        (RegBankMappingRule(IN_GPR, feature="f -d"), "f d", False),
        (RegBankMappingRule(IN_GPR, bits=64), "", False),
    ):
        found = table(G.COPY, rule, features=features).lookup(G.COPY, (32, 32))
        assert found[0].is_valid == is_valid


def test_a_predicate_sees_types_and_registers_and_can_place_one_operand():
    seen = []

    def stores_a_float(operands):
        seen.append([(each.type, each.register[:2]) for each in operands])
        return operands[0].type is f32

    class Lowering(RV32):
        @RegBankMappingRule(
            [*IN_GPR, RegBankTypeMapping(GPR, 1), RegBankOperandMapping(FPR, 0)],
            priority=1,
            predicate=stores_a_float,
        )
        class FloatStore: ...

        @RegBankInstrMapping([G.STORE], [FloatStore])
        class Stores: ...

    k = Kernel("f", processor_with(Lowering))
    number = k.arg(i32)
    k.store(k.bitcast(number, f32), k.reg("t0", ptr))
    k.store(number, k.reg("t0", ptr), 4)
    assert mnemonics(k) == ["fmv.w.x", "fsw", "sw", "ret"]
    assert seen[1] == [(i32, "%0"), (ptr, "t0")]
    assert "FloatStore (if its predicate holds)" in model_banks(k.target)


def test_a_loaded_value_goes_straight_to_the_bank_that_uses_it_round_a_loop():
    k = Kernel("f", "rocket-rv64")
    data, count = k.args(ptr, i32)
    previous, total = k.var(k.load(f32, data)), k.var(k.load(f32, data, 4))
    with k.range(count):
        following = k.var(k.load(f32, data, 8))
        total += previous
        k.assign(previous, following)
        data += 4
    k.ret(total)
    found = mnemonics(k)
    assert found.count("flw") == 3
    assert not [name for name in found if name.startswith("fmv") or name == "lw"]


def test_cost_picks_the_bank_of_a_value_that_is_only_moved():
    def moved(type, use=lambda k, value: value):
        k = Kernel("f", "rocket-rv32")
        data = k.arg(ptr)
        k.store(use(k, k.load(type, data)), data, 8)
        return mnemonics(k)[:-1]

    assert moved(i64) == ["fld", "fsd"]
    assert moved(f32, lambda k, value: k.bitcast(value, i32) + 1) == ["lw", "addi", "sw"]
    assert moved(i32, lambda k, value: -k.bitcast(value, f32)) == ["flw", "fsgnjn.s", "fsw"]


@pytest.mark.parametrize(("features", "expected"), [("", "fadd.d"), ("-d", "__adddf3")])
def test_soft_float_follows_the_features(features, expected):
    k = Kernel("f", "rocket-rv32", features=features)
    k.ret(k.arg(f64) + 1.0)
    assert expected in k.assembly()


def test_no_matching_rule_names_the_operation_and_its_types():
    k = Kernel("f", "r3000a")
    k.ret(k.sqrt(k.arg(f64)))
    with pytest.raises(KernelError, match=r"error: r3000a cannot do fsqrt\(f64\) -> f64"):
        k.assembly()


def test_the_table_lists_shapes_banks_and_sizes():
    rows = [line.split() for line in model_banks("rocket-rv32").splitlines()]
    assert ["GPR:2x32,", "GPR:2x32,", "GPR:2x32", "1", "0", "2", "Integer"] in rows
    assert "FPR" not in model_banks(load_target("rocket-rv32", "-f"))
    with pytest.raises(PyschedError, match="has no register banks"):
        model_banks(processor_with(object))


def test_a_rule_keeps_the_id_that_it_is_given():
    given = RegBankMappingRule(IN_GPR, priority=1, id=3, name="Mine")

    class Mine(RV32):
        mine = RegBankInstrMapping([G.ADD], [given])

    ids = [rule.id for rule in {rule for each in Mine.mappings for rule in each.rules}]
    assert given.id == 3
    assert len(set(ids)) == len(ids)
    assert re.search(r" 3 +1 +1  Mine", model_banks(processor_with(Mine)))
    with pytest.raises(ModelError, match="two rules have the id 3"):

        class Twice(Mine):
            other = RegBankInstrMapping([G.SUB], [RegBankMappingRule(IN_GPR, id=3)])

    with pytest.raises(ModelError, match="id must be a whole number"):
        RegBankMappingRule(IN_GPR, id=0)
