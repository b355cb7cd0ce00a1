# rocket-rv32; the .after file is a wrong schedule of the .before file.
	.option nopic
	.attribute arch, "rv32i2p1_m2p0_a2p1_c2p0"
	.attribute unaligned_access, 0
	.attribute stack_align, 16
	.text
	.align	1
	.globl	sp
	.type	sp, @function
sp:
	addi	sp,sp,-48
	sw	s1,36(sp)
	lui	s1,%hi(__stack_chk_guard)
	sw	s0,40(sp)
	lw	a5, %lo(__stack_chk_guard)(s1)
	sw	a5, 28(sp)
	li	a5, 0
	mv	s0,a0
	addi	a0,sp,12
	sw	ra,44(sp)
	call	use
	lw	a4, 28(sp)
	lw	a5, %lo(__stack_chk_guard)(s1)
	xor	a5, a4, a5
	li	a4, 0
	lw	a0,8(s0)
	bne	a5,zero,.L5
	lw	ra,44(sp)
	lw	s0,40(sp)
	lw	s1,36(sp)
	addi	sp,sp,48
	jr	ra
.L5:
	call	__stack_chk_fail
	.size	sp, .-sp
	.ident	"GCC: (12.2.0-14+deb12u1+11+b2) 12.2.0"
