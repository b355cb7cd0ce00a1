# GNU expressions, and the symbols in them.

from libc.stdint cimport int32_t, int64_t, uint32_t

from pysched.base.storage cimport Buffer, NameTable, Text
from pysched.program.program cimport Expr, Program, Statement


cdef enum:
    DEFERRED = 1 << 30  # a symbol flag: its definition is read anew at each use
    MEASURED = 1 << 29  # a nameless symbol whose `value` is a distance that was folded


cdef class Parser:
    # A cursor over the operands of the statement being read.
    cdef Program program
    cdef Statement statement  # not yet in the program
    cdef const char *at
    cdef const char *end
    cdef int depth
    cdef bint in_macro
    cdef bint saw_symbol      # what was read since this was cleared may depend on symbols
    cdef bint has_aliases     # a symbol may stand for a register
    cdef int32_t temporary    # the register that macros may overwrite
    cdef NameTable latest, upcoming  # for each numeric label, the symbols `Nb` and `Nf`
    cdef int32_t scope        # the statement of the last label that ends the scope of `N$` labels
    cdef int32_t structure    # the section that `.struct` enters, or NONE,
    cdef int64_t offset       # and the value of `.` there
    cdef list include_paths   # None unless the file is still being read
    cdef object _ruler

    cdef void start(self, Text operands) noexcept nogil
    cdef char peek(self) noexcept nogil
    cdef bint take(self, char wanted) noexcept nogil
    cdef Text name(self) noexcept nogil
    cdef int expression(self, Expr *value) except -1 nogil
    cdef int fold_distances(self, Expr *value) except -1 nogil
    cdef ruler(self)
    cdef int constant(self, int64_t *number) except -1 nogil
    cdef int string(self, Buffer letters) except -1 nogil
    cdef int finish(self) except -1 nogil
    cdef int symbol_value(self, Text name, Expr *value) except -1 nogil
    cdef int32_t register_word(self, Text name) noexcept nogil
    cdef int32_t register_named(self, Text name) noexcept nogil
    cdef int32_t define_label(self, Text name) except -1 nogil
    cdef void mark(self, const Expr *value, uint32_t flags) noexcept nogil
    cdef int fail(self, const char *at, const char *message, Text subject) except -1 nogil
    cdef error(self, const char *at, str message, str hint=*)
