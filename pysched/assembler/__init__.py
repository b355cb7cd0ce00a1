"""From a Program to machine code: layout, relocations, debug tables and file formats."""
