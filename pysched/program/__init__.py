"""The Program: statements, instructions and symbols in flat arrays."""
