"""A pass of one's own: two additions of constants to one register become one."""

from itertools import pairwise

import pysched

SOURCE = """
next:
    lw   a1, 0(a0)
    addi a1, a1, 3
    addi a1, a1, 4
    sw   a1, 0(a0)
    addi a0, a0, 4
    ret
"""


def increment(instruction):
    """Return the register and the constant, if it only adds one to the other in place."""
    if instruction.mnemonic == "addi" and instruction.reads == instruction.writes:
        register, _, constant = instruction.operands
        if constant.lstrip("-").isdigit() and not instruction.is_pinned:
            return register, int(constant)
    return None


def merge_additions(code):
    for block in code.blocks:
        for first, second in pairwise(block.instructions):
            a, b = increment(first), increment(second)
            if a and b and a[0] == b[0] and -2048 <= a[1] + b[1] < 2048:
                block.delete(first)
                block.replace(second, f"addi {a[0]}, {a[0]}, {a[1] + b[1]}")
                break


result = pysched.schedule(SOURCE, target="rocket-rv32", passes=[merge_additions], verify=True)
for each in result.instructions:
    print(f"cycle {each.cycle}  {each.text:18} from {each.origin or 'the pass'}")
