from pysched.tables.target import Target
from pysched.tables.variants import Variant

class Decoder:
    target: Target
    big_endian: bool
    shortest: int

def decoder_for(
    target: Target, big_endian: bool = False, variant: Variant | None = None
) -> Decoder: ...
