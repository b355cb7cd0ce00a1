"""Setting up malloc for a process that works on one large file and then ends."""

cdef extern from *:
    """
    #include <limits.h>
    #include <stdlib.h>
    #ifdef __GLIBC__
    #include <malloc.h>
    #include <sys/mman.h>
    static void grow_heap(size_t size) {
        mallopt(M_MMAP_MAX, 0);
        mallopt(M_TRIM_THRESHOLD, INT_MAX);
        char *start = malloc(size);
        if (start) madvise(start - ((size_t)start & 4095), size, MADV_HUGEPAGE);
        free(start);
    }
    #else
    static void grow_heap(size_t size) {}
    #endif
    """
    void grow_heap(size_t size)


def keep_in_large_pages(size_t size):
    """Serve the next `size` bytes from large pages, and reuse whatever is freed."""
    grow_heap(size)
