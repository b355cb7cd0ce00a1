"""MIPS I, with the system coprocessor."""
