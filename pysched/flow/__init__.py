"""Facts about a whole Program: control flow, hazards, the stack, liveness and loops."""
