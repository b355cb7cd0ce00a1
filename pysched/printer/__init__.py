"""Writing a scheduled Graph as assembly, with its comments, debug and unwind data."""
