/* Code where the BIOS loads a game, and data at a fixed address unless the code reaches it.
   measure.py puts an order of functions at ORDER. */
ENTRY(_start)
SECTIONS {
    . = 0x80010000; .text : { /* ORDER */ *(.text .text.*) }
    . = MAX(., 0x80060000); .rodata : { *(.rodata .rodata.* .srodata .srodata.* .rdata) }
    . = MAX(., 0x80080000); .data : { *(SORT(.data*)) *(SORT(.sdata*)) }
    .bss : { *(SORT(.sbss*)) *(SORT(.bss*)) *(COMMON) }
    ASSERT(. <= 0x801e0000, "the program does not leave 128 KiB of RAM for the stack")
    /DISCARD/ : { *(.MIPS.abiflags .reginfo .pdr .eh_frame .note.*) }
}
