"""The vocabulary for processors."""

from pysched.model.entries import Entry, Feature, Hazard, ProcResource, ReadAdvance, WriteRes
from pysched.model.interlocks import InOrderWriteback, OverwriteInterlock, Replay, WritePort
from pysched.model.processor import Processor
from pysched.model.resolve import Model

__all__ = [
    "Entry",
    "Feature",
    "Hazard",
    "InOrderWriteback",
    "Model",
    "OverwriteInterlock",
    "ProcResource",
    "Processor",
    "ReadAdvance",
    "Replay",
    "WritePort",
    "WriteRes",
]  # fmt: skip
