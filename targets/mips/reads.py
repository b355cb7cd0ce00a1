"""The ways of reading an operand."""

from typing import TYPE_CHECKING

from pysched.isa import SchedRead
from pysched.model import suggesting

Base = SchedRead("ReadBase")
Merge = SchedRead("ReadMerge")  # the register that lwl and lwr complete
StoreData = SchedRead("ReadStoreData")

if not TYPE_CHECKING:  # a type checker finds a misspelt name by itself
    __getattr__ = suggesting(globals())
