# As ../firmware.S, for a core without CSRs. A system call comes to 256, and returns through t2.
        .equ  ENTRY, 0; .equ PUTC, 8; .equ EXIT, 16; .equ TRAP, 24
        .globl _start
_start: li    sp, 0x20000000
        li    t0, 0x80000000
        lw    t0, ENTRY(t0)
        jr    t0

        .org  256
        li    t0, 0x80000000
        li    t1, 64
        beq   a7, t1, write
        li    t1, 93
        bne   a7, t1, fault
        sw    a0, EXIT(t0)
fault:  sw    a7, TRAP(t0)

write:  li    a0, 0
        j     2f
1:      add   t1, a1, a0
        lbu   t1, 0(t1)
        sw    t1, PUTC(t0)
        addi  a0, a0, 1
2:      bne   a0, a2, 1b
        jr    t2
