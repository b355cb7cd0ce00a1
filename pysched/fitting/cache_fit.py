"""The caches' shapes and miss costs, from loops over more and more memory."""

from collections.abc import Callable
from math import log2

from pysched.fitting.laboratory import Laboratory
from pysched.fitting.model_draft import ModelDraft
from pysched.fitting.probes import Probe
from pysched.model import DataCache, InstructionCache
from pysched.model.memory_system import MAX_WAIT

SMALLEST, LONGEST_LINE, STEP = 256, 256, 16
PASSES = (2, 4)
FEW_LINES = (16, 48)  # rounds
OVERFLOW = 4  # times a cache's size, which makes nearly every line miss however it is replaced


def fit_data_cache(lab: Laboratory, draft: ModelDraft, memory: int) -> ModelDraft:
    lab.stage = "the data cache"
    idioms = lab.writer.idioms

    def excess(stride: int, count: int, idiom: str = idioms.load) -> float:
        """For each access."""
        sketch = lab.sketch()
        pointer, left, value = sketch.register(), sketch.register(), sketch.register()
        sketch.put(idioms.add.format(pointer, sketch.constant(".Ltable"), lab.writer.zero))
        sketch.put(idioms.constant.format(left, count))
        sketch.lines.append(".Lwalk:")
        sketch.put(idioms.decrement.format(left))
        sketch.put(idiom.format(value, 0, pointer))
        sketch.put(idioms.add.format(pointer, pointer, sketch.constant(stride)))
        sketch.fill(3)
        sketch.put_jump(idioms.if_nonzero.format(left, ".Lwalk"))
        probe = sketch.done(room=stride * count, rounds=PASSES if count > 9 else FEW_LINES)
        return lab.excess(draft, [probe])[0] / count

    found = _capacity(lambda size: excess(STEP, size // STEP) / STEP, memory)
    if not found:
        return draft
    size, span, per_byte = found
    miss = excess(LONGEST_LINE, span // LONGEST_LINE)
    if miss < 1:
        return draft
    line = _line(miss / per_byte, size)
    if line == STEP:  # or less
        line = _line(8 * miss / max(excess(8, span // 8), 0.1), size)
    shape = {"size": size, "line": line, "miss": min(round(miss), MAX_WAIT)}
    ways = _ways(
        lambda count: excess(size, count) - excess(line, count) > miss / 5, size, line, memory
    )
    stored = excess(LONGEST_LINE, span // LONGEST_LINE, idioms.store)
    if stored > miss / 2:
        shape |= {"write_allocate": True, "write_back": min(max(round(stored - miss), 0), MAX_WAIT)}
    return draft.having("DataLines", DataCache, **shape, ways=ways)


def fit_instruction_cache(lab: Laboratory, draft: ModelDraft, memory: int) -> ModelDraft:
    lab.stage = "the instruction cache"
    word = lab.repertoire.add.format.size
    hop = word * (1 + len(lab.writer.slot))

    def away(code: list[str], rounds: tuple[int, int]) -> Probe:
        sketch = lab.sketch()
        sketch.lines += [*sketch.jump(".Laway0"), sketch.filler(), ".Lback:"]
        sketch.aside += [f".balign {LONGEST_LINE}", *code]
        return sketch.done(rounds=rounds)

    def straight(size: int) -> float:
        """For each byte. The loop itself takes a little of the cache."""
        sketch = lab.sketch()
        count = (size - size // 8) // (4 * word)
        code = [".Laway0:", f".rept {count}", *(sketch.filler() for _ in range(4)), ".endr"]
        return lab.excess(draft, [away(code + sketch.jump(".Lback"), PASSES)])[0] / (
            4 * word * count
        )

    def scattered(stride: int, count: int, offset: int = 0) -> float:
        """For each jump."""
        code, jump = [f".space {offset}"] * bool(offset), lab.sketch().jump
        for n in range(count):
            code += [f".Laway{n}:", *jump(f".Laway{n + 1}" if n + 1 < count else ".Lback")]
            code += [f".space {stride - hop}"] * (n + 1 < count)
        return lab.excess(draft, [away(code, PASSES if count > 9 else FEW_LINES)])[0] / count

    found = _capacity(straight, memory)
    if not found:
        return draft
    size, span, per_byte = found
    # Only a jump's own line is known to be fetched, so the cost is that of code that runs through.
    whole = scattered(LONGEST_LINE, span // LONGEST_LINE)
    if whole < 1:
        return draft
    line = _line(whole / per_byte, size)
    run = span - span // 8  # the jump back and the loop itself miss too
    miss = min(round(per_byte * run / (run // line + 2)), MAX_WAIT)
    shape = {"size": size, "line": line, "miss": miss}
    if line > hop:
        tail = scattered(LONGEST_LINE, span // LONGEST_LINE, line - hop)
        per_word = round((whole - tail) / ((line - hop) / 4))
        if 0 < per_word * line // 4 <= miss:
            shape |= {
                "miss": miss - per_word * line // 4,
                "per_word": per_word,
                "partial_fill": True,
            }
    ways = _ways(lambda count: scattered(size, count) > miss / 5, size, line, memory)
    return draft.having("CodeLines", InstructionCache, **shape, ways=ways)


def _capacity(excess: Callable[[int], float], memory: int) -> tuple[int, int, float] | None:
    """Return the cache's size, a span that overflows it, and the `excess` for each byte of that."""
    sizes = [SMALLEST << n for n in range((memory // SMALLEST).bit_length())]
    floor = 0.0
    for size in sizes[1:]:
        cost = excess(size)
        floor = min(floor, cost)
        if (cost - floor) * LONGEST_LINE > 4 and cost * size > 32:
            break
    else:
        return None
    span = min(size * OVERFLOW // 2, sizes[-1])
    if cost < excess(span) / 3:  # only a few conflicts, in a cache that it all but fits
        size, span = 2 * size, min(2 * span, sizes[-1])
    return (size // 2, span, excess(span)) if excess(span) > 0 else None


def _line(estimate: float, size: int) -> int:
    return min(1 << max(round(log2(estimate)), 2), LONGEST_LINE, size)


def _ways(conflicts: Callable[[int], bool], size: int, line: int, memory: int) -> int:
    """Lines that lie `size` apart share a set, so one more of them than it has ways conflict."""
    ways = 1
    while ways < 8 and 2 * ways * line <= size and (ways + 1) * size <= memory:
        if conflicts(ways + 1):
            break
        ways *= 2
    return ways
