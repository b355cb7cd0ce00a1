"""Transformations, one a file. `pipeline.pyx` lists their order."""
