# rocket-rv64; the .after file is a wrong schedule of the .before file.
	.text
	.globl	step
	.weak	on_idle
	.set	on_idle, do_nothing
step:	beqz	a1, 1f
	addi	a0, a0, 1
1:	j	on_idle
do_nothing:
	li	a0, 1
	ret
