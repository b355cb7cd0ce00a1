"""Count the random blocks on which total_cycles equals llvm-mca's. Usage: [BLOCKS [SEED]]"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from support.llvm_mca import PROCESSORS, our_cycles, random_blocks, their_cycles


def main(count=2000, seed=1):
    failed = False
    for processor in PROCESSORS:
        blocks = list(random_blocks(processor, count, seed))
        pairs = our_cycles(processor, blocks, 20), their_cycles(processor, blocks, 20)
        wrong = [row for row in zip(blocks, *pairs, strict=True) if row[1] != row[2]]
        print(f"{processor}: {count - len(wrong)} of {count} equal")
        for block, ours, theirs in sorted(wrong, key=lambda row: len(row[0]))[:3]:
            print(f"pysched {ours}, llvm-mca {theirs}:\n{block}")
        failed |= bool(wrong)
    return failed


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
