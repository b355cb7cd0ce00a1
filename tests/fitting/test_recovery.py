"""`fit` recovers a model from nothing but the cycles that `run` counts on it."""

import random

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import pysched
from pysched.targets.riscv import reads as R
from pysched.targets.riscv import writes as W
from pysched.targets.riscv.isa import RV32, RiscV

LOADS, STORES = (W.LDB, W.LDH, W.LDW), (W.STB, W.STH, W.STW)


def drawn_model(seed):
    draw = random.Random(seed)
    number, flip = draw.randint, lambda: draw.random() < 0.5
    multiply, divide = number(2, 9), number(3, 9)
    stalls = [{"holds": {"Unit": "latency"}}, {"blocks": "latency - 1"}]
    formula = draw.choice(["clz(second)", "(clz(first) >> 1)", "(8 if fits(first, 9) else 20)"])
    entries = [
        pysched.WriteRes(*LOADS, latency=number(1, 4)),
        pysched.WriteRes(W.ShiftImm, W.ShiftReg, latency=number(1, 3)),
        pysched.WriteRes(W.IMul, latency=multiply, **draw.choice([{}, *stalls])),
        pysched.WriteRes(
            W.IDiv, W.IRem, latency=f"{divide} + {formula}", assume=20, **draw.choice(stalls)
        ),
        pysched.BranchCost(forward=(number(0, 4), number(0, 1)), backward=(number(0, 4), 2)),
        pysched.JumpCost(jump=number(0, 3), indirect=number(0, 4)),
    ]
    shapes = [
        {"size": 1024, "line": 1 << number(4, 6), "ways": number(1, 2), "miss": number(5, 30)}
        for _ in range(2)
    ]
    optional = [
        pysched.OverwriteInterlock(),
        pysched.ReadAdvance(R.MemBase, cycles=-1),
        pysched.Replay(
            *LOADS, after=STORES, distance=(1, 2), penalty=number(2, 6), same_address=True
        ),
        pysched.InstructionCache(**shapes[0]),
        pysched.DataCache(**shapes[1], write_allocate=flip()),
    ]
    entries += [entry for entry in optional if flip()]
    return pysched.variant(
        RiscV, *entries, isa=RV32, complete_model=False, features="-a,-f,-c",
        Unit=pysched.ProcResource(),
    )  # fmt: skip


def fitted_to(target, isa="rv32im", **options):
    return pysched.fit(isa, lambda elf: pysched.run(elf, target).cycles, sequences=25, **options)


def outside_the_pipeline(target):
    model = target.model
    entries = model.branch_cost, model.jump_cost, model.instruction_cache, model.data_cache
    return [entry and {**vars(entry), "name": "", "location": ""} for entry in entries]


@settings(
    max_examples=max(settings.default.max_examples // 100, 1),
    phases=[Phase.generate],
    deadline=None,
)
@given(st.integers(0, 1 << 32))
def test_a_drawn_model_is_recovered(seed):
    target = drawn_model(seed)
    fitted = fitted_to(target, memory=8192)
    assert not fitted.unexplained, fitted.source
    assert outside_the_pipeline(fitted.target) == outside_the_pipeline(target)


def test_hazards_are_inherited_and_slow_memory_is_found(tmp_path):
    fitted = fitted_to(pysched.load_target("r3000a"), "mips1", memory=256)
    assert fitted.error < 0.01 and "those of mips1" in str(fitted)
    (tmp_path / "model.py").write_text(fitted.source)
    model = pysched.load_target(f"{tmp_path}/model.py:Fitted").model
    assert [region.load for region in model.regions] == [7]
    assert model.hazards == pysched.load_target("mips1").model.hazards


BASE = """
from pysched.isa import Op, SchedRead, SchedWrite
from pysched.targets.riscv.integer import R_TYPE
from pysched.targets.riscv.isa import RV32, RiscV

MEAN = Op("mean", R_TYPE, "rd = rs1 + rs2 >> 1", SchedWrite("Mean"), SchedRead("Term"), opcode=11)

class Base(RiscV, isa=RV32.extend("Mine", MEAN), complete_model=False, features="-m,-a,-f,-c"): ...
"""


def test_an_instruction_of_ones_own_on_a_dual_issue_core(tmp_path):
    folder = tmp_path / 'odd "name\\'
    folder.mkdir()
    (folder / "base.py").write_text(BASE)
    base = pysched.load_target(f"{folder}/base.py:Base")
    mean = base.model.isa.ops[-1]
    machine = pysched.variant(
        base,
        pysched.WriteRes(mean.write, latency=5),
        pysched.WriteRes(*LOADS, latency=3, holds={"Port": 1}),
        pysched.WriteRes(*STORES, holds={"Port": 1}),
        pysched.ReadAdvance(mean.reads, cycles=-1),
        Port=pysched.ProcResource(),
        issue_width=2,
    )
    fitted = fitted_to(machine, f"{folder}/base.py:Base", memory=256)
    assert not fitted.unexplained, fitted.source
    (tmp_path / "model.py").write_text(fitted.source)
    pipeline = pysched.Pipeline(f"{tmp_path}/model.py:Fitted")
    assert [pipeline.issue("mean a0, a0, a0").cycle for _ in range(2)] == [0, 6]
