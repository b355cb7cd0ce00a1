"""Reading a text file of addresses, a piece at a time."""

cimport cython
from libc.stdint cimport uint32_t, uint64_t, uintptr_t
from libc.string cimport memchr

from pysched.base.storage cimport Arena

from pysched.errors import Location, PyschedError


cdef enum:
    LONGEST_LINE = 1 << 16
    LONGEST_COUNT = 15  # digits

ctypedef void (*Hook)(void *engine, uint64_t address, uint32_t size, void *data) noexcept nogil

cdef struct CodeRange:
    uint64_t start, size, linked_at


@cython.final
cdef class TraceReader:
    """Gives each executed address to `tracer`, or adds up `samples` by address.

    `code` lists each start, size and linked address; other addresses only count as `outside`.
    `column` is 0 where the first line decides whether a count follows each address.
    """

    cdef Arena arena
    cdef CodeRange *code
    cdef int code_count, column
    cdef uint64_t mask, misalignment
    cdef object tracer, name
    cdef Hook hook
    cdef void *hook_data
    cdef bytes rest
    cdef bint has_counts
    cdef readonly dict samples  # None for executed addresses
    cdef readonly long long line
    cdef readonly double inside, outside
    cdef readonly uint64_t first_outside

    def __init__(
        self, name, list code, int bits, int alignment, int column, bint is_sampled, tracer
    ):
        self.name, self.column, self.rest, self.tracer = name, column, b"", tracer
        self.arena, self.code_count = Arena(), len(code)
        self.code = <CodeRange *>self.arena.take((len(code) + 1) * sizeof(CodeRange))
        for index, (start, size, linked_at) in enumerate(code):
            self.code[index] = CodeRange(start, size, linked_at)
        self.mask, self.misalignment = ~<uint64_t>0 >> (64 - bits), alignment - 1
        self.samples = {} if is_sampled else None
        self.hook, self.hook_data = <Hook><uintptr_t>tracer.hook, <void *><uintptr_t>tracer.address

    def feed(self, bytes piece):
        """Take the next bytes of the file. It must end with a line's end."""
        cdef bytes text = self.rest + piece
        if not self.line:
            text = text.removeprefix(b"\xef\xbb\xbf")
        cdef const char *at = text
        cdef const char *end = at + len(text)
        cdef const char *stop = <const char *>memchr(at, c'\n', end - at)
        while stop:
            self.line += 1
            self.read_line(at, stop)
            at = stop + 1
            stop = <const char *>memchr(at, c'\n', end - at)
        self.rest = at[:end - at]
        if end - at > LONGEST_LINE:
            message = "this is not a text file with one address on each line"
            raise PyschedError(message, Location(self.name, self.line + 1))

    cdef int read_line(self, const char *line, const char *end) except -1:
        cdef const char *at = skip_gap(line, end)
        cdef const char *field
        cdef uint64_t address = 0, count = 1
        cdef int digit
        if at == end or at[0] == c'#':
            return 0
        for _ in range(self.column - 1):
            at = skip_gap(skip_field(at, end), end)
        field = at
        if end - at > 2 and at[0] == c'0' and at[1] | 32 == c'x':
            at += 2
        cdef const char *digits = at
        while at < end:
            digit = hexadecimal(at[0])
            if digit < 0:
                break
            address, at = address << 4 | digit, at + 1
        if not 0 < at - digits <= 16 or not (at == end or is_gap(at[0]) or at[0] in b":#"):
            self.refuse(line, field, end, "a hexadecimal address")
        if not self.column and not self.inside + self.outside:
            self.has_counts = count_at(at, end, &count)
            if self.has_counts and self.samples is None:
                self.samples = {}
        elif self.has_counts and not count_at(at, end, &count):
            self.refuse(line, skip_gap(at, end), end, "a decimal count, as on the first line")
        return self.take(address & self.mask, count)

    cdef inline int take(self, uint64_t address, uint64_t count) except -1:
        cdef int index
        for index in range(0 if address & self.misalignment else self.code_count):
            if address - self.code[index].start < self.code[index].size:
                address += self.code[index].linked_at - self.code[index].start
                self.inside += count
                if self.samples is None:
                    self.hook(NULL, address, 0, self.hook_data)
                elif count:
                    self.samples[address] = self.samples.get(address, 0) + count
                return 0
        if not self.outside:
            self.first_outside = address
        self.outside += count
        return 0

    cdef int refuse(self, const char *line, const char *at, const char *end, wanted) except -1:
        text = at[:min(skip_field(at, end) - at, 40)].decode(errors="replace")
        raise PyschedError(
            f"expected {wanted}, not {repr(text) if text else 'the end of the line'}",
            Location(self.name, self.line, at - line + 1),
            help="--column N takes the address from the Nth field, and ignores the others",
        )


def execute_addresses(tracer, list addresses):
    cdef Hook hook = <Hook><uintptr_t>tracer.hook
    cdef void *data = <void *><uintptr_t>tracer.address
    for address in addresses:
        hook(NULL, address, 0, data)


cdef bint count_at(const char *at, const char *end, uint64_t *count) noexcept:
    """Whether all that is left of the line is a decimal number. An instruction's word is padded."""
    cdef const char *digits = skip_gap(at, end)
    cdef uint64_t value = 0
    at = digits
    while at < end and c'0' <= at[0] <= c'9':
        value, at = 10 * value + at[0] - c'0', at + 1
    if not 0 < at - digits <= (1 if digits[0] == c'0' else LONGEST_COUNT):
        return False
    at = skip_gap(at, end)
    if at < end and at[0] != c'#':
        return False
    count[0] = value
    return True


cdef inline int hexadecimal(char letter) noexcept:
    if c'0' <= letter <= c'9':
        return letter - c'0'
    return (letter | 32) - c'a' + 10 if c'a' <= letter | 32 <= c'f' else -1


cdef inline bint is_gap(char letter) noexcept:
    return letter in b" \t\r,"


cdef inline const char *skip_gap(const char *at, const char *end) noexcept:
    while at < end and is_gap(at[0]):
        at += 1
    return at


cdef inline const char *skip_field(const char *at, const char *end) noexcept:
    while at < end and not is_gap(at[0]):
        at += 1
    return at
