# r3000a; the .after file is a wrong schedule of the .before file.
	.text
	.globl	send
	.type	send, @function
send:
	.set noreorder
	li	$2,1000
	addiu	$2,$2,-1
$L2:
	bne	$2,$0,$L2
	addiu	$2,$2,-1
	lui	$2,%hi(PORT)
	jr	$31
	sb	$4,%lo(PORT)($2)
	.set reorder
	.size	send, .-send
	.ident	"GCC: (GNU) 12.2.0"
