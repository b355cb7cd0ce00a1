"""Passes that save accesses to the stack frame."""
