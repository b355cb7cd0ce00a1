from pysched.tables.target import Target

class Effect:
    loads: bool

class Effects:
    def __init__(self, target: Target) -> None: ...
