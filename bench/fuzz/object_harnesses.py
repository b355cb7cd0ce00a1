"""Calls on the Python objects, with arguments of the right types and of any value."""

import operator
from contextlib import ExitStack
from functools import cache
from random import Random

from choices import Choices, attempt
from file_harnesses import assembly_seeds
from profile_harnesses import sample

import pysched
from pysched import kernel as types
from pysched.profiling import tracer
from pysched.targets.riscv import writes as W

TARGETS = tuple(pysched.list_targets())
LINES = {
    True: "addu $2,$3,$4|lw $8,4($4)|sw $8,0($sp)|mult $2,$3|mflo $9|la $5,x|li $3,0x12345|nop",
    False: "add a0,a1,a2|lw t0,4(a0)|sw t0,0(sp)|mul a2,a2,a3|la a4,x|li a3,0x12345|fence|nop",
}
ODD_LINES = ["", "x:", ".word 5", "j x", "ret", "bogus 1", "nop\nnop", "# c", "nop; nop", "\0"]


def dag(data):
    choose = Choices(data)
    with attempt():
        graph = pysched.Dag(_variant(choose) if choose.flag() else choose.one_of(TARGETS))
        kinds, nodes = list(graph.target.model.timings), []
        while choose and len(nodes) < 60:
            with attempt():
                if not nodes or choose.below(3):
                    after = choose.some_of(nodes) if nodes else []
                    nodes.append(graph.add(choose.one_of(kinds), after))
                else:
                    graph.connect(
                        choose.one_of(nodes), choose.one_of(nodes),
                        **choose.keywords(latency=choose.number, distance=choose.number),
                    )  # fmt: skip
        _look_at(graph, Choices(data[::-1]))


def _look_at(graph, choose):
    for order in graph.schedule(), graph.schedule(priority=lambda node: choose.number()):
        assert graph.time(order.permutation).cycles == order.cycles
        order._repr_html_()
    with attempt():
        graph.time(sorted(range(len(graph)), key=lambda node: node + choose.below(3)))
    [(node.height, node.latency, node.predecessors, node.successors) for node in graph.nodes]
    graph.to_graphviz(), graph._repr_svg_()
    with attempt():
        found = graph.modulo_schedule()
        assert found.interval >= found.lower_bound
        found._repr_html_()


@cache
def _sources():
    return [seed for seed in assembly_seeds() if len(seed) < 3000]


def views(data):
    """Views are kept after edits, so that stale ones get used."""
    choose = Choices(data)
    seed = choose.one_of(_sources())
    target = ("r3000a", "rocket-rv32", "rocket-rv64")[seed[0]]
    lines = LINES[target == "r3000a"].split("|") * 3 + ODD_LINES
    with attempt():
        code = pysched.parse(seed[1:], target=target, abi=choose.flag(), repair=True)
        blocks, instructions, graphs = list(code.blocks), [], []
        for _ in range(20):
            if not (choose and blocks):
                break
            with attempt():
                block, step = choose.one_of(blocks), choose.below(8)
                instructions += block.instructions
                where = (
                    choose.number()
                    if choose.flag() or not instructions
                    else choose.one_of(instructions)
                )
                if step == 0:
                    block.insert(where, choose.one_of(lines))
                elif step == 1:
                    block.replace(where, choose.one_of(lines))
                elif step == 2:
                    block.delete(where)
                elif step == 3:
                    graphs.append(block.dag())
                    block.reorder(graphs[-1].schedule(lambda node: choose.below(9)).permutation)
                elif step == 4:
                    block.pipeline()
                    blocks += code.blocks
                elif step == 5:
                    _look_at(choose.one_of([block.dag(), *graphs]), choose)
                elif step == 6:
                    _read(block), [_read(each) for each in code.functions]
                elif instructions:
                    _read(choose.one_of(instructions))
        pysched.check(code.text, target=target)


def _read(view):
    for name in dir(view):
        if not name.startswith("_"):
            getattr(view, name)
    return repr(view)


def variant(data):
    """A variant must time code alike whether or not `run` remembers what it has met."""
    program = sample("vexriscv")
    with attempt():
        target = _variant(Choices(data))
        pysched.model_tables(target), pysched.model_tablegen(target)
        pysched.schedule(program.source, target=target, level=3)
        pysched.analyze(program.source, target).to_json()
        profiles = []
        for tracer.PATIENCE in (0, 1 << 60):
            profiles.append(pysched.run(program.executable, target).to_json())
        assert profiles[0] == profiles[1]


