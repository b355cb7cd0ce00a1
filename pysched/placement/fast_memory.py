"""Sharing a scratchpad or a tightly coupled memory between data objects and a stack."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from pysched.errors import Diagnostic, Location, PyschedError, suggestion
from pysched.placement.call_trees import WORD, CallTrees
from pysched.placement.fitting import FittedProfile
from pysched.placement.input_sections import InputSections, plain_names
from pysched.placement.plan import CallTree, FastObject, FastPlan, StackAdvice
from pysched.placement.regions import declared_region, usual_region
from pysched.profiling.locality import Touched
from pysched.profiling.survey import Surveyor, is_cold_part
from pysched.tables.target import Target

OWN_SECTION = ".fast_data"  # which an earlier placement made
LARGEST_ALIGNMENT = 16  # that an object or a stack is thought to need
SWITCH_WORDS = 6  # of the wrapper in the manual, beside the arguments
KNAPSACK_STEPS = 1024
MOST_CANDIDATES = 200
MOST_STACK_SIZES = 32


class FastMemoryPlanner:
    def __init__(
        self, target: Target, inputs: InputSections, profile: FittedProfile, address: int, size: int
    ) -> None:
        self.target, self.inputs, self.image, self.profile = target, inputs, inputs.image, profile
        self.address, self.size, self.warnings = address, size, list[Diagnostic]()
        self._check_free()
        usual, fast = usual_region(target), declared_region(target, address)
        self.load = (usual.load if usual else 0) - (fast.load if fast else 0)
        self.store = (usual.store if usual else 0) - (fast.store if fast else 0)
        self.step = max(size // KNAPSACK_STEPS & -WORD, WORD)
        self.candidates = self._candidates()
        self.choices = self._knapsack()
        savings = list(map(self._saving, profile.functions))
        self.calls = CallTrees(Surveyor(target, self.image), profile, savings, max(self.load, 0))

    def plan(self, roots: Sequence[str]) -> FastPlan:
        on_stack = self._named(roots)
        stack = max(map(self._room, on_stack), default=0)
        ran = (f for f in sorted(self.profile.heat) if not is_cold_part(self.image.functions[f]))
        trees = dict(sorted(((f, self.calls.tree(f)) for f in ran), key=lambda e: -e[1].saves))
        likely = self.calls.likely_depths(root for root, tree in trees.items() if tree.why_unknown)
        hoped = {root: replace(trees[root], promised=size) for root, size in likely.items()}
        advised, ventured = self._advice(trees), self._advice(trees | hoped)
        if not ventured.saves:
            cause = f"{self.target.name} reaches {self.address:#x} no faster than other memory"
            if self.load > 0 or self.store > 0 or self.target.model.data_cache:
                cause = "the profile shows no slow access to an object or a stack that fits"
            self.warnings.append(Diagnostic("warning", f"fast memory saves nothing: {cause}"))
        objects = self._objects(self.size - stack)
        return FastPlan(
            self.address, self.size, objects, stack, [*trees.values()], on_stack, advised, ventured
        )

    def _check_free(self) -> None:
        end = self.address + self.size
        if self.size <= 0 or self.address < 0 or end > 1 << self.target.bits:
            raise PyschedError(f"{self.target.name} has no {self.size} bytes at {self.address:#x}")
        if (self.address | self.size) % LARGEST_ALIGNMENT:
            raise PyschedError(
                f"fast memory must start and end on multiples of {LARGEST_ALIGNMENT}"
            )
        region = declared_region(self.target, self.address)
        if region and end > region.start + region.size:
            cause = f"the memory at {self.address:#x} ends at {region.start + region.size:#x}"
            raise PyschedError(f"{self.size} bytes of fast memory are too many: {cause}")
        for name, start, stop, _ in self.inputs.names.sections:
            if max(start, self.address) < min(stop, end) and name != OWN_SECTION:
                cause = f"fast memory is not free: section {name} lies at {start:#x}"
                raise PyschedError(cause, Location(self.image.name))

    def _saving(self, touched: Touched) -> int:
        if cache := self.target.model.data_cache:
            return touched.misses * (cache.miss + self.load)
        return touched.loads * self.load + touched.stores * self.store

    def _candidates(self) -> list[FastObject]:
        """A script cannot tell static objects of one name apart, so they go together."""
        named: dict[str, FastObject] = {}
        small = tuple(self.target.model.isa.syntax.small_sections)
        barred, stuck = set(), []
        for data, touched in zip(self.inputs.names.objects, self.profile.objects, strict=True):
            section = self.inputs.of_object(data)
            if section is None:
                stuck += [(self._saving(touched), data.names[0])] * (data.size <= self.size)
                continue
            if self.target.model.isa.abi.global_pointer and (
                data.section.startswith(small) or section.name.startswith(small)
            ):
                barred.add(data.names[0])  # the global pointer would not reach it there
            names = tuple(plain_names(data.names))
            each = named.setdefault(data.names[0], FastObject(names, 0, 1, 0, 0))
            each.alignment = max(
                each.alignment, min(data.address & -data.address, LARGEST_ALIGNMENT)
            )
            each.size = (each.size + each.alignment - 1 & -each.alignment) + section.size
            each.accesses += touched.loads + touched.stores
            each.saves += self._saving(touched)
        useful = [
            each for name, each in named.items()
            if each.saves > 0 and each.size <= self.size and name not in barred
        ]  # fmt: skip
        if stuck and max(stuck)[0] > max((each.saves for each in useful), default=0) // 10:
            message = f"{max(stuck)[1]} cannot go to fast memory: it has no section of its own"
            advice = "compile with -fdata-sections"
            self.warnings.append(
                Diagnostic("warning", message, Location(self.image.name), (), advice)
            )
        return sorted(useful, key=lambda each: -each.saves / each.size)[:MOST_CANDIDATES]

    def _knapsack(self) -> list[tuple[int, int]]:
        """Return, for each room in steps, the most that is saved, and by which, as a bit mask."""
        best = [(0, 0)] * (self.size // self.step + 1)
        for index, each in enumerate(self.candidates):
            steps = -(-each.size // self.step)
            taken = [(saves + each.saves, chosen | 1 << index) for saves, chosen in best[:-steps]]
            best[steps:] = map(max, best[steps:], taken)
        return best

    def _objects(self, room: int) -> list[FastObject]:
        """Return the best that surely fit, whatever their alignment, in their order."""
        for _, chosen in reversed(self.choices[: room // self.step + 1]):
            objects = [each for index, each in enumerate(self.candidates) if chosen >> index & 1]
            objects.sort(key=lambda each: (-each.alignment, each.size % each.alignment != 0))
            end = 0
            for each in objects:
                end = (end + each.alignment - 1 & -each.alignment) + each.size
            if end <= room:
                return objects
        return []

    def _room(self, tree: CallTree) -> int:
        depth = (tree.depth or 0) if tree.promised is None else tree.promised
        needed = depth + tree.arguments + SWITCH_WORDS * self.target.bits // 8
        return needed + LARGEST_ALIGNMENT - 1 & -LARGEST_ALIGNMENT

    def _named(self, options: Sequence[str]) -> list[CallTree]:
        chosen = dict(map(self._root, options))
        for root, tree in chosen.items():
            for other in sorted(self.calls.below(root) & chosen.keys()):
                cause = (
                    f"{tree.root} may call {chosen[other].root}, which would overwrite its stack"
                )
                raise PyschedError(cause, Location(self.image.name), help=f"name only {tree.root}")
        return list(chosen.values())

    def _root(self, option: str) -> tuple[int, CallTree]:
        name, colon, promise = option.partition(":")
        here, functions = Location(self.image.name), self.image.functions
        if colon and not promise.isdecimal():
            raise PyschedError(f"expected FUNCTION or FUNCTION:BYTES, not {option}")
        found = [index for index, each in enumerate(functions) if name in each.names]
        if len(found) != 1:
            hint = "" if found else suggestion(name, [each.names[0] for each in functions[:1000]])
            raise PyschedError(
                f"it has {len(found) or 'no'} functions named {name}", here, help=hint
            )
        tree = replace(self.calls.tree(found[0]), promised=int(promise) if colon else None)
        if obstacle := self.calls.obstacle(found[0]):
            raise PyschedError(f"{name} cannot have the fast stack: {obstacle}", here)
        if tree.why_unknown and not colon:
            cause = f"the stack depth of {name} is unknown: {tree.why_unknown}"
            raise PyschedError(cause, here, help=f"if you know it, promise it as {name}:BYTES")
        if colon and int(promise) < tree.seen:
            raise PyschedError(f"{name} needs more stack than the {promise} bytes promised", here)
        if self._room(tree) > self.size:
            cause = f"{name} needs {self._room(tree)} bytes of stack, and there are {self.size}"
            raise PyschedError(cause, here)
        if tree.pointer_call and not colon:
            message = (
                f"the stack depth of {name} holds only if {tree.pointer_call}'s pointers lead "
                "to functions of this program"
            )
            advice = f"if one may lead to a ROM or an overlay, promise a depth as {name}:BYTES"
            self.warnings.append(Diagnostic("note", message, here, help=advice))
        return found[0], tree

    def _advice(self, trees: dict[int, CallTree]) -> StackAdvice:
        uses = Counter(name for each in self.image.functions for name in each.names)
        slight = self.profile.heat.total() // WORD // 1000  # not worth a wrapper
        fitting = {
            root: tree for root, tree in trees.items()
            if tree.saves > slight and tree.calls and uses[tree.root] == 1
            and (tree.promised or not tree.why_unknown) and self._room(tree) <= self.size
            and not self.calls.obstacle(root)
        }  # fmt: skip
        below = {root: self.calls.below(root) for root in fitting}
        rooms = list(dict.fromkeys(map(self._room, fitting.values())))[:MOST_STACK_SIZES]
        options = []
        for room in [0, *sorted(rooms)]:
            roots: list[int] = []
            for root, tree in fitting.items():
                is_nested = any(root in below[each] or each in below[root] for each in roots)
                if self._room(tree) <= room and not is_nested:
                    roots.append(root)
            chosen = [fitting[root] for root in roots]
            saves = sum(each.saves for each in self._objects(self.size - room))
            options.append(StackAdvice(chosen, saves + sum(tree.saves for tree in chosen)))
        return max(options, key=lambda option: option.saves)
