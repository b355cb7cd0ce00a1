"""Ending a command's process."""

import gc
import os
import sys

from pysched.hints import TYPE_CHECKING

if TYPE_CHECKING:
    from typing import NoReturn


def leave(status: int) -> "NoReturn":
    """End the process. After success, skip freeing objects one by one: a tenth of a short run.

    The caller has flushed standard output.
    """
    # These two modules keep work for the end.
    if status or "atexit" in sys.modules or "threading" in sys.modules:
        gc.freeze()
        sys.exit(status)
    os._exit(0)
