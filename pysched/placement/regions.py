"""What the model says of an address."""

from pysched.model import MemoryRegion
from pysched.tables.target import Target


def declared_region(target: Target, address: int) -> MemoryRegion | None:
    return next((r for r in target.model.regions if 0 <= address - r.start < r.size), None)


def region_of(target: Target, address: int) -> MemoryRegion | None:
    return declared_region(target, address) or usual_region(target)


def usual_region(target: Target) -> MemoryRegion | None:
    return next((region for region in target.model.regions if region.usual), None)
