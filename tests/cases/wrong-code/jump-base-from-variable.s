# rocket-rv32: a loaded offset is added to a code address that is loaded from a named variable. `run` keeps its layout. Exit 6.
	.globl main
main: li a3,0
	li a4,0
	la a0,cell
	la a1,off
	lui a5,%hi(ptr)
	lw a5,%lo(ptr)(a5)
	lw a1,0(a1)
	add a5,a5,a1
	jr a5
run: lw a2,0(a0)
	add a3,a3,a2
	addi a4,a4,1
	addi a3,a3,5
	add a0,a3,a4
	ret
	.data
cell: .word 0
ptr: .word run
off: .word 8
