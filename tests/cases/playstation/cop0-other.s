	.set	noreorder
	.text
	.globl	set_bp
set_bp:	mtc0	$a0, $3
	lw	$v0, 0($a1)
	jr	$ra
	nop
