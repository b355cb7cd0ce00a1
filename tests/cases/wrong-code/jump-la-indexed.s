# r3000a: `la $8,run($5)` with a constant in $5 jumps to run+12. `run` keeps its layout. Exit 6.
	.globl main
	.set noreorder
main: li $2,0
	li $3,0
	li $5,12
	la $8,run($5)
	jr $8
	nop
run: lw $6,0($sp)
	nop
	addu $2,$2,$6
	addiu $3,$3,1
	addiu $2,$2,5
	jr $31
	addu $2,$2,$3
