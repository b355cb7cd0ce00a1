# r3000a; the .after file is a wrong schedule of the .before file.
	.section .mdebug.abi32
	.previous
	.nan	legacy
	.module	softfloat
	.module	nooddspreg
	.module	arch=r3000
	.text
	.section	.text.unlikely.die,"ax",@progbits
	.align	2
	.globl	die
	.set	nomips16
	.set	nomicromips
	.ent	die
	.type	die, @function
die:
	.frame	$sp,24,$31		# vars= 0, regs= 1/0, args= 16, gp= 0
	.mask	0x80000000,-4
	.fmask	0x00000000,0
	.set	noreorder
	.set	nomacro
	addiu	$sp,$sp,-24
	sw	$31,20($sp)
	xori	$4,$4,0xb
	jal	exit
	sltu	$4,$0,$4
	.set	macro
	.set	reorder
	.end	die
	.size	die, .-die
	.section	.text.unlikely.pick,"ax",@progbits
	.align	2
$LCOLDB0:
	.section	.text.pick,"ax",@progbits
$LHOTB0:
	.align	2
	.globl	pick
	.set	nomips16
	.set	nomicromips
	.ent	pick
	.type	pick, @function
pick:
	.frame	$sp,24,$31		# vars= 0, regs= 2/0, args= 16, gp= 0
	.mask	0x80010000,-4
	.fmask	0x00000000,0
	.set	noreorder
	.set	nomacro
	addiu	$sp,$sp,-24
	sw	$31,20($sp)
	sw	$16,16($sp)
	move	$16,$4
	lw	$4,0($4)
	lw	$2,4($16)
	nop
	addu	$2,$4,$2
	lw	$3,8($16)
	nop
	xor	$2,$2,$3
	lw	$3,12($16)
	nop
	subu	$2,$2,$3
	lw	$3,16($16)
	nop
	xor	$2,$2,$3
	lw	$3,20($16)
	nop
	addu	$2,$2,$3
	sw	$2,24($16)
	sll	$5,$5,2
	lui	$2,%hi($L6)
	addiu	$2,$2,%lo($L6)
	addu	$2,$2,$5
	lw	$2,0($2)
	nop
	jr	$2
	nop
	.rdata
	.align	2
	.align	2
$L6:
	.word	$L11
	.word	$L10
	.word	$L9
	.word	$L8
	.word	$L7
	.word	$L5
	.section	.text.pick
$L11:
	lw	$4,8($16)
	jal	mix_word
	nop
$L12:
	lw	$2,0($16)
	lw	$31,20($sp)
	lw	$16,16($sp)
	jr	$31
	addiu	$sp,$sp,24
$L10:
	lw	$4,12($16)
	jal	mix_word
	addiu	$4,$4,1
	b	$L12
	nop
$L9:
	lw	$2,16($16)
	nop
	sll	$4,$2,1
	jal	mix_word
	addu	$4,$4,$2
	b	$L12
	nop
$L7:
	jal	mix_word
	li	$4,7			# 0x7
	b	$L12
	nop
$L5:
	lw	$4,20($16)
	jal	mix_word
	xori	$4,$4,0x9
	b	$L12
	nop
	.section	.text.unlikely.pick
	.type	pick.cold, @function
pick.cold:
$L8:
	jal	die
	nop
	.set	macro
	.set	reorder
	.end	pick
	.section	.text.pick
	.size	pick, .-pick
	.section	.text.unlikely.pick
	.size	pick.cold, .-pick.cold
$LCOLDE0:
	.section	.text.pick
$LHOTE0:
	.section	.text.startup.main,"ax",@progbits
	.align	2
	.globl	main
	.set	nomips16
	.set	nomicromips
	.ent	main
	.type	main, @function
main:
	.frame	$sp,32,$31		# vars= 8, regs= 1/0, args= 16, gp= 0
	.mask	0x80000000,-4
	.fmask	0x00000000,0
	.set	noreorder
	.set	nomacro
	addiu	$sp,$sp,-32
	sw	$31,28($sp)
	li	$2,3			# 0x3
	sw	$2,16($sp)
	lw	$5,16($sp)
	lui	$4,%hi(t)
	jal	pick
	addiu	$4,$4,%lo(t)
	lw	$31,28($sp)
	nop
	jr	$31
	addiu	$sp,$sp,32
	.set	macro
	.set	reorder
	.end	main
	.size	main, .-main
	.globl	t
	.data
	.align	2
	.type	t, @object
	.size	t, 28
t:
	.word	11
	.word	22
	.word	33
	.word	44
	.word	55
	.word	66
	.space	4
	.ident	"GCC: (Debian 12.2.0-14) 12.2.0"
	.section	.note.GNU-stack,"",@progbits
