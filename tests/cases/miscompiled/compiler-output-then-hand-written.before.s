# rocket-rv32; the .after file is a wrong schedule of the .before file.
	.option nopic
	.attribute arch, "rv32i2p1_m2p0"
	.attribute unaligned_access, 0
	.attribute stack_align, 16
	.text
	.section	.text.startup,"ax",@progbits
	.align	2
	.globl	main
	.type	main, @function
main:
	lui	a0,%hi(.LANCHOR0)
	addi	a0,a0,%lo(.LANCHOR0)
	tail	entry
	.size	main, .-main
	.globl	T
	.data
	.align	2
	.set	.LANCHOR0,. + 0
	.type	T, @object
	.size	T, 16
T:
	.word	1
	.word	2
	.word	4
	.word	8
	.ident	"GCC: (12.2.0-14+deb12u1+11+b2) 12.2.0"
.text
.globl entry
entry:
la t0,1f
addi t0,t0,0
li t1,8
add t0,t0,t1
li a1,0
jr t0
1: lw a2,0(a0)
add a1,a1,a2
lw a3,4(a0)
add a1,a1,a3
lw a4,8(a0)
add a0,a1,a4
ret
