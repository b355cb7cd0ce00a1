"""Splitting text into statements."""

from libc.string cimport memchr, memcmp, memset, strlen

# The bytes at which the inner loop must look closer. A target's comment character is tested apart.
cdef unsigned char NOTABLE[256]
cdef unsigned char byte
for byte in b"\n;/\"'\0":
    NOTABLE[byte] = True


cdef Scanner start_scanner(Text text, int32_t line, char comment) noexcept nogil:
    return Scanner(text.start, end_of(text), text.start, line, comment)


cdef bint starts_with(Text text, const char *prefix) noexcept nogil:
    cdef int length = strlen(prefix)
    return text.length >= length and memcmp(text.start, prefix, length) == 0


cdef bint equals(Text text, const char *word) noexcept nogil:
    return <size_t>text.length == strlen(word) and starts_with(text, word)


cdef bint contains(Text text, const char *word) noexcept nogil:
    cdef int offset
    for offset in range(text.length):
        if starts_with(text_between(text.start + offset, end_of(text)), word):
            return True
    return False


cdef const char *skip_string(const char *at, const char *end) noexcept nogil:
    """Return what follows the string that opens at `at`, or NULL if its line ends first."""
    at += 1
    while at < end and at[0] != c'"' and at[0] != c"\n":
        at += 2 if at[0] == c"\\" and at[1] != c"\n" else 1
    return at + 1 if at < end and at[0] == c'"' else NULL


cdef const char *skip_character(const char *at, const char *end) noexcept nogil:
    """Skip a constant such as `'a`, `'a'` or `'\\n'`."""
    at += 1
    if at < end and at[0] == c"\\":
        at += 1
    if at < end and at[0] != c"\n":
        at += 1
    return at + 1 if at < end and at[0] == c"'" else at


cdef inline bint opens_comment(const char *at, const char *end) noexcept nogil:
    return at + 1 < end and at[0] == c"/" and at[1] == c"*"


cdef const char *skip_comment(Scanner *scanner, const char *at, Scanned *found) noexcept nogil:
    at += 2
    while at + 1 < scanner.end:
        if at[0] == c"*" and at[1] == c"/":
            return at + 2
        if at[0] == c"\n":
            scanner.line += 1
            scanner.line_start = at + 1
        at += 1
    found.problem = "this comment is never closed"
    return scanner.end


cdef int scan(Scanner *scanner, Arena arena, Scanned *found) except -1 nogil:
    """Read the next statement into `found`, and return whether there was one."""
    cdef const char *start = scanner.cursor
    cdef const char *end = scanner.end
    if start >= end:
        return False
    cdef const char *at = skip_blanks(start, end)
    found.problem = NULL
    found.line, found.column = scanner.line, at - scanner.line_start + 1
    while opens_comment(at, end):
        at = skip_blanks(skip_comment(scanner, at, found), end)
        if found.problem == NULL:
            found.line, found.column = scanner.line, at - scanner.line_start + 1

    cdef const char *code = at
    at = scan_label(code, end, found)
    if at == NULL:
        at = scan_code(scanner, code, arena, found)
    else:
        found.text = text_between(code, at)
        code = skip_blanks(at, end)
        if code < end and code[0] != c"\n" and code[0] != scanner.comment:
            found.raw = text_between(start, at)
            scanner.cursor = at
            return True
        at = code
    if at < end and (at[0] == scanner.comment or at[0] == c"#" or at[0] == c"/"):
        at = <const char *>memchr(at, c"\n", end - at)
        at = end if at == NULL else at
    found.raw = text_between(start, at)
    scanner.cursor = at + 1 if at < end and (at[0] == c"\n" or at[0] == c";") else at
    if at == end or at[0] == c"\n":
        scanner.line += 1
        scanner.line_start = scanner.cursor
    return True


cdef inline const char *scan_label(const char *at, const char *end, Scanned *found) noexcept nogil:
    """Return what follows `name:`, or NULL if no label starts here."""
    cdef const char *stop = skip_name(at, end)
    cdef Text name = text_between(at, stop)
    found.label = text_between(at, at)
    if at < end and at[0] == c'"':
        stop = skip_string(at, end)
        if stop == NULL:
            return NULL
        name = text_between(at + 1, stop - 1)
    stop = skip_blanks(stop, end)
    if name.length == 0 or stop == end or stop[0] != c":":
        return NULL
    found.label = name
    return stop + 1


cdef const char *scan_code(
    Scanner *scanner, const char *code, Arena arena, Scanned *found
) except NULL nogil:
    """Set `found.text`, and return where the statement or its line comment ends it."""
    cdef const char *end = scanner.end
    cdef const char *at = code
    cdef const char *last = code  # the end of the code so far
    cdef const char *resumed = code
    cdef char comment = scanner.comment
    cdef int32_t line = scanner.line
    cdef bint has_comment = False
    while not (at == code and at < end and at[0] == c"#"):
        while at < end and not NOTABLE[<unsigned char>at[0]] and at[0] != comment:
            at += 1
        if at < end and at[0] == c'"':
            at = skip_string(at, end)
            if at == NULL:
                found.problem = "this string is never closed"
                at = end
        elif at < end and at[0] == c"'":
            last = resumed = at = skip_character(at, end)
        elif at < end and at[0] == 0:
            found.problem = "this is a binary or UTF-16 file; save it as UTF-8 text"
            at = end
        elif at < end and at[0] == c"/" and at[1] != c"*" and at[1] != c"/":
            at += 1
        else:
            if skip_blanks(resumed, at) < at:
                last = at
                while is_blank(last[-1]):
                    last -= 1
            if not opens_comment(at, end):
                break
            has_comment = True
            resumed = at = skip_comment(scanner, at, found)
            if scanner.line != line:  # as in GNU as, a line's end in a comment ends the statement
                at = skip_blanks(at, end)
                break
    found.text = text_between(code, last)
    if has_comment:
        blank_comments(arena, &found.text)
    if found.text.length and found.text.start[0] == c".":
        lower_directive(arena, &found.text)
    return at


cdef inline int lower_directive(Arena arena, Text *text) except -1 nogil:
    """Its name may be in any case, and no later step has to know."""
    cdef Text name = first_word(text[0]), operands = after(text[0], name)
    cdef int index
    if operands.length and operands.start[0] == c"=":  # it is a symbol
        return 0
    for index in range(name.length):
        if c"A" <= text.start[index] <= c"Z":
            if text.start == name.start:
                arena.copy(text[0], text)
            (<char *>text.start)[index] += c"a" - c"A"
    return 0


cdef int blank_comments(Arena arena, Text *text) except -1 nogil:
    arena.copy(text[0], text)
    cdef const char *at = text.start
    cdef const char *end = end_of(text[0])
    cdef const char *opened
    while at != NULL and at < end:
        if opens_comment(at, end):
            opened = at
            at += 4
            while at < end and not (at[-2] == c"*" and at[-1] == c"/"):
                at += 1
            memset(<char *>opened, c" ", min(at, end) - opened)
        elif at[0] == c'"':
            at = skip_string(at, end)
        else:
            at = skip_character(at, end) if at[0] == c"'" else at + 1
    return 0
