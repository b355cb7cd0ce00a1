ENTRY(_start)
SECTIONS {
    . = 0x80010000;
    .text : {
        INCLUDE order.ld
        *(.text .text.*)
    }
    INCLUDE order.fast.ld
    .rodata : { *(.rodata .rodata.* .srodata .srodata.*) }
    .data : { *(.data .data.* .sdata .sdata.*) }
    .bss : { *(.sbss .sbss.* .bss .bss.*) }
    /DISCARD/ : { *(.MIPS.abiflags .reginfo .pdr) }
}
