	.set noreorder
f:	mtc0 $a1,$12
	nop
	sh $v1,0($v0)
	jr $ra
	nop
