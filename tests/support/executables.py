"""Small executables from assembly text, built by GNU as and LLD."""

from support.tools import ASSEMBLERS, call

EXIT = {
    "r3000a": "li $v0, 4001\n syscall",
    "rocket-rv32": "li a7, 93\n ecall",
    "rocket-rv64": "li a7, 93\n ecall",
}


def executable(folder, target, body, rest="", as_flags="", ld_flags=""):
    """Return a program that runs `body` and exits, with its first argument register as status."""
    mode = ".set noreorder" if target == "r3000a" else ".option norelax"
    source = folder / "program.s"
    source.write_text(f"{mode}\n.globl _start\n_start:\n{body}\n{EXIT[target]}\n{rest}\n")
    call(f"{ASSEMBLERS[target]} {as_flags}", source, "-o", folder / "program.o")
    call(f"ld.lld-22 -e _start {ld_flags}", folder / "program.o", "-o", folder / "program.elf")
    return folder / "program.elf"
