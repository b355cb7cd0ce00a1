"""Compare two priorities of one's own with pysched's list scheduler."""

import pysched

SOURCE = """
    lw   a2, 0(a0)
    add  a5, a5, a2
    lw   a3, 4(a0)
    mul  a3, a3, a3
    lw   a4, 8(a0)
    mul  a4, a4, a3
    addi a0, a0, 12
    add  a5, a5, a4
""".splitlines()

code = pysched.parse(SOURCE, target="rocket-rv32", memory="plain")
block = code.functions[0].blocks[0]
dag = block.dag()

orders = {
    "as written": dag.time(dag.nodes),
    "first come": dag.schedule(priority=lambda node: -node.index),
    "slowest first": dag.schedule(priority=lambda node: node.latency),
    "pysched": dag.schedule(),
}
for name, order in orders.items():
    print(f"{name:14} {order.length} cycles  {order.permutation}")

block.reorder(orders["pysched"])
print(code.text)
