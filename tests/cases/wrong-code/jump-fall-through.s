# rocket-rv32: run+8 is computed, then control falls into a global label that jumps to it. `run` keeps its layout. Exit 6.
	.globl main
main: li a3,0
	li a4,0
	la a0,cell
	la a1,run
	addi a1,a1,8
	.globl go
go: jr a1
run: lw a2,0(a0)
	add a3,a3,a2
	addi a4,a4,1
	addi a3,a3,5
	add a0,a3,a4
	ret
	.data
cell: .word 0
