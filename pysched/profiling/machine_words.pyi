from pysched.reader.decoder import Decoder
from pysched.tables.target import Target

class MachineWord:
    address: int
    end: int
    row: int
    base: int
    output: int
    copied: int
    offset: int
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    is_nop: bool
    is_unknown: bool
    loads: bool
    stores: bool
    adds: bool
    subtracts: bool
    may_trap: bool
    jumps: bool
    calls: bool
    returns: bool
    is_conditional: bool
    destination: int | None
    def fold(self, values: list[int]) -> int | None: ...

def machine_words(decoder: Decoder, code: bytes, address: int) -> list[MachineWord]: ...
def stack_registers(
    target: Target,
) -> tuple[int, tuple[int, ...], tuple[int, ...], tuple[int, ...]]: ...
