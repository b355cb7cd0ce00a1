# r3000a; the .after file is a wrong schedule of the .before file.
.set noreorder
.text
.globl main
main:
la $5,T
li $6,12
la $8,sum
li $2,0
beqz $5,1f
addu $8,$8,$6
jr $8
nop
1: jr $31
nop
.globl sum
sum:
lw $9,0($5)
lw $10,4($5)
addu $2,$2,$9
lw $11,8($5)
addu $2,$2,$10
jr $31
addu $2,$2,$11
.data
T: .word 1,2,4,8,0
