"""Scheduling on virtual registers, register allocation, and the stack frame."""
