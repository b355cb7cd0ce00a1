# rocket-rv32: an instruction that the target lacks adds 8 to run, which keeps its layout. Exit 6.
	.globl main
main: li a3,0
	li a4,0
	la a0,cell
	la a5,run
	.option arch,+zba
	li a1,1
	sh3add a5,a1,a5
	sw a5,0(a0)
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
