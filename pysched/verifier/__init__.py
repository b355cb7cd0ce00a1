"""An independent check that two programs compute the same. It shares no logic with the passes."""
