"""The operands of `.set` and `.module` that change what a file's instructions mean."""

SPARED = "spared_temporary"  # a mode: a macro would have used $at, had its data not been small


def interpret(statement: str) -> str:
    option = "".join(statement.split()).removeprefix(".set")
    if option in ("mips16", "micromips"):
        raise ValueError(f"{option} code is not part of MIPS I")
    if option.startswith("at="):
        return ".set noat" if option in ("at=$0", "at=$zero") else ".set at"
    level = option.removeprefix(".module").removeprefix("arch=")
    if level.startswith("mips") and level[4:5].isdigit() and level != "mips3d":
        return ".set mips1" if level in ("mips0", "mips1") else ".set mips2"
    return ""
