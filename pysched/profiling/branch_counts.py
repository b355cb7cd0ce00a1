"""The part of a profile that `schedule` reads."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from pysched.disassembler.executable import Executable
from pysched.profiling.profile_data import CountedCode
from pysched.profiling.tracer import branch_addresses
from pysched.reader.decoder import decoder_for
from pysched.tables.target import Target
from pysched.tables.variants import variant_after


def branch_fields(
    target: Target,
    image: Executable,
    outcomes: Mapping[int, Sequence[float]],
    runs: Mapping[int, float],
) -> dict[str, Any]:
    """Return the fields `code` and `branches` of a profile.

    By address, `outcomes` has how often a conditional branch was taken and was not, and `runs` how
    often an instruction ran; of those, only each function's first is needed. To merge profiles,
    join their `code` lists: the scheduler adds up all the entries that fit a function.
    """
    code, decoder = [], decoder_for(target, False, variant_after(target, image.extensions))
    for start, end, names in image.functions:
        data = image.code(start, end)
        pairs = [list(outcomes.get(at, (0, 0))) for at in branch_addresses(decoder, data, start)]
        if runs.get(start) or any(map(any, pairs)):
            file = image.files.get(start, "")
            code.append(
                CountedCode(list(names), file, start, data.hex(), runs.get(start, 0), pairs)
            )
    uses = Counter(name for function in image.functions for name in function.names)
    by_name = {name: each.branches for each in code for name in each.names if uses[name] == 1}
    return {"branches": dict(sorted(by_name.items())), "code": code}
