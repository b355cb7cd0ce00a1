# The values of symbols and expressions, as the layout stands.

from libc.stdint cimport int32_t, int64_t

from pysched.assembler.state cimport Assembly, SymbolSum
from pysched.program.program cimport Expr


cdef int evaluate(Assembly unit, const Expr *value, SymbolSum *total) except -1 nogil
cdef int32_t locate(Assembly unit, int32_t symbol, int64_t *address) except -9 nogil
cdef int fold(Assembly unit, SymbolSum *total) except -1 nogil
cdef int constant_of(Assembly unit, const Expr *value, int64_t *number) except -1 nogil
cdef int require_fixed(Assembly unit, SymbolSum *total) except -1 nogil
