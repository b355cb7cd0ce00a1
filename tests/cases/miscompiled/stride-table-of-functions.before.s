# r3000a; the .after file is a wrong schedule of the .before file.
.set noreorder
.text
.globl main
main:
li $4,2
la $8,op0
sll $9,$4,1
addu $4,$4,$9
sll $4,$4,2
addu $8,$8,$4
jr $8
nop
.globl op0
op0:
li $2,10
jr $31
nop
.globl op1
op1:
li $2,11
jr $31
nop
.globl op2
op2:
li $2,12
jr $31
nop
.globl op3
op3:
li $2,13
jr $31
nop
