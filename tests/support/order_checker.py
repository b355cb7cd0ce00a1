"""A judge of block schedules that shares nothing with the scheduler.

It knows instructions only as the generator made them, and a processor only as a `Machine`. Each
instruction ends in a comment with its number, by which it is recognised in the output.
"""

import re
from collections import Counter
from itertools import combinations
from typing import NamedTuple


class Step(NamedTuple):
    text: str
    kind: str
    reads: tuple = ()  # (register, role)
    writes: tuple = ()
    access: tuple | None = None  # (pointer, its first byte, size)

    @property
    def read_registers(self):
        return {register for register, _ in self.reads}


class Cost(NamedTuple):
    latency: int = 1
    holds: tuple = ()  # (the units of which any one will do, acquire, release)
    micro_ops: int = 1
    begins_group: bool = False
    ends_group: bool = False
    blocks: int = 0


class Memory(NamedTuple):
    """Every load waits for `cycles`. Others may run in the last `hides` of a plain `load`'s."""

    cycles: int = 0
    hides: int = 0
    back_to_back: int = 0
    ended_by: tuple = ()  # kinds that wait like a load, and a cycle less directly after one


class Gap(NamedTuple):
    first: tuple
    size: int
    second: tuple = ()  # any kind, if empty
    relation: str = "read after write"


class Machine(NamedTuple):
    costs: dict
    width: int = 1
    delay_slots: int = 0
    advances: tuple = ()  # (role, the kinds of producer or none for all, cycles)
    gaps: tuple = ()
    memory: Memory = Memory()


NOP = Step("nop", "nop")
COMMUTATIVE = ("add", "addu", "xor", "mul", "mult")
NUMBERED = {"$4": "$a0", "$5": "$a1"} | {f"${8 + number}": f"$t{number}" for number in range(8)}
ADDS_CONSTANT = ("addi", "addiu")


def read_back(text, steps):
    """Return the steps in the order of `text`. An instruction that has changed is a new one."""
    known = {step.text: step for step in (*steps, NOP)}
    lines = [line.strip() for line in text.splitlines()]
    return [
        known.get(line, Step(line, "stranger"))
        for line in lines
        if line and line[0] != "." and line[-1] != ":"
    ]


def read_rewritten(text, steps):
    """Like `read_back`, but an instruction may have other registers and another offset."""
    known = {_identity(step): step for step in steps}
    return [_with_operands(known.get(_identity(new), new), new) for new in read_back(text, steps)]


def _identity(step):
    return step.text.split()[0], step.text.partition("#")[2].strip()


def _operands(step):
    words = re.findall(r"[-$\w]+", step.text.partition("#")[0].split(maxsplit=1)[-1])
    return [NUMBERED.get(word, word) for word in words]


def _with_operands(step, new):
    pairs = list(zip(_operands(step), _operands(new), strict=True))
    results = dict([pairs.pop(0)] if pairs[0][0] in step.writes else [])
    sources = dict(pairs)
    return step._replace(
        text=new.text,
        reads=tuple((sources.get(register, register), role) for register, role in step.reads),
        writes=tuple(results.get(register, register) for register in step.writes),
    )


def _data_flow(order):
    """Return what each instruction reads, and the registers at the end, as (origin, distance)."""
    values, inputs = {}, {}
    for step in order:
        read = [values.get(register, (register, 0)) for register, _ in step.reads]
        mnemonic, _ = identity = _identity(step)
        for place, (_, role) in enumerate(step.reads):
            if role == "base" or mnemonic in ADDS_CONSTANT:  # only the sum matters
                constant = _operands(step)[-2 if role == "base" else -1]
                read[place] = read[place][0], read[place][1] + int(constant)
        inputs[identity] = Counter(read) if mnemonic in COMMUTATIVE else read
        for place, register in enumerate(step.writes):
            values[register] = read[0] if mnemonic in ADDS_CONSTANT else ((identity, place), 0)
    return inputs, values


def rewritten_complaints(machine, steps, order, ordered_memory=True):
    """Like `complaints`, but with registers judged by the values that they hold."""
    known = {_identity(step): step for step in steps}
    originals = [known.get(_identity(step), step) for step in order]
    found = complaints(machine, steps, originals, ordered_memory) & {
        "permutation",
        "memory",
        "jump",
    }
    if _data_flow(steps) != _data_flow(step for step in order if step != NOP):
        found.add("values")
    return found | _hazards(machine, order, steps[-1].kind == "jump")


