# rocket-rv32; the .after file is a wrong schedule of the .before file.
	.attribute arch, "rv32e1p9_m2p0"
	.text
	.globl f
f:
	lw   t0, 0(a0)
	.word 0x00452f83  # lw   t6, 4(a0)
	.word 0x00852e83  # lw   t4, 8(a0)
	mul  t0, t0, a1
	.word 0x02bf8f33  # mul  t5, t6, a1
	.word 0x00c52883  # lw   a7, 12(a0)
	.word 0x02be8e33  # mul  t3, t4, a1
	.word 0x02b883b3  # mul  t2, a7, a1
	add  a2, a2, t0
	.word 0x01e686b3  # add  a3, a3, t5
	.word 0x01c70733  # add  a4, a4, t3
	xor  a0, a2, a3
	xor  a0, a0, a4
	add  a5, a5, t2
	xor  a0, a0, a5
	ret
