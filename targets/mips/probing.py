"""How `pysched fit` writes MIPS programs."""

from pysched.isa.idioms import ProbeIdioms


def idioms(bits: int) -> ProbeIdioms:
    return ProbeIdioms(
        preamble=".set noreorder",
        start=0x8001_0000,
        ending="li $a0, 0\nli $v0, 4001\nsyscall",
        constant="li {0}, {1}",
        address="la {0}, {1}",
        add="addu {0}, {1}, {2}",
        decrement="addiu {0}, {0}, -1",
        load="lw {0}, {1}({2})",
        store="sw {0}, {1}({2})",
        if_zero="beq {0}, $0, {1}",
        if_nonzero="bne {0}, $0, {1}",
        jump="j {0}",
        call="jal {0}",
        jump_through="jr {0}",
    )
