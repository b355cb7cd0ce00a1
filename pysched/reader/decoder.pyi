from pysched.tables.target import Target

class Decoder:
    target: Target
    big_endian: bool
    shortest: int

def decoder_for(target: Target, big_endian: bool = False) -> Decoder: ...
