"""Containers and register sets that work without the GIL."""
