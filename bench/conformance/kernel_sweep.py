"""Run random kernels under QEMU against Python. Usage: [COUNT [LEVEL]]

COUNT kernels are drawn for each target and calling convention, at LEVEL (`none`: unscheduled).
pysched and GNU as take turns to assemble them.
"""

import sys
from pathlib import Path

from hypothesis import HealthCheck, Phase, given, settings

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from support.kernel_programs import check, programs
from support.kernel_runs import SETUPS


def sweep(setup, count, level):
    sizes = []

    @settings(
        max_examples=count,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(programs())
    def agrees(program):
        sizes.append(check(program, setup, level, bool(level and len(sizes) % 2)).count("\n"))

    agrees()
    return sizes


if __name__ == "__main__":
    count, level = [*sys.argv[1:], *["100", "2"][len(sys.argv) - 1 :]]
    for name, setup in SETUPS.items():
        sizes = sweep(setup, int(count), None if level == "none" else int(level))
        print(f"{name}: {len(sizes)} kernels agree, {sum(sizes):,} lines in all", flush=True)
