ld r1,4(sp)  # 0
mov r2,r1  # 3
round r3,r2,down  # 4
dbl r3  # 5
ld r4,0(r3)  # 6
bnz r4,.  # 10
nop  # 11
