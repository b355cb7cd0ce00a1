"""The Python API's speed: a large `Dag` beside NetworkX, and a small block beside `schedule`."""

from random import Random
from time import process_time

import networkx

import pysched

NODES = 100_000
WRITES = ["WriteIALU"] * 5 + ["WriteLDW"] * 2 + ["WriteIMul", "WriteSTW"]


def timed(call):
    start = process_time()
    call()
    return process_time() - start


def random_dag(reach):
    """Each node needs two of the `reach` before it."""
    random, dag, nodes = Random(reach), pysched.Dag("rocket-rv32"), []
    for index in range(NODES):
        after = [
            nodes[random.randrange(max(index - reach, 0), index)] for _ in range(2 * bool(index))
        ]
        nodes.append(dag.add(random.choice(WRITES), after=after))
    return dag


for reach in 20, 1000, NODES:
    dags = [random_dag(reach) for _ in range(3)]
    ours = min(timed(dag.schedule) for dag in dags)  # the first call on each, which builds it
    graph = networkx.DiGraph(dags[0].to_networkx())
    theirs = min(timed(lambda g=graph: list(networkx.topological_sort(g))) for _ in range(3))
    print(f"reach {reach:6}: {ours:.4f} s, NetworkX {theirs:.4f} s: {ours / theirs:.2f}")

random = Random(0)
forms = ["lw a{}, 8(a{})", "mul a{0}, a{0}, a{1}", "addi a{}, a{}, 4", "xor a{0}, a{1}, a{0}"]
lines = [random.choice(forms).format(*random.choices(range(8), k=2)) for _ in range(30)]
text = "\n".join([*lines, ""])
calls = {
    "a list to a permutation": lambda: (
        pysched.parse(lines, target="rocket-rv32").blocks[0].dag().schedule().permutation
    ),
    "schedule": lambda: pysched.schedule(text, target="rocket-rv32"),
}
for name, call in calls.items():
    best = min(timed(lambda call=call: [call() for _ in range(200)]) for _ in range(5)) / 200
    print(f"30 instructions, {name}: {best * 1e6:.0f} us")
