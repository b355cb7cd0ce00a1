# rocket-rv32; the .after file is a wrong schedule of the .before file.
	.attribute	4, 16
	.attribute	5, "rv32i2p1_m2p0_zmmul1p0"
	.section	.text.known,"ax",@progbits
	.globl	known                           # -- Begin function known
	.p2align	2
	.type	known,@function
known:                                  # @known
	addi	sp, sp, -16
	sw	a1, 12(sp)
	slli	a0, a0, 2
	addi	a1, sp, 8
	add	a0, a1, a0
	lw	a0, 0(a0)
	sw	ra, 8(sp)
	snez	a0, a0
	addi	sp, sp, 16
	ret
.Lfunc_end0:
	.size	known, .Lfunc_end0-known
	.section	.text.main,"ax",@progbits
	.globl	main                            # -- Begin function main
	.p2align	2
	.type	main,@function
main:                                   # @main
	addi	sp, sp, -16
	sw	ra, 12(sp)                      # 4-byte Folded Spill
	sw	zero, 8(sp)
	lw	a0, 8(sp)
	li	a1, 0
	call	known
	xori	a0, a0, 1
	lw	ra, 12(sp)                      # 4-byte Folded Reload
	addi	sp, sp, 16
	ret
.Lfunc_end1:
	.size	main, .Lfunc_end1-main
	.ident	"Debian clang version 22.1.8 (1~deb12u1)"
	.section	".note.GNU-stack","",@progbits
	.addrsig
