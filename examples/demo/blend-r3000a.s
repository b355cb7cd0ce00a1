	.section	.mdebug.abi32,"",@progbits
	.nan	legacy
	.module	softfloat
	.text
	.file	"blend.c"
	.globl	blend
	.p2align	2
	.type	blend,@function
	.set	nomicromips
	.set	nomips16
	.ent	blend
blend:
	.frame	$sp,0,$ra
	.mask 	0x00000000,0
	.fmask	0x00000000,0
	.set	noreorder
	.set	nomacro
	.set	noat
	blez	$7, $BB0_5
	nop
	addu	$2, $5, $7
$BB0_2:
	lbu	$3, 0($5)
	nop
	beqz	$3, $BB0_4
	nop
	sll	$1, $3, 1
	addu	$1, $6, $1
	lhu	$1, 0($1)
	nop
	andi	$1, $1, 31710
	lhu	$3, 0($4)
	nop
	andi	$3, $3, 31710
	addu	$1, $3, $1
	srl	$1, $1, 1
	sh	$1, 0($4)
$BB0_4:
	addiu	$5, $5, 1
	bne	$5, $2, $BB0_2
	addiu	$4, $4, 2
$BB0_5:
	jr	$ra
	nop
	.set	at
	.set	macro
	.set	reorder
	.end	blend
$func_end0:
	.size	blend, $func_end0-blend

	.ident	"Debian clang version 22.1.8 (1~deb12u1)"
	.section	".note.GNU-stack","",@progbits
	.text
