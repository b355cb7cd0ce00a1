	.set	noreorder
	.text
	.globl	swap_in
swap_in:
	lw	$t0, 0($t0)	# pysched: hazard=LoadDelay
	move	$v1, $t0
	jr	$ra
	move	$v0, $t0
