"""A finished kernel, as the back end receives it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pysched.kernel.banks import RegBank
from pysched.kernel.convention import Linkage
from pysched.kernel.ir import Line, Operation, Value
from pysched.kernel.provenance import Fact
from pysched.kernel.virtual_code import Descriptor


class Transfer(NamedTuple):
    """The detail of an argument, a return or a call. With no `symbol`, the address is last."""

    banks: tuple[RegBank, ...]
    symbol: str = ""


class RowUse(NamedTuple):
    """The detail of an instruction that the user named.

    Each of `registers` is a unit, or the complement of a position among the node's operands.
    """

    banks: tuple[RegBank, ...]
    form: Descriptor
    registers: list[int]
    immediates: list[Any]
    label: int | None
    base: int | None  # the position of its address among the node's operands
    offset: int | None
    flags: set[str]  # those of its row


class KernelBody(NamedTuple):
    name: str
    protocol: Linkage
    line: Line
    nodes: list[Operation]
    arguments: Sequence[Value]
    has_result: bool
    labels: int
    exit: int  # the label before the epilogue
    facts: dict[int, Fact]
    outgoing_bytes: int  # at the bottom of the frame, for the arguments of calls
    slot_bytes: int  # next above them
    reserved: set[int]  # units that are never allocated
