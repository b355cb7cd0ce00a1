# rocket-rv32; the .after file is a wrong schedule of the .before file.
	.text
f:
	lw   a2, 0(a0)
	add  zero, zero, t0
	addi a2, a2, 1
	sw   a2, 0(a1)
	ret
