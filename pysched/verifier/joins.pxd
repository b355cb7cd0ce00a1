from pysched.verifier.relations cimport Relations


cpdef enum Widening:
    NOT_AT_ALL
    GENTLY  # a bound that has grown goes further
    FIRMLY  # and new facts are looked for only if an equation is lost, so that it comes to an end


cpdef Relations join(Relations earlier, Relations later, Widening widens)
