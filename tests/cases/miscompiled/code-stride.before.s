# rocket-rv64; the .after file is a wrong schedule of the .before file.
	.text
	.option	norvc
	.globl	tail_sum
tail_sum:
	ld	t0, .Lbase
	slli	a1, a1, 3
	add	t0, t0, a1
	li	a2, 0
	jr	t0
.Lrun:	lw	t1, 8(a0)
	add	a2, a2, t1
	lw	t2, 4(a0)
	add	a2, a2, t2
	lw	t3, 0(a0)
	add	a2, a2, t3
	mv	a0, a2
	ret
	.data
.Lbase:	.dword	.Lrun
