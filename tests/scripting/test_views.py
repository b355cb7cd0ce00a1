"""`pysched.parse`: reading, reordering and editing code from a script."""

import pickle
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.drawn_blocks import R3000A, ROCKET, blocks, processors, source_of
from support.effort import examples
from support.order_checker import complaints, read_back
from support.random_loops import Machine, random_loop

import pysched
from pysched import OrderError, PyschedError, StaleViewError

SUM = """\
f:  li a2, 0
.Lnext:
    lw a3, 4(a0)
    mul a3, a3, a3
    add a2, a2, a3
    addi a0, a0, 4
    bne a0, a1, .Lnext
    sw a2, 0(a1)
    ret
"""


def loop_of(source=SUM, target="rocket-rv32", **options):
    code = pysched.parse(source, target=target, **options)
    return code, code.functions[0].blocks[1]


def texts(block):
    return [each.text for each in block.instructions]


def test_what_a_block_and_its_instructions_say():
    code, block = loop_of(abi=True)
    assert (code.text, code.functions[0].name, block.label) == (SUM, "f", ".Lnext")
    assert block.successors == code.blocks[1:] and block.frequency > 1
    assert {"a0", "a1", "a2"} <= block.live_in and "a3" not in block.live_in
    load = block.instructions[0]
    assert (load.mnemonic, load.operands, load.line) == ("lw", ("a3", "4(a0)"), 3)
    assert (load.reads, load.writes) == ({"a0"}, {"a3"})
    assert (load.timing_class, load.latency) == ("WriteLDW", 2)
    assert load.accesses == [("load", 4, "a0", 4, False)]


def test_every_kind_of_edge():
    def edges(dag):
        return {(e.source.index, e.goal.index, *e[2:]) for e in dag.edges}

    found = edges(loop_of()[1].dag())
    assert {
        (0, 1, "data", 2, 0, "a3"), (0, 1, "output", 0, 0, "a3"), (0, 3, "anti", 0, 0, "a0"),
        (1, 2, "data", 4, 0, "a3"), (2, 4, "control", 0, 0, ""), (2, 2, "data", 1, 1, "a2"),
        (3, 0, "data", 1, 1, "a0"), (2, 0, "anti", 0, 1, "a3"),
    } <= found  # fmt: skip
    assert not [edge for edge in found if edge[:3] == (0, 2, "data")]
    lines = ["mflo $2", "mult $4, $5", "lw $3, 0($4)", "sw $5, 0($6)", "syscall", "jr $31"]
    assert {
        (0, 1, "hazard", 3, 0, "HiLoOverwrite"), (2, 3, "memory", 0, 0, ""),
        (3, 4, "barrier", 0, 0, ""),
    } <= edges(pysched.parse(lines, target="r3000a").blocks[0].dag())  # fmt: skip


def test_machine_code_is_parsed():
    built = pysched.assemble(SUM, "rocket-rv32", format="bin", base=0x1000)
    _, block = loop_of(built.data, base=0x1000)
    assert [each.mnemonic for each in block.instructions] == ["lw", "mul", "add", "addi", "bne"]


def judge(family, machine, target, steps, seed, memory):
    source, random = source_of(family, machine, steps), Random(seed)
    code = pysched.parse(source, target=target, memory=memory, repair=True)
    for block in code.blocks:
        block.reorder(block.dag().schedule(lambda node: random.random()))
    text = code.text
    found = complaints(machine, steps, read_back(text, steps), memory == "ordered")
    assert not found, source + text
    if pysched.check(source, target=target).is_clean:
        assert pysched.verify(source, text, target=target, memory=memory), source + text


MEMORY, SEEDS = st.sampled_from(["ordered", "plain"]), st.integers(0, 1 << 30)


@pytest.mark.parametrize(
    ("family", "machine", "target"), [("riscv", ROCKET, "rocket-rv32"), ("mips", R3000A, "r3000a")]
)
@examples(40)
@given(st.data(), SEEDS, MEMORY)
def test_any_priority_is_legal_and_proved(family, machine, target, data, seed, memory):
    steps = data.draw(blocks(family, data.draw(st.sampled_from([24, 24, 200]))))
    judge(family, machine, target, steps, seed, memory)


