"""Looking for a word in a whole file, several times as fast as `in` does."""

from libc.string cimport strlen, strstr


def mentions(bytes text not None, bytes word not None):
    """Whether `word`, which has no zero byte, is in `text`."""
    cdef const char *at = text
    cdef const char *end = at + len(text)
    while at <= end:
        if strstr(at, word) != NULL:
            return True
        at += strlen(at) + 1
    return False
