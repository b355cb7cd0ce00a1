from pysched.profiling.tracer import RunTracer

class TraceReader:
    samples: dict[int, int] | None
    line: int
    inside: float
    outside: float
    first_outside: int
    def __init__(
        self,
        name: str,
        code: list[tuple[int, int, int]],
        bits: int,
        alignment: int,
        column: int,
        is_sampled: bool,
        tracer: RunTracer,
    ) -> None: ...
    def feed(self, piece: bytes) -> None: ...

def execute_addresses(tracer: RunTracer, addresses: list[int]) -> None: ...
