"""`pysched.variant`, and the tables that processors with one instruction set share."""

import gc

import pytest

import pysched
from pysched import ModelError, ProcResource, WriteRes
from pysched.isa import Format, InstructionSet, Op, RegisterFile, SchedWrite, Syntax
from pysched.tables import compile as compiler
from pysched.targets.mips import writes as M
from pysched.targets.riscv import isa, rocket
from pysched.targets.riscv import writes as W


def wait(target, first="mul a0, a1, a2", second="add a0, a0, a0"):
    pipeline = pysched.Pipeline(target)
    pipeline.issue(first)
    return pipeline.issue(second).cycle


def test_a_variant_is_the_subclass():
    class Fast(rocket.RocketRV32, issue_width=2, features="-f", name="fast"):
        @ProcResource(2)
        class IMul: ...

        @WriteRes(W.IMul, latency=2, holds={IMul: 1})
        class Multiply: ...

    variant = pysched.variant(
        "rocket-rv32",
        IMul=ProcResource(2),
        Multiply=WriteRes(W.IMul, latency=2, holds={"IMul": 1}),
        issue_width=2,
        features="-f",
        name="fast",
    )
    assert pysched.model_tablegen(variant).text == pysched.model_tablegen(Fast).text
    assert wait(variant) == 2


def test_a_sweep_compiles_the_instructions_once_and_keeps_its_variants_apart():
    base = pysched.load_target("rocket-rv32", "-a")
    pysched.variant(base)
    before = compiler._compile_instructions.cache_info().misses
    formulas = [WriteRes(W.IMul, latency=f"{n} + (first & 0)", assume=n) for n in range(1, 30)]
    variants = [pysched.variant(base, entry) for entry in formulas]
    assert compiler._compile_instructions.cache_info().misses == before
    compiler._compile_instructions.cache_clear()
    gc.collect()
    assert list(map(wait, variants)) == list(range(1, 30))
    assert wait(base) == 4
    assert "a" not in variants[0].model.features


def test_hazards_and_features_are_a_variant_s_own():
    longer = pysched.variant("mips1", Later=pysched.Hazard(M.Load, gap=2))
    source = ".set noreorder\nlw $2, 0($4)\nnop\naddu $2, $2, $2\n"
    assert not pysched.check(source, target=longer).is_clean
    assert pysched.check(source, target="mips1").is_clean
    lacking = pysched.variant("rocket-rv32", features="-m")
    assert not pysched.check("mul a0, a0, a0\n", target=lacking).is_clean
    assert pysched.check("mul a0, a0, a0\n", target=pysched.variant("rocket-rv32")).is_clean


@pytest.mark.parametrize(
    ("entries", "keywords", "message"),
    [
        ([3], {}, "expected an entry"),
        ([ProcResource()], {}, "a unit needs a name"),
        ([], {"isue_width": 2}, "did you mean issue_width"),
        ([], {"features": "+q"}, "has no feature q"),
        ([WriteRes(W.IMul, holds={"Nothing": 1})], {}, "has no unit Nothing"),
        ([WriteRes(W.IMul, when="immediate == 0")], {}, "needs an immediate"),
    ],
)
def test_a_mistake_is_reported_in_the_caller_s_file(entries, keywords, message):
    with pytest.raises(ModelError, match=message) as caught:
        pysched.variant("rocket-rv32", *entries, **keywords)
    assert caught.value.diagnostic.location.file == __file__


def test_json_text_is_a_target():
    text = pysched.model_json(pysched.variant("rocket-rv32", WriteRes(W.IMul, latency=9)))
    assert wait(text) == wait(f"\ufeff\r\n {text}") == 9
    with pytest.raises(ModelError, match="<json>:1"):
        pysched.load_target("{oops")


def test_an_incomplete_model_may_time_only_some_of_a_write_s_rows():
    class Sparse(isa.RiscV, isa=isa.RV64, complete_model=False):
        @WriteRes(W.IMul, only=["mulh"], latency=5)
        class High: ...

        @WriteRes(W.LDW, only=["lwu"], latency=2)
        class Unsigned: ...

    firsts = "mulh a0, a1, a2", "mul a0, a1, a2", "lwu a0, 0(a1)", "lw a0, 0(a1)"
    assert [wait(Sparse, first) for first in firsts] == [5, 1, 2, 4]


def test_a_long_comment_mark_and_two_writes_are_model_errors():
    write, registers = SchedWrite("A"), [RegisterFile("r", ["r0"])]
    with pytest.raises(ModelError, match="a comment starts with one character, not '//'"):
        InstructionSet("x", bits=32, registers=registers, rows=[], syntax=Syntax(comment="//"))
    with pytest.raises(ModelError, match=r"nop needs one SchedWrite, not \(A, A\)"):
        Op("nop", Format(""), "", (write, write))


def test_a_model_displays_as_tables_with_its_text_escaped():
    class Odd(rocket.RocketRV32, name="<b>"):
        @WriteRes(W.IMul, latency=17)
        class Multiply:
            """<script>"""

    page = Odd._repr_html_()
    assert page == pysched.load_target(Odd)._repr_html_()
    assert all(each in page for each in ("&lt;b&gt;", "&lt;script&gt;", ">17</td>"))
    assert not any(each in page for each in ("<b>", "<script>"))
    assert all("Latency" in each._repr_html_() for each in pysched.list_targets().values())
    assert pysched.Processor._repr_html_() is None
