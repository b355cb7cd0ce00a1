"""The kinds of work."""

from typing import TYPE_CHECKING

from pysched.isa import SchedWrite
from pysched.model import suggesting

ALU = SchedWrite("WriteALU")
Branch = SchedWrite("WriteBranch")
Load = SchedWrite("WriteLoad")
Store = SchedWrite("WriteStore")
Mult = SchedWrite("WriteMult")
MultU = SchedWrite("WriteMultU")
Div = SchedWrite("WriteDiv")
FromHiLo = SchedWrite("WriteFromHiLo")
ToHiLo = SchedWrite("WriteToHiLo")
System = SchedWrite("WriteSystem")
FromCop0 = SchedWrite("WriteFromCop0")
ToCop0 = SchedWrite("WriteToCop0")
ToStatus = SchedWrite("WriteToStatus")  # COP0's register 12
ToCop0Control = SchedWrite("WriteToCop0Control")
LoadCop0 = SchedWrite("WriteLoadCop0")
Cop0 = SchedWrite("WriteCop0")  # its commands and stores. COP3 shares all of COP0's kinds
CopBranch = SchedWrite("WriteCopBranch")
FromCop2 = SchedWrite("WriteFromCop2")
ToCop2 = SchedWrite("WriteToCop2")
ToCop2Control = SchedWrite("WriteToCop2Control")
LoadCop2 = SchedWrite("WriteLoadCop2")
StoreCop2 = SchedWrite("WriteStoreCop2")
Cop2 = SchedWrite("WriteCop2")

ToColour = SchedWrite("WriteToColour")  # the GTE's IRGB, which it unpacks into IR1 to IR3
LoadColour = SchedWrite("WriteLoadColour")
GTE = {
    name: SchedWrite(f"Write{name.upper()}")
    for name in """rtps rtpt nclip avsz3 avsz4 mvmva sqr op ncs nct nccs ncct ncds ncdt cc cdp
        dpcs dpct dcpl intpl gpf gpl""".split()
}

FLoad = SchedWrite("WriteFLoad")
FStore = SchedWrite("WriteFStore")
ToFloat = SchedWrite("WriteToFloat")
FromFloat = SchedWrite("WriteFromFloat")
ToFloatControl = SchedWrite("WriteToFloatControl")
FromFloatControl = SchedWrite("WriteFromFloatControl")
FBranch = SchedWrite("WriteFBranch")
FMove = SchedWrite("WriteFMove")
FAdd = SchedWrite("WriteFAdd")
FCompare = SchedWrite("WriteFCompare")
FConvert = SchedWrite("WriteFConvert")
FMul32 = SchedWrite("WriteFMul32")
FMul64 = SchedWrite("WriteFMul64")
FDiv32 = SchedWrite("WriteFDiv32")
FDiv64 = SchedWrite("WriteFDiv64")

if not TYPE_CHECKING:  # a type checker finds a misspelt name by itself
    __getattr__ = suggesting(globals())
