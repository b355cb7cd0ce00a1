from pysched.disassembler.discover import Discovery
from pysched.reader.decoder import Decoder
from pysched.tables.target import Target

def text_at(
    target: Target,
    code: bytes,
    address: int = 0,
    big_endian: bool = False,
    decoder: Decoder | None = None,
) -> str: ...

class Writer:
    def __init__(
        self, decoder: Decoder, compress: tuple[str, str], remarks: dict[int, str], for_reader: bool
    ) -> None: ...
    def write(
        self,
        discovery: Discovery,
        labels: dict[int, str],
        operands: dict[int, str],
        statements: dict[int, tuple[str, int]],
    ) -> bytes: ...
