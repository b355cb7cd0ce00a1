	.set noreorder
	.globl f
f:	mult $4,$5
	mthi $6
	mflo $2
	nop
	nop
	jr $31
	nop
