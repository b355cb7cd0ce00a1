	.text
	.globl	point
	.type	point, @function
point:
#APP
	lwc2 $0,0($4); lwc2 $1,4($4)
	nop; nop; cop2 0x0180001
	swc2 $14,0($5)
#NO_APP
	srl	$2,$6,3
	xor	$2,$2,$6
	andi	$2,$2,255
	sll	$3,$2,8
	or	$2,$2,$3
	jr	$31
	.size	point, .-point
	.ident	"GCC: (GNU) 12.2.0"
