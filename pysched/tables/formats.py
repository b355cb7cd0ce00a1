"""Finding a target's object format."""

import os
from collections.abc import Iterable
from importlib import import_module

from pysched.errors import PyschedError
from pysched.hints import Any
from pysched.isa.objects import ObjectFormat
from pysched.tables.target import Target

_SETTINGS = {
    "--noexecstack": ("stack_flags", 0),
    "--execstack": ("stack_flags", 4),
    "-L": ("keeps_locals", True),
    "--keep-locals": ("keeps_locals", True),
    "--strip-local-absolute": ("strips_absolute", True),
    "-no-pad-sections": ("pads_sections", False),
    "--no-pad-sections": ("pads_sections", False),
    "-gz": ("compresses_debug", True),
    "--compress-debug-sections": ("compresses_debug", True),
    "--compress-debug-sections=zlib": ("compresses_debug", True),
    "--compress-debug-sections=zlib-gabi": ("compresses_debug", True),
    "--compress-debug-sections=none": ("compresses_debug", False),
    "--nocompress-debug-sections": ("compresses_debug", False),
}


def object_format(target: Target, flags: Iterable[str] = ()) -> ObjectFormat:
    """Return the target's format for one file, having obeyed these flags of GNU as."""
    declared: Any = target.model.isa.object_format
    if declared is None:
        raise PyschedError(f"{target.name} declares no object format, so it cannot be assembled")
    if isinstance(declared, str):
        module, _, name = declared.partition(":")
        declared = getattr(import_module(module), name)
    format: ObjectFormat = declared(target)
    for flag in flags:
        if flag.removeprefix("-").startswith(("-gdwarf-", "gdwarf-")) and flag[-1] in "2345":
            format.dwarf_version, format.lists_source_lines = max(int(flag[-1]), 3), True
        elif flag in ("-g", "-g0", "-g1", "-g2", "-g3", "--gdwarf2", "--gen-debug"):
            format.lists_source_lines = flag != "-g0"
        elif flag in _SETTINGS:
            setattr(format, *_SETTINGS[flag])
        elif flag.startswith("--debug-prefix-map=") and flag.count("=") > 1:
            _, old, new = os.fsencode(flag).split(b"=", 2)
            format.prefix_maps.insert(0, (old, new))
        elif not format.take_flag(flag) and not flag.startswith("-O"):
            raise format.refuse_flag(flag, f"it is not a flag for {target.name}")
    return format


def dwarf_units(target: Target) -> dict[int, int]:
    """Return the unit for each DWARF number. Those of the first file are taken as they are."""
    numbers = dict(target.catalog.general_numbers)
    if target.model.isa.object_format:
        numbers |= object_format(target).frame_registers
    units = target.catalog.units
    return {number: units[name] for name, number in numbers.items() if name in units}
