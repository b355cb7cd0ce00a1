from pysched.verifier.cells cimport Cells
from pysched.verifier.lineage cimport Lineage


cdef list sums_on_code(Lineage lineage, Cells data)
