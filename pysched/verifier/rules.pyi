from pysched.tables.target import Target

MEMORY_MODELS: tuple[str, ...]

class AbiUnits:
    return_address: int

class Rules:
    abi: bool
    memory: str
    def __init__(
        self, target: Target, abi: bool, scratch: str, reserve: str, memory: str, inline_asm: bool
    ) -> None: ...
