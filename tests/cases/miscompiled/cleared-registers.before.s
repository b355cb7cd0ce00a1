# r3000a; the .after file is a wrong schedule of the .before file.
	.text
	.globl	blend
	.type	blend, @function
blend:	lw	$7, 0($4)
	lw	$3, 0($5)
	lw	$2, 8($4)
	mult	$7, $3
	lw	$8, 4($4)
	lw	$7, 4($5)
	lw	$4, 8($5)
	mflo	$3
	xor	$3, $3, $8
	addu	$3, $3, $7
	mult	$6, $2
	mflo	$2
	xor	$2, $2, $3
	addu	$2, $2, $4
	slt	$2, $0, $2
	move	$3, $0
	move	$4, $0
	move	$5, $0
	move	$6, $0
	move	$7, $0
	move	$8, $0
	jr	$31
	.size	blend, .-blend
	.globl	other
	.type	other, @function
other:	addu	$15, $4, $5
	xor	$2, $15, $6
	move	$15, $0
	jr	$31
	.size	other, .-other
	.ident	"GCC: 12.2.0"
