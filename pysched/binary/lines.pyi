from pysched.asm.decoder import Decoder
from pysched.binary.survey import Survey

class Writer:
    def __init__(
        self, decoder: Decoder, compress: tuple[str, str], remarks: list[str], for_reader: bool
    ) -> None: ...
    def write(
        self,
        survey: Survey,
        labels: dict[int, str],
        operands: dict[int, str],
        statements: dict[int, tuple[str, int]],
    ) -> bytes: ...
