"""Explaining the cycles of code without running it."""
