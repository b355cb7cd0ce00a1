"""`pysched.place`: where the linker should put functions and data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pysched.api.linked import PathOrBytes, read_file, read_linked, stored_profile
from pysched.disassembler.linked_names import read_linked_names
from pysched.errors import Location, PyschedError
from pysched.placement import scripts
from pysched.placement.fast_memory import FastMemoryPlanner
from pysched.placement.fitting import FittedProfile
from pysched.placement.function_order import FunctionOrderer
from pysched.placement.input_sections import InputSections, plain_names
from pysched.placement.plan import FastPlan, PlacementData
from pysched.profiling.profile_data import ProfileData
from pysched.tables.lookup import TargetLike, load_target


@dataclass(kw_only=True, repr=False)
class LinkPlan(PlacementData):
    """The outcome of `place`. It prints as the command's report, and displays in a notebook."""

    profile: ProfileData

    def to_names(self) -> str:
        """Return the functions' names in order, with a number for each run of bytes to skip."""
        return scripts.order_as_names(self.functions)

    def to_ld(self) -> str:
        """Return the order as a fragment of an output section, for GNU ld and lld."""
        return scripts.order_as_script(self.functions)

    def fast_ld(self) -> str:
        """Return the output sections in fast memory, for GNU ld and lld."""
        return scripts.fast_script(self._fast())

    def fast_start_up(self) -> str:
        """Return the C function that gives the objects in fast memory their first values."""
        self._fast()
        return scripts.START_UP

    def to_html(self) -> str:
        """Return the page that `--html` writes."""
        from pysched.report.profile_page import profile_page

        return profile_page(self.profile, self)

    def _fast(self) -> FastPlan:
        if self.fast is None:
            raise PyschedError("no fast memory was given to `place`")
        return self.fast

    def __repr__(self) -> str:
        return f"<LinkPlan of {self.program} on {self.target}>"

    def __rich__(self) -> Any:
        from pysched.report.placed import placement_report

        return placement_report(self)

    def __str__(self) -> str:
        from pysched.report.console import as_text

        return as_text(self.__rich__())

    def _repr_html_(self) -> str:
        from pysched.report.console import as_html

        return as_html(self.__rich__())


def place(
    program: PathOrBytes,
    target: TargetLike,
    *,
    profile: ProfileData | Mapping[str, Any] | PathOrBytes,
    features: str = "",
    padding: int | None = None,
    link_map: PathOrBytes | None = None,
    fast_memory: tuple[int, int] | None = None,
    fast_stack: Sequence[str] = (),
    regions: tuple[str, str] | None = None,
    name: str = "",
) -> LinkPlan:
    """Order the functions of an executable, with at most `padding` bytes between them in all.

    That is by default the size of the instruction cache.
    `link_map` is the linker's map of it, which tells what can be moved. `fast_memory` is an address
    and a size: a promise that they are free, and that no DMA needs what goes there. `fast_stack`
    names the functions that will run on a stack in it; `"name:bytes"` promises a depth.
    If the linker script has MEMORY regions,
    `regions` names that of the fast memory and that of the code.
    """
    if padding is not None and padding < 0:
        raise PyschedError(f"the padding must be 0 bytes or more, not {padding}")
    if (fast_stack or regions) and not fast_memory:
        raise PyschedError("a fast stack or region needs fast memory", help="add --fast-memory")
    if regions and not len(plain_names(regions)) == len(regions) == 2:
        raise PyschedError(f"expected the names of two memory regions, not {':'.join(regions)}")
    compiled = load_target(target, features)
    data, name = read_file(program, name)
    image, names = read_linked(compiled, data, name), read_linked_names(data, name)
    measured, title = (
        (profile, "<profile>") if isinstance(profile, ProfileData) else stored_profile(profile)
    )
    if measured.locality is None:
        advice = "take it again, with `pysched run --json` or `pysched profile`"
        raise PyschedError(
            "this profile does not tell in what order the code ran", Location(title), help=advice
        )
    fitted = FittedProfile(measured.locality, image, names.objects, title)
    inputs = InputSections(image, names, data)
    if link_map is None:
        inputs.look_for_sharing()
    else:
        text, map_name = read_file(link_map)
        inputs.read_map(text.decode(errors="replace"), map_name)
    fast, warnings, wrappers = None, [], {}
    if fast_memory:
        planner = FastMemoryPlanner(compiled, inputs, fitted, *fast_memory)
        fast = planner.plan([fast_stack] if isinstance(fast_stack, str) else fast_stack)
        fast.regions, warnings = regions, planner.warnings
        wrappers = {tree.root: planner.calls.wrapper_size(tree) for tree in fast.on_stack}
    orderer = FunctionOrderer(compiled, inputs, fitted, wrappers)
    order = orderer.order(padding)
    return LinkPlan(
        target=compiled.name, program=name, functions=order, fast=fast, profile=measured,
        warnings=fitted.warnings + orderer.warnings + warnings,
    )  # fmt: skip
