"""Targets, results, errors and kernels cross into other processes."""

import multiprocessing
import pickle
import sys

import pytest
from support.executables import executable

import pysched
from pysched import Diagnostic, Location, WriteRes
from pysched.isa import Op
from pysched.kernel import f32, i32, ptr
from pysched.targets.riscv import integer, isa, rocket
from pysched.targets.riscv import writes as W

LOOP = """f: li a2, 100
.L1: lw a1, 0(a0)
mul a1, a1, a1
add a3, a3, a1
addi a0, a0, 4
addi a2, a2, -1
bnez a2, .L1
ret
"""


FETCH = pysched.SchedWrite("Fetch")


class Accelerator(pysched.Processor):
    @WriteRes(FETCH, latency=3)
    class Slow: ...


def copied(value):
    return pickle.loads(pickle.dumps(value))


def described(target):
    return pysched.model_tables(target), pysched.schedule(LOOP, target=target).summary()


def targets(folder):
    class Local(rocket.RocketRV32, isa=isa.RV32, issue_width=2):
        @WriteRes(W.LDW, latency=7)
        class Load: ...

    row = Op("mix", integer.R_TYPE, "rd = rs1 ^ rs2", W.IALU, opcode=0x0B)

    class Extended(rocket.RocketRV32, isa=isa.RV32.extend("mixing", row)): ...

    (folder / "slow.py").write_text(
        "import pysched\nfrom pysched.targets.riscv import rocket, writes\n"
        "class Slow(rocket.RocketRV32):\n"
        "    @pysched.WriteRes(writes.IMul, latency=11)\n    class Multiply: ...\n"
    )
    (folder / "saved.json").write_text(pysched.model_json("vexriscv"))
    plain = [Local, Extended, f"{folder}/slow.py:Slow", folder / "saved.json"]
    loaded = [pysched.load_target("rocket-rv32", "-f,+zbb"), *map(pysched.load_target, plain)]
    (folder / "saved.json").unlink()
    return loaded + [pysched.variant(each, WriteRes(W.IMul, latency=9)) for each in loaded]


def raising(error):
    raise error


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pool_takes_and_gives_targets_and_raises_errors(method, tmp_path, monkeypatch, request):
    monkeypatch.setattr(sys, "path", [*sys.path, str(request.config.rootpath)])  # for this module
    every = targets(tmp_path)
    error = pysched.VerificationError("differs", Diagnostic("error", "x", Location("f.s")))
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.map_async(described, every).get(60) == list(map(described, every))
        returned = pool.apply_async(pysched.load_target, [every[-1]]).get(60)
        with pytest.raises(pysched.VerificationError, match=r"f.s: error: .*\(differs\): x"):
            pool.apply_async(raising, [error]).get(60)
    assert described(returned) == described(every[-1])


def test_a_target_keeps_its_features_as_they_were_given():
    target = pysched.load_target("vexriscv", "+zba")
    assert copied(target) is target


def test_a_processor_with_no_instruction_set_keeps_its_writes():
    for entries, cycle in (([], 3), ([WriteRes(FETCH, latency=5)], 5)):
        dag = pysched.Dag(copied(pysched.variant(Accelerator, *entries)))
        second = dag.add(FETCH, after=[dag.add(FETCH)])
        assert dag.schedule().cycles[second] == cycle
    assert ">Fetch<" in Accelerator._repr_html_()


def test_results(tmp_path):
    target = "rocket-rv32"
    program = executable(tmp_path, target, "li a0, 3")
    results = [
        pysched.schedule(LOOP, target=target, explain=True, exact=1),
        pysched.check(".set noreorder\nlw $2, 0($4)\naddu $2, $2, $2\n", target="r3000a"),
        pysched.verify(LOOP, LOOP.replace("mul", "add"), target=target),
        pysched.analyze(LOOP, target, schedule=True),
        pysched.loops(LOOP, target=target),
        pysched.run(program, target),
        pysched.model_tablegen(target),
    ]
    for result in results:
        assert copied(result) == result


@pytest.mark.parametrize("format", ["elf", "bin"])
def test_an_object_file(format):
    result = pysched.assemble(".globl f\nf: call f\n", "rocket-rv32", format=format)
    twin = copied(copied(result))
    for name in ("data", "sections", "symbols", "relocations", "warnings"):
        assert getattr(twin, name) == getattr(result, name)


@pytest.mark.parametrize(
    "fail",
    [
        lambda: pysched.load_target("rocket"),
        lambda: pysched.schedule("add a0\n", target="rocket-rv32"),
        lambda: pysched.variant("vexriscv", WriteRes(W.LDW, latency=-1), WriteRes(W.IMul, x=1)),
        lambda: pysched.Kernel("f", "vexriscv").arg(3),
        lambda: pysched.Kernel("f", "vexriscv").ad,
        lambda: raising(pysched.VerificationError("unproved", Diagnostic("error", "x"))),
    ],
)
def test_errors(fail):
    with pytest.raises(pysched.PyschedError) as caught:
        fail()
    error, twin = caught.value, copied(caught.value)
    assert (type(twin), str(twin), twin.args) == (type(error), str(error), error.args)
    assert (vars(twin), twin.exit_status) == (vars(error), error.exit_status)


def test_a_kernel_can_be_finished_after_it_is_copied():
    k = pysched.Kernel("f", pysched.variant("rocket-rv32", issue_width=2), abi="ilp32f")
    values, count = k.args(ptr, i32)
    total = k.var(0, f32)
    with k.range(count) as i:
        with pytest.raises(pysched.PyschedError, match="while this block is open"):
            pickle.dumps(k)
        total += k.call("g", k.load(f32, values, k.slli(i, 2)), returns=f32)
    twin, its_total = copied((k, total))
    for kernel, value in ((k, total), (twin, its_total)):
        kernel.ret(value * value)
    assert twin.assembly() == k.assembly()
    assert copied(twin).object() == k.object()
