# rocket-rv32; the .after file is a wrong schedule of the .before file.
	.attribute arch, "rv32e1p9_m2p0"
	.text
	.globl f
f:
	lw   t0, 0(a0)
	lw   t6, 4(a0)
	lw   t4, 8(a0)
	mul  t0, t0, a1
	mul  t5, t6, a1
	lw   a7, 12(a0)
	mul  t3, t4, a1
	mul  t2, a7, a1
	add  a2, a2, t0
	add  a3, a3, t5
	add  a4, a4, t3
	xor  a0, a2, a3
	xor  a0, a0, a4
	add  a5, a5, t2
	xor  a0, a0, a5
	ret
