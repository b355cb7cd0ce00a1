"""The vertices of the graph in which both files run in step."""

cimport cython

from pysched.verifier.trace cimport PAUSED

Pair = tuple


@cython.final
@cython.trashcan(True)
cdef class CutPoint:
    """A pair of places that both versions reach after the same decisions."""

    @property
    def is_alone(self):
        """Whether BEFORE waits while AFTER takes a branch."""
        return ours(self).halt == PAUSED


cdef CutPoint new_point(Setting context, tuple starts, tuple facts, CutPoint parent):
    cdef CutPoint point = CutPoint.__new__(CutPoint)
    point.context, point.starts, point.facts, point.parent = context, starts, facts, parent
    point.traces = point.skipped = ()
    point.successors, point.predecessors = [], []
    return point
