"""Recording a function: the methods of `Kernel`."""
