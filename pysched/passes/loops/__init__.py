"""Passes that copy the code of loops."""
