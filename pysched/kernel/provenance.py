"""Which pointer each value derives from, and whether it leads to volatile memory.

An origin is a number. A positive one is a `restrict` argument or a stack slot, whose memory nothing
of another known origin reaches. A negative one is any other argument or symbol. 0 is unknown.
"""

from collections.abc import Iterable, Mapping, Sequence

from pysched.kernel import opcodes as G
from pysched.kernel.ir import Operation
from pysched.kernel.types import ptr

Fact = tuple[int, bool]  # the origin, and whether it is volatile
UNKNOWN: Fact = (0, False)
_KEEP_ORIGIN = (G.COPY, G.PTR_ADD, G.SELECT, G.SUB)
_READ_MEMORY = (G.LOAD, *G.NARROW_LOADS)


def trace(nodes: Sequence[Operation], roots: Mapping[int, Fact]) -> dict[int, Fact]:
    """Return the facts by value number, given those of `roots`. A variable joins its sources."""
    if not any(origin > 0 or is_volatile for origin, is_volatile in roots.values()):
        return {}
    facts = dict(roots)
    heirs: dict[int, list[tuple[int, bool]]] = {}
    has_volatile = any(is_volatile for _, is_volatile in roots.values())
    for node in nodes:
        for result in node.operands[: node.results]:
            number, inputs = result.number, node.operands[node.results :]
            keeps = node.opcode in _KEEP_ORIGIN and result.type is ptr
            parents = [each for each in inputs if each.type is ptr] if keeps else []
            is_root = number in roots and node.opcode in (G.ARGUMENT, G.ADDRESS, G.SLOT)
            if not is_root and (
                not parents
                or result.unit is not None
                or any(each.number < 0 or each.unit is not None for each in parents)
            ):
                facts[number] = 0, facts.get(number, UNKNOWN)[1]
            if parents or (has_volatile and node.opcode not in _READ_MEMORY):
                for each in inputs:
                    heirs.setdefault(each.number, []).append((number, keeps and each.type is ptr))
    pending = list(facts)
    while pending:
        number = pending.pop()
        origin, is_volatile = facts[number]
        for heir, inherits in heirs.get(number, ()):
            old = facts.get(heir)
            if inherits:
                new = (origin, is_volatile) if old is None else _join(old, (origin, is_volatile))
            elif is_volatile:
                new = 0, True
            else:
                continue
            if new != old:
                facts[heir] = new
                pending.append(heir)
    return facts


def are_apart(arguments: set[int], accesses: Iterable[tuple[int, bool]]) -> bool:
    """Whether no store through one of the `arguments` can meet an access through another.

    Each access is an origin, and whether it stores.
    """
    found = set(accesses)
    shared = [(origin, stores) for origin, stores in found if origin < 0 and origin in arguments]
    may_meet = len(dict(shared)) > 1 and any(stores for _, stores in shared)
    return all(origin for origin, _ in found) and not may_meet


def _join(first: Fact, second: Fact) -> Fact:
    return first[0] if first[0] == second[0] else 0, first[1] or second[1]
