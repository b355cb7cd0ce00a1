"""Passes that move instructions between the blocks of a function."""