@pytest.mark.parametrize("family", ["riscv", "mips"])
@examples(15)
@given(st.data(), SEEDS, MEMORY)
def test_and_so_on_drawn_processors(family, data, seed, memory):
    machine, model = data.draw(processors(family))
    judge(family, machine, pysched.load_target(model), data.draw(blocks(family, 16)), seed, memory)


@pytest.mark.parametrize("seed", range(6))
def test_far_dependences_hold_in_a_long_block(seed):
    """Rare uses of a few registers and addresses lie among work that is free to move."""
    random, lines = Random(seed), []
    rare = ["addi a0, a0, 4", "lw a1, {}(a0)", "sw a1, {}(a0)", "add a2, a2, a1", "li a1, {}"]
    for _ in range(900):
        busy = [f"addi t{random.randrange(7)}, s1, {{}}"] + ["sw s1, {}(s2)"] * (seed % 2)
        line = random.choice(rare if random.random() < 0.03 else busy)
        lines.append(line.format(4 * random.randrange(9)))
    options, source = {"target": "sifive-u74", "memory": "plain"}, "\n".join([*lines, ""])
    code = pysched.parse(source, **options)
    code.blocks[0].reorder(code.blocks[0].dag().schedule(lambda node: node.index))
    assert pysched.verify(source, code.text, **options)
    pysched.schedule(source, verify=True, **options)


def test_two_long_chains_interleave():
    source = "f:\n" + "mul a0,a0,a0\n" * 200 + "mul a1,a1,a1\n" * 200 + "ret\n"
    assert pysched.schedule(source, target="sifive-u74", level=1).after.cycles == 600


@pytest.mark.parametrize(
    ("order", "message"),
    [
        ([1, 0, 2, 3, 4], r"the data edge \(a3\) from 0 `lw a3, 4\(a0\)` to 1 `mul a3, a3, a3`"),
        ([0, 1, 3, 4, 2], "control edge: the jump must be last"),
    ],
)
def test_an_illegal_order_names_its_edge(order, message):
    code, block = loop_of()
    with pytest.raises(OrderError, match=message):
        block.reorder(order)
    assert code.text == SUM


def test_slots_are_filled_and_hazards_closed():
    lines = ["f:", "lw $2, 0($4)", "addiu $5, $5, 1", "addu $2, $2, $2", "sw $2, 0($4)", "jr $31"]
    code = pysched.parse(lines, target="r3000a")
    code.blocks[0].reorder([1, 0, 2, 3, 4])
    code.blocks[0].delete(0)
    mnemonics = [line.split()[0] for line in code.text.splitlines()[1:] if ".set" not in line]
    assert mnemonics == ["lw", "nop", "addu", "jr", "sw"]


def test_the_exact_order_of_a_block():
    dag = loop_of()[1].dag()
    order = dag.schedule(exact=True)
    assert order.is_optimal and order.length == dag.schedule().length < dag.time(dag.nodes).length


def test_edits():
    code, block = loop_of()
    load, square, *_ = block.instructions
    (first, second) = block.replace(square, "slli a3, a3, 1\n li a4, 0x12345678")
    block.insert(-1, "lw a5, %lo(x)(a4)")
    block.delete(first)
    assert texts(block)[:2] == ["lw a3, 4(a0)", "li a4, 0x12345678"]
    assert (load.index, second.line, second.writes) == (0, None, {"a4"})
    assert block.instructions[-2].accesses == [("load", 4, "a4", None, False)]
    assert texts(loop_of(code.text)[1]) == texts(block)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda block: block.delete(-1), "a jump, or an instruction that a label names"),
        (lambda block: block.insert(5, "nop"), "nothing can follow the block's jump"),
        (lambda block: block.insert(6, "nop"), "no position 6"),
        (lambda block: block.insert(0, "j f"), "jumps or depends on its address"),
        (lambda block: block.insert(0, "x: nop"), "only the target's instructions"),
        (lambda block: block.insert(0, "frob a0"), "only the target's instructions"),
        (lambda block: block.replace(0, "addi a0, a0, 9999"), "<inserted>:1:"),
        (lambda block: block.code.blocks[0].pipeline(), "not a loop of one block"),
    ],
)
def test_a_refused_edit_changes_nothing(edit, message):
    code, block = loop_of()
    with pytest.raises(PyschedError, match=message):
        edit(block)
    assert code.text == SUM


