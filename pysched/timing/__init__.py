"""When instructions issue: one step of the pipeline, the blame for a stall, and whole paths."""
