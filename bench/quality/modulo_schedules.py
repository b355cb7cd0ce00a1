"""How often modulo scheduling finds the shortest interval, and how fast, beside CP-SAT."""

import argparse
import sys
from pathlib import Path
from time import process_time

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from support.drawn_loops import dag_of, drawn_loop, has_schedule, is_legal

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--loops", type=int, default=500)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--seconds", type=float, default=2, help="for CP-SAT, at one interval")
args = parser.parse_args()

has_schedule(drawn_loop(0), 1)  # loads the solver
at_bound = optimal = undecided = 0
ours = theirs = 0.0
for seed in range(args.seed, args.seed + args.loops):
    loop = drawn_loop(seed)
    dag, start = dag_of(loop), process_time()
    found = dag.modulo_schedule()
    ours += process_time() - start
    assert is_legal(loop, found.cycles, found.interval), seed
    start, answers = process_time(), []
    for interval in range(found.lower_bound, found.interval + 1):
        answers.append(has_schedule(loop, interval, args.seconds))
        if answers[-1]:
            break
    theirs += process_time() - start
    at_bound += found.interval == found.lower_bound
    optimal += interval == found.interval and None not in answers[:-1]
    undecided += interval == found.interval and None in answers[:-1]
print(
    f"{args.loops} loops: {at_bound} at the lower bound, {optimal} optimal, {undecided} undecided"
)
print(f"pysched {ours:.3f} s, CP-SAT {theirs:.1f} s: 1/{theirs / ours:.0f} of its time")
