# rocket-rv32: the code address is the second word of a descriptor. `run` keeps its layout. Exit 6.
	.globl main
main: li a3,0
	li a4,0
	la a0,cell
	la a1,desc
	lw a1,4(a1)
	addi a1,a1,8
	sw a1,0(a0)
	lw a5,0(a0)
	jr a5
run: lw a2,0(a0)
	add a3,a3,a2
	addi a4,a4,1
	addi a3,a3,5
	add a0,a3,a4
	ret
	.data
cell: .word 0
desc: .word 2,run
