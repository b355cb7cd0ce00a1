"""A Kernel reads a model's formulas as the assembler does, and never as Python."""

import ast
import json
from pathlib import Path

import pytest
from support.models import processor

import pysched
from pysched.isa import Macro
from pysched.kernel import Kernel, KernelError, Pattern, i64
from pysched.targets.riscv import lowering
from pysched.targets.riscv.isa import RV64
from pysched.targets.riscv.rocket import RocketRV64


def with_macro(*steps, when=""):
    return processor(
        base=RocketRV64, isa=RV64.extend("X", Macro("bump rd, imm", *steps, when=when))
    )


def with_pattern(pattern):
    isa = RV64.extend("X")
    isa.lowering = type("X", (lowering.RV64,), {"patterns": (pattern, *lowering.RV64.patterns)})
    return processor(base=RocketRV64, isa=isa)


@pytest.mark.parametrize("when", ["ltu(imm, 8)", "divu(imm, 8) == 0", "rd != zero and 8 > imm ^ 0"])
def test_a_condition_holds_where_it_does_for_the_assembler(when):
    target = with_macro("addi rd, rd, srl(imm, 1)", when=when)
    kernel = Kernel("f", target)
    kernel.bump(kernel.reg("a0"), 6)
    assert "addi\ta0, a0, 3" in kernel.assembly(None)
    assert (
        pysched.assemble("bump a0, 6", target, format="bin").data
        == pysched.assemble("addi a0, a0, 3", target, format="bin").data
    )
    with pytest.raises(KernelError, match="bump cannot take"):
        kernel.bump(kernel.reg("a0"), 8)
    with pytest.raises(pysched.AssemblyError):
        pysched.assemble("bump a0, 8", target)


@pytest.mark.parametrize("formula", ["exit(3)", "mem8[imm]", "pc", "imm.real", "print('x')"])
@pytest.mark.parametrize("field", ["when", "steps"])
def test_a_stored_model_holds_only_formulas(field, formula, tmp_path):
    document = json.loads(pysched.model_json(with_macro("addi rd, rd, imm")))
    text = f"1 + {formula}"
    document["instruction_set"]["rows"][0][field] = (
        text if field == "when" else [f"addi rd, rd, {text} + 1"]
    )
    (tmp_path / "m.json").write_text(json.dumps(document))
    with pytest.raises(pysched.ModelError, match=r"m\.json:1:\d+: error: bump: "):
        pysched.load_target(tmp_path / "m.json")


def test_a_pattern_takes_the_same_formulas():
    def added(pattern):
        kernel = Kernel("f", with_pattern(pattern))
        kernel.ret(kernel.arg(i64) + 6)
        return kernel.assembly(None)

    assert "ori\ta0, a0, 3" in added(Pattern("add", "ori d, a, srl(b, 1)", when="ltu(b, 8)"))
    assert "addi\ta0, a0, 6" in added(Pattern("add", "ori d, a, b", when="ltu(b, 4)"))
    with pytest.raises(pysched.ModelError, match="pattern add: `abs\\(b\\)` calls abs"):
        added(Pattern("add", "ori d, a, b", when="abs(b)"))


def test_the_source_never_runs_text_as_python():
    root = Path(__file__).parents[2]
    names = {
        (path.name, node.id)
        for folder in ("pysched", "targets")
        for path in (root / folder).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Name)
    }
    assert not [each for each in names if each[1] in ("eval", "exec", "compile", "__import__")]
