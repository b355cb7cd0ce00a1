"""However the process ends, its output is whole or it says why not."""

import subprocess
import sys
from pathlib import Path

from support.tools import require

SCHEDULE = [sys.executable, "-m", "pysched", "schedule", "--target=r3000a", "-"]


def test_output_is_flushed():
    done = subprocess.run(SCHEDULE, input=b"f: jr $31\n", capture_output=True, check=True)
    assert b"jr" in done.stdout
    assert b"estimated cycles" in done.stderr


def test_a_full_disk_is_an_error():
    require(Path("/dev/full"))
    with open("/dev/full", "wb") as full:
        done = subprocess.run(
            [*SCHEDULE, "-q"], input=b"nop\n", stdout=full, stderr=subprocess.PIPE
        )
    assert (done.returncode, done.stderr) == (2, b"pysched: error: No space left on device\n")
