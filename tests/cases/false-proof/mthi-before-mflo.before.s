# r3000a; a write to hi spoils a product of which lo has not been read.
	.set noreorder
	.globl f
f:	mult $4,$5
	mflo $2
	nop
	nop
	mthi $6
	jr $31
	nop
