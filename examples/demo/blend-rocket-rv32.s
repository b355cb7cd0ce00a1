	.attribute	4, 16
	.attribute	5, "rv32i2p1_m2p0_zmmul1p0"
	.file	"blend.c"
	.text
	.globl	blend
	.p2align	2
	.type	blend,@function
blend:
	blez	a3, .LBB0_5
	lui	a4, 8
	addi	a4, a4, -1058
	add	a3, a1, a3
.LBB0_2:
	lbu	a5, 0(a1)
	beqz	a5, .LBB0_4
	slli	a5, a5, 1
	add	a5, a2, a5
	lhu	a5, 0(a5)
	lhu	a6, 0(a0)
	and	a5, a5, a4
	and	a6, a6, a4
	add	a5, a6, a5
	srli	a5, a5, 1
	sh	a5, 0(a0)
.LBB0_4:
	addi	a1, a1, 1
	addi	a0, a0, 2
	bne	a1, a3, .LBB0_2
.LBB0_5:
	ret
.Lfunc_end0:
	.size	blend, .Lfunc_end0-blend

	.ident	"Debian clang version 22.1.8 (1~deb12u1)"
	.section	".note.GNU-stack","",@progbits
