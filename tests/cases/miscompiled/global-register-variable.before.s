# r3000a; the .after file is a wrong schedule of the .before file.
	.section .mdebug.abi32
	.previous
	.nan	legacy
	.module	softfloat
	.module	nooddspreg
	.module	arch=r3000
	.text
	.section	.text.start,"ax",@progbits
	.align	2
	.globl	start
	.set	nomips16
	.set	nomicromips
	.ent	start
	.type	start, @function
start:
	.frame	$sp,24,$31		# vars= 0, regs= 2/0, args= 16, gp= 0
	.mask	0x80010000,-4
	.fmask	0x00000000,0
	.set	noreorder
	.set	nomacro
	addiu	$sp,$sp,-24
	move	$14,$4
	sw	$16,16($sp)
	sw	$31,20($sp)
	lw	$16,0($14)
	jal	next
	nop
	lw	$31,20($sp)
	addu	$2,$16,$2
	lw	$16,16($sp)
	jr	$31
	addiu	$sp,$sp,24
	.set	macro
	.set	reorder
	.end	start
	.size	start, .-start
	.ident	"GCC: (Debian 12.2.0-14) 12.2.0"
	.section	.note.GNU-stack,"",@progbits
