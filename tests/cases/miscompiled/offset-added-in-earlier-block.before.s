# r3000a; the .after file is a wrong schedule of the .before file.
.set noreorder
.text
.globl main
main:
la $5,T
li $2,0
li $6,12
la $8,sum
addu $8,$8,$6
beqz $5,1f
nop
jr $8
nop
1: jr $31
nop
.globl sum
sum:
lw $9,0($5)
nop
addu $2,$2,$9
lw $10,4($5)
nop
addu $2,$2,$10
lw $11,8($5)
nop
addu $2,$2,$11
jr $31
nop
.data
T: .word 1,2,4,8,0
