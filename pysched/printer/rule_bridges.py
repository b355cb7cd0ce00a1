"""The unwind rules that go between two blocks which were not written in a row."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping

from pysched.flow.unwind_state import Rule, UnwindState, follow_rules


def bridges(
    rules: list[Rule],
    stack_pointer: int,
    spans: Mapping[int, tuple[int, int] | None],
    successors: Mapping[int, Iterable[int]],
) -> dict[int, list[str]]:
    """Return the directives to write before each block.

    `spans` has, in the new order, the statements from each block's first instruction to the end
    of its own rules. An added block has None: it has no rules, and is as what leads to it.
    """
    states = follow_rules(rules, stack_pointer)
    assert states, "`may_reorder` has followed them"
    statements = list(states)

    def state_at(statement: int) -> UnwindState:
        return states[statements[bisect_left(statements, statement) - 1]]

    known = {block: (state_at(span[0]), state_at(span[1])) for block, span in spans.items() if span}
    waiting = list(known)
    for block in waiting:
        for other in successors[block]:
            if other in spans and other not in known:
                known[other] = known[block][1], known[block][1]
                waiting.append(other)
    current, needed = known[waiting[0]][0], {}
    for block in spans:
        start, end = known.get(block, (current, current))
        needed[block], current = list(current.changes_to(start)), end
    return needed
