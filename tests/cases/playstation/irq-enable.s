	.set	noreorder
	.text
	.globl	locked_read
locked_read:
	mfc0	$t0, $12
	li	$t1, -2
	and	$t1, $t0, $t1
	mtc0	$t1, $12
	lw	$v0, 0($a0)
	jr	$ra
	nop
