"""A target's instruction set and processor model, compiled once to flat arrays."""
