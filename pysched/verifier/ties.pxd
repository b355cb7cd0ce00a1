from pysched.base.registers cimport RegisterSet
from pysched.verifier.cutpoints cimport CutPoint
from pysched.verifier.deduction cimport Deduction
from pysched.verifier.terms cimport TermRef


cdef int guess_ties(
    Deduction deduction, CutPoint point, const RegisterSet *live, set refuted, bint is_bold
) except -1
cdef bint are_apart(Deduction deduction, TermRef before, TermRef after) except -1
