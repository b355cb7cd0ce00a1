# r3000a; the .after file is a wrong schedule of the .before file.
	.text
	.set	noreorder
	.globl	wipe
wipe:
1:	sw	$zero, 0($a0)
	addiu	$a0, $a0, 4
	bne	$a0, $a1, 1b
	nop
2:	jr	$ra
	subu	$v0, $a1, $a0
	.section __ex_table, "a"
	.word	1b, 2b
