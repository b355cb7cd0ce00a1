	.set	noreorder
	.text
	.globl	light
light:	cop2	0x118043F
	addiu	$a0, $a0, 8
	addiu	$a1, $a1, 4
	addiu	$a2, $a2, 4
	addiu	$a3, $a3, 4
	mtc2	$t0, $0
	swc2	$20, 0($a1)
	jr	$ra
	nop
