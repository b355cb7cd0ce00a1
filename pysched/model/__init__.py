"""The vocabulary for processors."""

from pysched.model.entries import Feature, Hazard, ProcResource, ReadAdvance, WriteRes
from pysched.model.processor import Processor
from pysched.model.resolve import Model

__all__ = ["Feature", "Hazard", "Model", "ProcResource", "Processor", "ReadAdvance", "WriteRes"]
