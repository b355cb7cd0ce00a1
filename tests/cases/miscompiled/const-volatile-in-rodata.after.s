# r3000a; the .after file is a wrong schedule of the .before file.
	.section	.mdebug.abi32,"",@progbits
	.nan	legacy
	.module	softfloat
	.text
	.section	.text.ask,"ax",@progbits
	.globl	ask                             # -- Begin function ask
	.p2align	2
	.type	ask,@function
	.set	nomicromips
	.set	nomips16
	.ent	ask
ask:                                    # @ask
	.frame	$fp,8,$ra
	.mask 	0xc0000000,-4
	.fmask	0x00000000,0
	.set	noreorder
	.set	nomacro
	.set	noat
	mult	$5, $4
	addiu	$sp, $sp, -8
	sw	$ra, 4($sp)                     # 4-byte Folded Spill
	sw	$fp, 0($sp)                     # 4-byte Folded Spill
	lw	$ra, 4($sp)                     # 4-byte Folded Reload
	lui	$1, %hi(ready)
	lui	$2, %hi(PAGE)
	move	$fp, $sp
	lw	$6, %lo(ready)($1)
	lw	$fp, 0($sp)                     # 4-byte Folded Reload
	addiu	$sp, $sp, 8
	mflo	$1
	sw	$1, %lo(PAGE)($2)
	jr	$ra
	addiu	$2, $6, 1
	.set	at
	.set	macro
	.set	reorder
	.end	ask
$func_end0:
	.size	ask, $func_end0-ask
	.section	.text.main,"ax",@progbits
	.globl	main                            # -- Begin function main
	.p2align	2
	.type	main,@function
	.set	nomicromips
	.set	nomips16
	.section	.text.device,"ax",@progbits
	.p2align	2                               # -- Begin function device
	.type	device,@function
	.set	nomicromips
	.set	nomips16
	.type	ready,@object                   # @ready
	.section	.rodata,"a",@progbits
	.globl	ready
	.p2align	12, 0x0
ready:
	.4byte	0                               # 0x0
	.size	ready, 4
	.type	PAGE,@object                    # @PAGE
	.bss
	.globl	PAGE
	.p2align	12, 0x0
PAGE:
	.space	4096
	.size	PAGE, 4096
	.ident	"Debian clang version 22.1.8 (1~deb12u1)"
	.section	".note.GNU-stack","",@progbits
	.addrsig
	.addrsig_sym device
	.addrsig_sym ready
	.addrsig_sym PAGE
	.text
