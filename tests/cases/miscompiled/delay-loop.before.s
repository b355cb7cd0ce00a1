# r3000a; the .after file is a wrong schedule of the .before file.
	.text
	.globl	send
	.type	send, @function
send:
	li	$2,1000
$L2:
	addiu	$2,$2,-1
	bne	$2,$0,$L2
	lui	$2,%hi(PORT)
	sb	$4,%lo(PORT)($2)
	jr	$31
	.size	send, .-send
	.ident	"GCC: (GNU) 12.2.0"
