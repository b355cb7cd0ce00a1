"""What running each function, and all that it calls, on a fast stack needs and saves."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from pysched.placement.fitting import FittedProfile
from pysched.placement.plan import CallTree
from pysched.placement.stack_depth import StackDepths
from pysched.profiling.survey import Surveyor

SWITCH_CYCLES = 16  # of the wrapper in the manual, without the arguments
SWITCH_INSTRUCTIONS = 10
WORD = 4
MARGIN = 1.25  # over the depth that was seen


class CallTrees:
    """Functions go by index. `savings` has what each one's own frames would save."""

    def __init__(
        self, surveyor: Surveyor, profile: FittedProfile, savings: Sequence[int], load_wait: int
    ) -> None:
        self.surveyor, self.profile, self.load_wait = surveyor, profile, load_wait
        self.functions, self.depths = surveyor.image.functions, StackDepths(surveyor)
        self.index = {function: at for at, function in enumerate(self.functions)}
        self.called: list[Counter[int]] = [Counter() for _ in self.functions]
        self.entered: Counter[int] = Counter()
        for caller, callee, times in profile.calls:
            self.called[caller][callee] += times
            self.entered[callee] += times
        self.savings = self._with_callees(savings)

    def tree(self, root: int) -> CallTree:
        function, calls = self.functions[root], self.entered[root]
        size, arguments, why, pointer_call = self.depths.of(function)
        arguments = arguments + 2 * WORD - 1 & -2 * WORD
        switch = SWITCH_CYCLES + arguments // WORD * (2 + self.load_wait)
        saves = max(round(self.savings.get(root, 0)) - calls * switch, 0)
        seen = self.profile.functions[root].deepest
        if pointer_call and not why and (seen > size or self.below(root) - self._named(root)):
            why = f"{pointer_call} calls through a pointer, and the profile shows another goal"
        depth, pointer_call = (None, "") if why else (size, pointer_call)
        name = function.names[0]
        return CallTree(name, depth, why, seen, arguments, calls, saves, None, pointer_call)

    def likely_depths(self, roots: Iterable[int]) -> dict[int, int]:
        """Return what was seen of each, with a margin for the part whose depth is unknown."""
        wide = {root: round(self.profile.functions[root].deepest * MARGIN) for root in roots}
        depths = self.depths.assuming(
            {self.functions[root]: size for root, size in wide.items() if self._is_cause(root)}
        )
        seen = self.profile.functions
        return {
            root: min(size, max(depths.of(self.functions[root]).size, seen[root].deepest))
            for root, size in wide.items()
        }

    def _is_cause(self, root: int) -> bool:
        """Whether its depth is unknown for more than the sake of a callee that it names."""
        survey = self.surveyor.survey(self.functions[root])
        is_indirect = any(block.through_pointer for block in survey.blocks.values())
        return bool(survey.doubt) or is_indirect or root in self.below(root)

    def wrapper_size(self, tree: CallTree) -> int:
        """Return about the bytes of the manual's wrapper."""
        copying = (2 + self.surveyor.target.delay_slots) * tree.arguments
        return SWITCH_INSTRUCTIONS * WORD + copying

    def below(self, root: int) -> set[int]:
        """Return all that it may call, by its code or by the profile.

        If its depth is unknown, a pointer is only taken to lead where it was seen to.
        """
        follows_pointers = not self.depths.of(self.functions[root]).why_unknown

        def callees(caller: int) -> Iterable[int]:
            named = self.depths.callees(self.functions[caller], follows_pointers)
            return [*self.called[caller], *map(self.index.__getitem__, named)]

        return _reached(root, callees)

    def obstacle(self, root: int) -> str:
        """Return why no wrapper can switch its stack, if that is so."""
        if self.surveyor.survey(self.functions[root]).is_variadic:
            return "it seems to be variadic, or to take the address of an argument"
        return "it may call itself, and so overwrite its stack" * (root in self.below(root))

    def _named(self, root: int) -> set[int]:
        """Return all that its code may call, and the cold parts, which count as their functions."""
        cold = {self.index[part] for parts in self.surveyor.cold_parts.values() for part in parts}
        return cold | _reached(
            root, lambda f: map(self.index.__getitem__, self.depths.callees(self.functions[f]))
        )

    def _with_callees(self, own: Sequence[int]) -> dict[int, float]:
        """As in gprof, each call of a function costs the same, and a cycle is one function."""
        below = {f: _reached(f, self.called.__getitem__) | {f} for f in self.profile.heat}
        totals: dict[int, float] = {}
        per_call: dict[int, float] = {}
        for function in sorted(below, key=lambda each: len(below[each])):
            if function in totals:
                continue
            cycle = {each for each in below[function] if function in below.get(each, ())}
            calls = [call for each in cycle for call in self.called[each].items()]
            total = sum(own[each] for each in cycle) + sum(n * per_call.get(f, 0) for f, n in calls)
            entries = sum(self.entered[f] for f in cycle) - sum(n for f, n in calls if f in cycle)
            totals |= dict.fromkeys(cycle, total)
            per_call |= dict.fromkeys(cycle, total / max(entries, 1))
        return totals


def _reached(root: int, callees: Callable[[int], Iterable[int]]) -> set[int]:
    found: set[int] = set()
    pending = [root]
    while pending:
        fresh = set(callees(pending.pop())) - found
        found |= fresh
        pending += fresh
    return found