def complaints(machine, steps, order, ordered_memory=True):
    """Return what is wrong with `order` as a schedule of `steps`, whose jump, if any, is last."""
    if Counter(step for step in order if step != NOP) != Counter(steps):
        return {"permutation"}
    found = {
        reason
        for first, second in combinations(steps, 2)
        if order.index(first) > order.index(second)
        for reason in _dependences(first, second, ordered_memory)
    }
    returns = steps[-1].kind == "jump"
    if returns and order.index(steps[-1]) != len(order) - 1 - machine.delay_slots:
        found.add("jump")
    return found | _hazards(machine, order, returns)


def _hazards(machine, order, returns):
    found = set()
    for (here, first), gap in ((place, gap) for place in enumerate(order) for gap in machine.gaps):
        if first.kind in gap.first:
            following = order[here + 1 : here + 1 + gap.size]
            if any(_too_close(gap, first, second) for second in following):
                found.add("hazard")
            if returns and len(following) < gap.size and _too_close(gap, first, None):
                found.add("hazard")
    return found


def _dependences(first, second, ordered_memory):
    if set(first.writes) & second.read_registers:
        yield "read after write"
    if first.read_registers & set(second.writes):
        yield "write after read"
    if set(first.writes) & set(second.writes):
        yield "write after write"
    if first.access and second.access:
        (one, here, size), (other, there, other_size) = first.access, second.access
        apart = one == other and (here + size <= there or there + other_size <= here)
        if ordered_memory or ("store" in first.kind + second.kind and not apart):
            yield "memory"


def _too_close(gap, first, second):
    """`second` is None for the caller's code, which may be anything."""
    mine = first.read_registers if gap.relation == "write after read" else set(first.writes)
    if second is None:
        return gap.relation == "any" or bool(mine)
    if second == NOP or (gap.second and second.kind not in gap.second):
        return False
    theirs = second.read_registers if gap.relation == "read after write" else set(second.writes)
    return gap.relation == "any" or bool(mine & theirs)


def cycles_taken(machine, order):
    """Step a clock through `order`, and return the cycles until the last is out of the way."""
    now, used = 0, 0
    written, busy_until = {}, Counter()
    blocked_until, previous = 0, None
    load, data_arrives = NOP, 0  # the last with a shadow

    def can_issue(step, cost):
        if now < blocked_until:
            return False
        is_load, ends = step.kind.endswith("load"), step.kind in machine.memory.ended_by
        if is_load or ends or set(step.writes) & set(load.writes):
            sooner = (machine.memory.back_to_back if is_load else ends) if previous is load else 0
            if now < data_arrives - sooner:
                return False
        for register, role in step.reads:
            if register in written:
                ready, producer = written[register]
                if now < ready - _advance(machine, role, producer):
                    return False
        if used and (cost.begins_group or used + cost.micro_ops > machine.width):
            return False
        return all(
            any(busy_until[unit] <= now + acquire for unit in units)
            for units, acquire, _ in cost.holds
        )

    for step in order:
        cost = machine.costs.get(step.kind, Cost())
        while not can_issue(step, cost):
            now, used = now + 1, 0
        wait = machine.memory.cycles * step.kind.endswith("load")
        hidden = min(wait, machine.memory.hides) * (step.kind == "load")
        stopped = cost.blocks + wait - hidden
        if hidden:
            load, data_arrives = step, now + 1 + stopped + hidden
        for register in step.writes:
            latency = max(cost.latency + wait - hidden, wait and wait + 1)
            written[register] = now + latency, step.kind
        for units, _, release in cost.holds:
            busy_until[min(units, key=busy_until.__getitem__)] = now + release
        used += cost.micro_ops
        while used > machine.width:
            now, used = now + 1, used - machine.width
        if cost.ends_group:
            used = machine.width
        blocked_until, previous = stopped and now + 1 + stopped, step
    return max(now + 1, blocked_until)


def _advance(machine, role, producer):
    for their_role, producers, cycles in machine.advances:
        if role == their_role and (not producers or producer in producers):
            return cycles
    return 0
