"""Values for the fields of the structs in target.pxd: masks, register sets and fixed arrays."""

from libc.stdint cimport uint64_t

from pysched.tables.registers cimport NONE

from pysched.errors import ModelError
from pysched.tables.target import LIMITS

cdef object WORD = <uint64_t>-1


cpdef mask_of(bits):
    cdef object mask = 0
    for bit in bits:
        mask |= 1 << bit
    return mask


cpdef dict register_set(mask):
    return {"word": [mask & WORD, mask >> 64 & WORD, mask >> 128]}


cpdef list padded(list values, str limit, filler=NONE):
    """Fill `values` up to the length of a fixed array."""
    check_limit(limit, values)
    return values + [filler] * (LIMITS[limit] - len(values))


cpdef check_limit(str what, items, location=None):
    if len(items) > LIMITS[what]:
        raise ModelError(f"{len(items)} {what} are too many; the limit is {LIMITS[what]}", location)
