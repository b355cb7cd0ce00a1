"""`pysched.Dag`: operations that are not assembly."""

from itertools import permutations
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.drawn_loops import dag_of, drawn_loop, has_schedule, is_legal
from support.effort import examples

import pysched
from pysched import Dag, PyschedError
from pysched.targets.riscv import writes as W

SEEDS = st.integers(0, 1 << 30)


@examples(60)
@given(SEEDS, st.sampled_from([30, 300]))
def test_any_priority_gives_a_legal_schedule(seed, most):
    loop, random = drawn_loop(seed, most=most), Random(seed)
    dag = dag_of(loop)
    for order in dag.schedule(), dag.schedule(lambda node: random.random()):
        assert sorted(order.permutation) == list(range(len(loop.nodes)))
        assert is_legal(loop, order.cycles)
        assert dag.time(order.permutation) == order


@examples(100)
@given(SEEDS)
def test_a_modulo_schedule_is_legal(seed):
    loop = drawn_loop(seed)
    found = dag_of(loop).modulo_schedule()
    assert is_legal(loop, found.cycles, found.interval)
    assert found.lower_bound <= found.interval
    assert found.stages == [cycle // found.interval for cycle in found.cycles]


@pytest.mark.parametrize("seed", range(8))
def test_no_schedule_beats_the_lower_bound(seed):
    loop = drawn_loop(seed, most=7)
    found = dag_of(loop).modulo_schedule()
    assert has_schedule(loop, found.interval)
    assert found.lower_bound < 2 or has_schedule(loop, found.lower_bound - 1) is False


@pytest.mark.parametrize("seed", range(6))
def test_the_exact_order_is_the_shortest(seed):
    dag, lengths = dag_of(drawn_loop(seed, 5, 6)), []
    for order in permutations(range(len(dag))):
        try:
            lengths.append(dag.time(order).length)
        except pysched.OrderError:
            continue
    best = dag.schedule(exact=True)
    assert (best.length, best.is_optimal) == (min(lengths), True)


def test_a_node_moves_any_distance():
    """The additions fill the divider's shadows, though all the divisions come first."""
    dag = Dag("rocket-rv32")
    for write, count in (W.IDiv, 200), (W.IALU, 199 * 32):
        for _ in range(count):
            dag.add(write)
    assert dag.schedule().length == 199 * 33 + 1


def test_the_priority_decides_between_equals():
    dag = Dag("rocket-rv32")
    for _ in range(3):
        dag.add("WriteIALU")
    assert dag.schedule().permutation == dag.schedule(lambda node: 0).permutation == [0, 1, 2]
    assert dag.schedule(lambda node: (node.index % 2, node.index)).permutation == [1, 2, 0]


def test_a_dag_may_grow_between_schedules():
    dag = Dag("rocket-rv32")
    load, other = dag.add(W.LDW), dag.add(W.IALU)
    dag.add(W.IALU, after=[other])
    assert dag.schedule().cycles == [0, 1, 2]
    dag.add(W.IALU, after=[load])
    dag.connect(load, other, latency=5)
    assert dag.schedule().cycles == [0, 5, 6, 2]


def test_an_empty_dag():
    dag = Dag("rocket-rv32")
    assert dag.schedule()[:4] == ([], [], 0, 0)
    assert dag.modulo_schedule().cycles == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda dag, a, b: dag.add("WriteIMull"), "did you mean WriteIMul"),
        (lambda dag, a, b: dag.add(W.IALU, after=[0]), "0 is not a node of this DAG"),
        (lambda dag, a, b: Dag("rocket-rv32").add(W.IALU, [a]), "not a node of this DAG"),
        (lambda dag, a, b: dag.connect(b, a), "needs a distance"),
        (lambda dag, a, b: dag.connect(a, b, latency=-1), "a latency is from 0"),
        (lambda dag, a, b: dag.time([b, a]), "breaks the data edge from 0 `WriteIMul` to 1 `sum`"),
        (lambda dag, a, b: dag.time([a, a]), "each of the 2 nodes once"),
        (lambda dag, a, b: dag.schedule(len, exact=True), "not both"),
    ],
)
def test_mistakes(call, message):
    dag = Dag("rocket-rv32")
    first = dag.add(W.IMul)
    with pytest.raises(PyschedError, match=message):
        call(dag, first, dag.add(W.IALU, after=[first], name="sum"))


def test_a_model_without_instructions_cannot_read_assembly():
    class Bare(pysched.Processor):
        @pysched.WriteRes(W.IALU, latency=2)
        class Slow: ...

    assert Dag(Bare).add(Bare.Slow).latency == 2
    with pytest.raises(pysched.ModelError, match="Bare has no instruction set"):
        pysched.schedule("nop\n", target=Bare)
