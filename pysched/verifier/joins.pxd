from pysched.verifier.relations cimport Relations


cpdef Relations join(Relations earlier, Relations later, bint widens)
