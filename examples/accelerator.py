"""Scheduling a loop for an accelerator that has units and latencies, and no instruction set."""

from pysched import Dag, Processor, ProcResource, SchedWrite, WriteRes

Load, Multiply, Add = map(SchedWrite, ["Load", "Multiply", "Add"])


class Accelerator(Processor, issue_width=4):
    @ProcResource(units=1)
    class Port: ...

    @ProcResource(units=1)
    class Multiplier: ...

    @WriteRes(Load, latency=5, holds={Port: 1})
    class Read: ...

    @WriteRes(Multiply, latency=3, holds={Multiplier: 1})
    class Product: ...

    @WriteRes(Add, latency=2)
    class Sum: ...


dag = Dag(Accelerator)
x, y = dag.add(Load, name="x"), dag.add(Load, name="y")
product = dag.add(Multiply, after=[x, y], name="x * y")
total = dag.add(Add, after=[product], name="total")
dag.connect(total, total, distance=1)  # it needs the total of the iteration before

print("one iteration takes", dag.schedule().finish, "cycles")
loop = dag.modulo_schedule()
print(f"a new one starts every {loop.interval}; the lower bound is {loop.lower_bound}")
for node in dag.nodes:
    print(f"  {node.name:6} cycle {loop.cycles[node]}, stage {loop.stages[node]}")
