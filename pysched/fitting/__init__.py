"""Writing a processor's model from the cycles that small programs take on it."""
