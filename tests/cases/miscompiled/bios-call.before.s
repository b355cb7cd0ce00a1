# r3000a; the .after file is a wrong schedule of the .before file.
	.text
	.globl	call_b0
	.ent	call_b0
	.type	call_b0, @function
call_b0:
	.set	noreorder
	.set	nomacro
	li	$9,61
	lw	$2,0($4)
	move	$5,$9
	lw	$4,0($2)
	li	$25,176
	jr	$25
	nop
	.set	macro
	.set	reorder
	.end	call_b0
	.size	call_b0, .-call_b0
	.ident	"GCC: (GNU) 12.2.0"
