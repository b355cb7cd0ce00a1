"""Where the linker should put functions and data, given a profile."""
