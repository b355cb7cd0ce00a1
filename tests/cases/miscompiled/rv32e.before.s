# rocket-rv32; the .after file is a wrong schedule of the .before file.
	.attribute arch, "rv32e1p9_m2p0"
	.text
	.globl f
f:	lw   t0, 0(a0)
	mul  t0, t0, a1
	add  a2, a2, t0
	lw   t0, 4(a0)
	mul  t0, t0, a1
	add  a3, a3, t0
	lw   t0, 8(a0)
	mul  t0, t0, a1
	add  a4, a4, t0
	lw   t0, 12(a0)
	mul  t0, t0, a1
	add  a5, a5, t0
	xor  a0, a2, a3
	xor  a0, a0, a4
	xor  a0, a0, a5
	ret
