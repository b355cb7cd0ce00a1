# r3000a; the .after file is a wrong schedule of the .before file.
	.ent	fenced
	.type	fenced, @function
fenced:
	.frame	$sp,8,$31		# vars= 8, regs= 0/0, args= 0, gp= 0
	.mask	0x00000000,0
	.fmask	0x00000000,0
	lw	$3,0($4)
	lw	$2,4($4)
	addiu	$sp,$sp,-8
	mult	$3,$2
	lui	$2,%hi(ADDR)
	sw	$sp,%lo(ADDR)($2)
	mflo	$2
	sw	$2,0($sp)
	lui	$2,%hi(GO)
	li	$3,1			# 0x1
	sw	$3,%lo(GO)($2)
	lui	$2,%hi(seen)
	lw	$2,%lo(seen)($2)
	.set	noreorder
	.set	nomacro
	jr	$31
	addiu	$sp,$sp,8
	.set	macro
	.set	reorder
	.end	fenced
	.size	fenced, .-fenced
