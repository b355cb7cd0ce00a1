# The dot product of the words from a0 up to a2 with those at a1.
	.text
	.globl	dot
	.type	dot, @function
dot:
	# pysched: abi
	li	a3, 0
.Lnext:
	lw	t0, 0(a0)
	lw	t1, 0(a1)
	mul	t0, t0, t1
	add	a3, a3, t0
	addi	a0, a0, 4
	addi	a1, a1, 4
	bne	a0, a2, .Lnext
	mv	a0, a3
	ret