def test_outdated_views_raise():
    code, block = loop_of()
    dag, gone, kept = block.dag(), *block.instructions[1:3]
    node = dag.nodes[0]
    block.delete(gone)
    for use in (lambda: gone.text, dag.schedule, lambda: node.height, lambda: dag.edges):
        with pytest.raises(StaleViewError):
            use()
    assert kept.index == 1
    block.pipeline()
    for use in (lambda: kept.text, block.dag, lambda: block.live_in):
        with pytest.raises(StaleViewError):
            use()
    assert code.blocks[0].instructions


def test_a_function_that_depends_on_its_layout_keeps_its_order():
    code = pysched.parse(
        ["f: lw a0,0(a0)", "add a1,a0,a0", "li a2,1", "j .-8"], target="rocket-rv32"
    )
    for block in code.blocks:
        assert block.dag().schedule().permutation == list(range(len(block.instructions)))
    with pytest.raises(PyschedError, match="cannot be changed"):
        code.blocks[0].delete(0)


def test_a_pipelined_loop_takes_its_interval():
    code, block = loop_of(SUM.replace("mul a3", "mul a4").replace("a2, a3", "a2, a4"))
    schedule = block.dag().modulo_schedule()
    assert (schedule.interval, schedule.lower_bound, schedule.stage_count) == (5, 5, 2)
    block.pipeline(schedule)
    assert pysched.loops(code.text, target="rocket-rv32").loops[0].cycles == 5


@pytest.mark.parametrize("target", ["r3000a", "rocket-rv32", "rocket-rv64"])
@settings(max_examples=25)
@given(seed=SEEDS)
def test_every_modulo_schedule_runs_the_same_and_is_proved(target, tmp_path_factory, seed):
    case = random_loop(target, seed)
    source = pysched.schedule(case.text, target=target, level=0, repair=True).text
    code = pysched.parse(source, target=target)
    for block in code.blocks:
        if block in block.successors and len(block.successors) == 2 and len(block.instructions) > 2:
            try:
                block.pipeline(block.dag().modulo_schedule())
            except PyschedError as error:
                assert "cannot be pipelined" in str(error)
            break
    folder, text = tmp_path_factory.getbasetemp(), code.text
    before, after = (Machine(target, each, folder) for each in (source, text))
    for values in case.inputs:
        if expected := before.run(*values):
            assert after.run(*values)[:2] == expected[:2], source + text
    assert pysched.verify(source, text, target=target), source + text


def test_passes_run_on_both_sides_of_ours():
    seen = []

    def look(code):
        seen.append(texts(code.blocks[1]))

    def pad(code):
        code.blocks[0].insert(0, "li a2, 1")

    result = pysched.schedule(SUM, target="rocket-rv32", passes=[look, ..., look, pad], verify=True)
    assert seen[0][1].startswith("mul") and seen[1][1].startswith("addi")
    listed = [(each.origin and each.origin.line, each.cycle) for each in result.instructions]
    assert listed[:7] == [(None, 0), (1, 1), (3, 0), (6, 1), (4, 2), (5, 6), (7, 7)]
    assert result.before.size + 4 == result.after.size


def test_a_wrong_pass_is_caught():
    with pytest.raises(pysched.VerificationError):
        pysched.schedule(
            SUM, target="rocket-rv32", passes=[lambda code: code.blocks[1].delete(1)], verify=True
        )


def test_each_output_instruction_has_its_origin_and_cycle():
    result = pysched.schedule("f: lw $2, 0($4)\naddu $2, $2, $2\njr $31\n", target="mips1")
    listed = [
        (each.text, each.origin and each.origin.line, each.cycle) for each in result.instructions
    ]
    assert listed == [("lw $2, 0($4)", 1, 0), ("jr $31", 3, 1), ("addu $2, $2, $2", 2, 2)]
    assert pickle.loads(pickle.dumps(result)) == result
