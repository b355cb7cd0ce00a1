"""Passes that improve one basic block."""