def _variant(choose):
    base = choose.one_of(["rocket-rv32", "vexriscv", "cv32e40p"])
    number, flag, some = choose.number, choose.flag, choose.keywords
    kinds = [W.IALU, W.LDW, W.STW, W.Jmp, W.Jal, W.Jalr, W.IMul, W.IDiv]
    reads = list(pysched.load_target(base).catalog.reads)
    named = {"Spare": pysched.ProcResource(1 + choose.below(3), round_robin=flag())}

    def write():
        return choose.one_of(kinds)

    def pair():
        return number(), number()

    def power():
        return choose.one_of([16, 4, 64, 256, 1, number()])

    def holds():
        return {named["Spare"]: pair() if flag() else number()}

    def latency():
        return choose.one_of([number(), f"first % 4 + {number()}", f"{number()} / second"])

    makers = [
        lambda: pysched.WriteRes(write(), latency=latency(), **some(
            holds=holds, blocks=number, micro_ops=number, assume=number, begin_group=flag,
            end_group=flag, retire_ooo=flag, when=lambda: f"first > {number()}",
        )),
        lambda: pysched.ReadAdvance(
            choose.one_of(reads), cycles=number() - 3, **some(after=lambda: [write()])
        ),
        lambda: pysched.Hazard(write(), gap=number(), **some(
            before=lambda: [write()], ended_by=lambda: [write()], at_exits=flag,
            relation=lambda: choose.one_of(["any", "write after read", "write after write"]),
        )),
        pysched.InOrderWriteback,
        pysched.OverwriteInterlock,
        lambda: pysched.WritePort(write(), taken_by=[write()], stage=number()),
        lambda: pysched.Replay(
            write(), after=[write()], distance=pair(), penalty=number(), same_address=flag()
        ),
        lambda: pysched.LoadShadow(
            W.LDW, hides=number(), **some(back_to_back=number, ended_by=lambda: [write()])
        ),
        lambda: pysched.MemoryRegion(number(), choose.one_of([1 << 31, number()]), **some(
            load=number, store=number, fetch=number, cached=flag, usual=flag
        )),
        lambda: pysched.BranchCost(forward=pair(), **some(backward=pair)),
        lambda: pysched.JumpCost(jump=number(), indirect=number(), **some(returns=number)),
        lambda: pysched.BranchPredictor(penalty=number(), counters=power(), **some(
            counter_bits=number, history=number, targets=number, return_stack=number
        )),
        lambda: pysched.InstructionCache(size=16 * power(), line=power(), miss=number(), **some(
            ways=power, per_word=number, partial_fill=flag
        )),
        lambda: pysched.DataCache(size=16 * power(), line=power(), miss=number(), **some(
            ways=power, write_allocate=flag, write_back=number
        )),
    ]  # fmt: skip
    for index in range(choose.below(6)):
        named[f"Entry{index}"] = choose.one_of(makers)()
    return pysched.variant(base, **named, **some(issue_width=lambda: 1 + number(4)))


UNARY = operator.neg, operator.invert, abs
BINARY = [
    getattr(operator, name)
    for name in "add sub mul truediv mod and_ or_ xor lshift rshift eq lt ge".split()
]
TYPES = [getattr(types, name) for name in "i32 i32 u32 i64 u64 f32 f64 ptr ptr i8 u16".split()]


def kernel(data):
    """A mistake leaves the kernel open for the next call, as in a notebook."""
    choose = Choices(data)
    with attempt(), ExitStack() as outermost:
        k = pysched.Kernel("f", choose.one_of(TARGETS), features=choose.one_of(["", "", "-m"]))
        values = [*k.args(types.ptr, types.i32, *choose.some_of(TYPES[:8], 9))]
        labels, open_blocks = [k.label()], []
        mnemonics = [op.mnemonic for op in pysched.load_target(k.target).catalog.ops if op]

        def value():
            return choose.one_of(values)

        def operand():
            return choose.one_of([value(), value(), choose.number(40), choose.number() / 2])

        def kind():
            return choose.one_of(TYPES)

        def enter(block):
            open_blocks.append(outermost.enter_context(ExitStack()))
            return open_blocks[-1].enter_context(block)

        steps = [
            *[lambda: choose.one_of(BINARY)(value(), operand())] * 4,
            lambda: choose.one_of([*UNARY, k.byte_swap, k.sqrt])(value()),
            lambda: choose.one_of([
                k.minimum, k.maximum, k.sum, k.multiply_high, k.rotate_left, k.add_with_carry,
                k.subtract_with_borrow,
            ])(value(), operand()),
            lambda: choose.one_of([k.select, k.fma])(value(), operand(), operand()),
            lambda: choose.one_of([k.convert, k.bitcast])(value(), kind()),
            lambda: k.var(operand(), kind()) if choose.flag() else k.var(kind()),
            lambda: k.const(choose.number(), kind()),
            lambda: k.assign(value(), operand()),
            lambda: k.load(kind(), value(), choose.number(64), volatile=choose.flag()),
            lambda: k.store(operand(), value(), choose.number(64), **choose.keywords(type=kind)),
            lambda: choose.one_of([k.slot, k.pointer])(choose.number(64)),
            lambda: k.call("g", *choose.some_of(values, 10), **choose.keywords(returns=kind)),
            lambda: k.emit(
                mnemonics[(choose.below(256) << 8 | choose.below(256)) % len(mnemonics)],
                *(operand() for _ in range(choose.below(4))),
            ),
            lambda: k.reg(choose.one_of(["s3", "t0", "a0", "sp", "ra", "zero", "fa0", "hi"])),
            lambda: enter(k.if_(value())),
            lambda: enter(k.else_()),
            lambda: enter(k.range(operand(), operand(), choose.number() - 2)),
            lambda: enter(choose.one_of([k.while_, k.do_while])(value)),
            lambda: enter(k.loop()),
            *[lambda: open_blocks and open_blocks.pop().close()] * 4,
            lambda: choose.one_of([k.break_, k.continue_])(**choose.keywords(when=value)),
            lambda: labels.append(k.label()),
            lambda: k.place(labels[-1]),
            lambda: k.goto(choose.one_of(labels), **choose.keywords(when=value)),
            lambda: k.ret(value()),
        ]  # fmt: skip
        for _ in range(40):
            with attempt():
                made = choose.one_of(steps)() if choose else None
                values += (
                    made if isinstance(made, tuple) else [made] * (type(made) is type(values[0]))
                )
        outermost.close()
        k.object(level=data[0] % 4)


def random_seeds():
    random = Random(0)
    for _ in range(12):
        yield random.randbytes(random.choice([12, 40, 100]))
