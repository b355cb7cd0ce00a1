# rocket-rv32: run+8 is stored by a callee that names no code address. `run` keeps its layout. Exit 6.
	.globl main
main: li a3,0
	li a4,0
	la a0,cell
	mv t3,ra
	la a1,run
	addi a1,a1,8
	call put
	mv ra,t3
	lw a5,0(a0)
	jr a5
put: sw a1,0(a0)
	ret
run: lw a2,0(a0)
	add a3,a3,a2
	addi a4,a4,1
	addi a3,a3,5
	add a0,a3,a4
	ret
	.data
cell: .word 0
