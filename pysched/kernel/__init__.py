"""Functions built from Python, and the vocabulary with which a target says how to lower them."""

from pysched.kernel import opcodes
from pysched.kernel.banks import (
    INVALID_MAPPING,
    RegBank,
    RegBankInstrMapping,
    RegBankMappingRule,
    RegBankOperandMapping,
    RegBankTypeMapping,
)
from pysched.kernel.build.builder import Kernel
from pysched.kernel.ir import KernelError, Label, Value
from pysched.kernel.lowering import Convention, Lowering, Pattern, single_bank_rules
from pysched.kernel.types import Type, f32, f64, i8, i16, i32, i64, ptr, u8, u16, u32, u64

__all__ = [
    "INVALID_MAPPING", "Convention", "Kernel", "KernelError", "Label", "Lowering", "Pattern",
    "RegBank", "RegBankInstrMapping", "RegBankMappingRule", "RegBankOperandMapping",
    "RegBankTypeMapping", "Type", "Value", "f32", "f64", "i8", "i16", "i32", "i64", "opcodes",
    "ptr", "single_bank_rules", "u8", "u16", "u32", "u64",
]  # fmt: skip
