	.text
	.globl	other, probe
	.type	other, @function
other:
	addu	$8,$4,$5
	sw	$8,0($6)
	jr	$31
	.size	other, .-other
	.type	probe, @function
probe:
#APP
	mfc0	$5, $13
#NO_APP
	andi	$4,$5,124
	li	$5,528482304
	lw	$5,4208($5)
	addiu	$sp,$sp,-24
	sw	$31,20($sp)
	jal	report
	lw	$31,20($sp)
	addiu	$sp,$sp,24
	jr	$31
	.size	probe, .-probe
	.ident	"GCC: (GNU) 12.2.0"
