"""The vocabulary for processors."""

from pysched.model.branch_costs import BranchCost, BranchPredictor, JumpCost
from pysched.model.entries import Entry, Feature, Hazard, ProcResource, ReadAdvance, WriteRes
from pysched.model.faults import suggesting
from pysched.model.interlocks import (
    InOrderWriteback,
    LoadShadow,
    OverwriteInterlock,
    Replay,
    WritePort,
)
from pysched.model.memory_system import DataCache, InstructionCache, MemoryRegion
from pysched.model.processor import Processor
from pysched.model.resolve import Model

__all__ = [
    "BranchCost",
    "BranchPredictor",
    "DataCache",
    "Entry",
    "Feature",
    "Hazard",
    "InOrderWriteback",
    "InstructionCache",
    "JumpCost",
    "LoadShadow",
    "MemoryRegion",
    "Model",
    "OverwriteInterlock",
    "ProcResource",
    "Processor",
    "ReadAdvance",
    "Replay",
    "WritePort",
    "WriteRes",
    "suggesting",
]  # fmt: skip
