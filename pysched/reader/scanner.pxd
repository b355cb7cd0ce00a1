# Splitting text into statements. All text is followed by a byte that is safe to read.

from libc.stdint cimport int32_t, uint64_t

from pysched.base.storage cimport Arena, Text, text_between


cdef struct Scanner:
    const char *cursor
    const char *end
    const char *line_start
    int32_t line
    char comment  # the character that starts a line comment

cdef struct Scanned:
    Text raw, text   # as in a Statement
    Text label       # the name, if the statement is `name:`
    int32_t line, column
    const char *problem  # NULL, or why it is malformed


cdef inline bint is_blank(char c) noexcept nogil:
    return c == c" " or c == c"\t" or c == c"\r" or c == c"\f"


cdef inline bint is_digit(char c) noexcept nogil:
    return c"0" <= c <= c"9"


cdef inline bint is_name_part(char c) noexcept nogil:
    """Letters, digits, `_`, `.`, `$` and all beyond ASCII. It takes no branch."""
    cdef unsigned char code = c
    cdef uint64_t members = 0x07FFFFFE87FFFFFEULL if code & 64 else 0x03FF401000000000ULL
    return (members >> (code & 63) | code >> 7) & 1


cdef inline const char *skip_blanks(const char *at, const char *end) noexcept nogil:
    while at < end and is_blank(at[0]):
        at += 1
    return at


cdef inline const char *skip_name(const char *at, const char *end) noexcept nogil:
    while at < end and is_name_part(at[0]):
        at += 1
    return at


cdef inline const char *end_of(Text text) noexcept nogil:
    return text.start + text.length


cdef inline Text first_word(Text text) noexcept nogil:
    return text_between(text.start, skip_name(text.start, end_of(text)))


cdef inline Text after(Text text, Text word) noexcept nogil:
    """Return what follows `word`, a part of `text`, without leading blanks."""
    return text_between(skip_blanks(end_of(word), end_of(text)), end_of(text))


cdef Scanner start_scanner(Text text, int32_t line, char comment) noexcept nogil
cdef int scan(Scanner *scanner, Arena arena, Scanned *found) except -1 nogil
cdef const char *skip_string(const char *at, const char *end) noexcept nogil
cdef bint starts_with(Text text, const char *prefix) noexcept nogil
cdef bint equals(Text text, const char *word) noexcept nogil
cdef bint contains(Text text, const char *word) noexcept nogil
