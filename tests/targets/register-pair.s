# target: r3000a | with +fpu, both halves of a register pair are loaded before it is read
f1:
	.set noreorder
$L17:
	mtc1 $2,$f8
	beq $3,$9,$L25
	addiu $5,$5,8
	cvt.s.w $f2,$f2
	add.s $f2,$f2,$f12
	cvt.d.s $f2,$f2
	lwc1 $f8,0($7)
	nop
	lwc1 $f9,4($7)
	nop
	sub.d $f2,$f2,$f8
	mtc1 $3,$f8
	nop
	cvt.d.w $f10,$f8
	b $L17
	add.d $f0,$f0,$f6
$L25:
	jr $31
	nop
