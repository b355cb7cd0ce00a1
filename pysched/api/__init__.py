"""The library calls, one module each. Every command is one of them."""
