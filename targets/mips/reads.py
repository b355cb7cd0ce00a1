"""The ways of reading an operand."""

from pysched.isa import SchedRead

Base = SchedRead("ReadBase")
Merge = SchedRead("ReadMerge")  # the register that lwl and lwr complete
StoreData = SchedRead("ReadStoreData")
