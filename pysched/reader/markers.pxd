# Where a statement comes from, by the markers with which the C preprocessor says so: `# 12 "name"`.

from libc.stdint cimport int32_t

from pysched.program.program cimport COMMENT, Program, Statement
from pysched.reader.scanner cimport starts_with


cdef struct SourceLine:
    int32_t file  # an index of `Program.files`
    int32_t line


cdef inline int follow_marker(
    Program program, const Statement *statement, SourceLine *shift
) except -1 nogil:
    """If the statement is a marker, make `shift` its file and what it adds to line numbers."""
    if statement.kind != COMMENT or statement.file or not starts_with(statement.raw, "# "):
        return 0
    with gil:
        text = statement.raw.start[:statement.raw.length].decode("utf-8", "surrogateescape")
        words = text.split('"')
        number = words[0][2:].strip()
        if len(words) == 3 and number.isdecimal() and len(number) < 10 and words[1][:1] != "<":
            if words[1] not in program.files:
                program.files.append(words[1])
            shift.file, shift.line = program.files.index(words[1]), int(number) - statement.line - 1
    return 0


cdef inline SourceLine source_line(const Statement *statement, SourceLine shift) noexcept nogil:
    if statement.file:
        return SourceLine(statement.file, statement.line)
    return SourceLine(shift.file, max(statement.line + shift.line, 0))
