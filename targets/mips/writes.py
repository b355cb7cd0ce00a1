"""The kinds of work."""

from pysched.isa import SchedWrite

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
FromCop2 = SchedWrite("WriteFromCop2")
ToCop2 = SchedWrite("WriteToCop2")
LoadCop2 = SchedWrite("WriteLoadCop2")
StoreCop2 = SchedWrite("WriteStoreCop2")
Cop2 = SchedWrite("WriteCop2")
