# rocket-rv32; the .after file is a wrong schedule of the .before file.
	.attribute	4, 16
	.attribute	5, "rv32i2p1_m2p0_zmmul1p0"
	.text
	.globl	entry
entry:
.Lpcrel_hi0:
	auipc	t0, %pcrel_hi(.Ltmp0)
	addi	t0, t0, %pcrel_lo(.Lpcrel_hi0)
	li	t1, 8
	add	t0, t0, t1
	li	a1, 0
	jr	t0
.Ltmp0:
	lw	a2, 0(a0)
	lw	a3, 4(a0)
	add	a1, a1, a2
	lw	a4, 8(a0)
	add	a1, a1, a3
	add	a0, a1, a4
	ret
	.section	.text.main,"ax",@progbits
	.globl	main
	.p2align	2
	.type	main,@function
main:
	addi	sp, sp, -16
	sw	ra, 12(sp)
	lui	a0, %hi(t)
	addi	a0, a0, %lo(t)
	call	entry
	addi	a0, a0, -6
	snez	a0, a0
	lw	ra, 12(sp)
	addi	sp, sp, 16
	ret
.Lfunc_end0:
	.size	main, .Lfunc_end0-main
	.type	t,@object
	.data
	.globl	t
	.p2align	2, 0x0
t:
	.word	1
	.word	2
	.word	4
	.size	t, 12
	.ident	"Debian clang version 22.1.8 (1~deb12u1)"
	.section	".note.GNU-stack","",@progbits
	.addrsig
	.addrsig_sym t
