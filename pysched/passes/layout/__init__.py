"""Ordering the blocks of a function by a profile."""
