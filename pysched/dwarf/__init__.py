"""Keeping the variables and scopes of compiler output true through scheduling."""
