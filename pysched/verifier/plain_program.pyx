"""A Program as plain Python values: only what was written, and nothing that was derived from it.

A value is `(constant, symbol, operation)`, where `symbol` is -1 if absent and -2 for the address of
the instruction itself, and `operation` is None or `(operator, left, right)`.
"""

from pysched.base.registers cimport NONE
from pysched.base.storage cimport decoded
from pysched.program cimport program as p
from pysched.program.program cimport Instruction, Program, Statement, parts_of, word_count
from pysched.reader.dialect cimport dialect_of
from pysched.reader.scanner cimport first_word
from pysched.tables.target cimport MACROS_MODE, MAX_OPERANDS, REORDER_MODE

from collections import namedtuple


Part = namedtuple("Part", "row operands position modifier value")
Line = namedtuple(
    "Line", "kind section subsection text remark symbol parts values reorders modes is_inline size"
)
Name = namedtuple("Name", "text line value traits")

cdef enum:
    SLOT_MODES = REORDER_MODE | MACROS_MODE  # the words that are read show all that these do

cdef dict KINDS = {
    p.LABEL: "label", p.INSTRUCTION: "instruction", p.ASSIGNMENT: "assignment",
    p.SECTION_CHANGE: "section", p.VALUES: "values", p.BYTES: "bytes", p.ALIGNMENT: "alignment",
    p.ORIGIN: "origin", p.CALL_FRAME: "frame", p.RELOCATION: "relocation", p.NOTE: "note",
    p.OTHER_DIRECTIVE: "directive", p.MODE_CHANGE: "mode",
}
cdef dict TRAITS = {
    p.GLOBAL: "global", p.WEAK: "weak", p.FUNCTION: "function", p.TEMPORARY: "temporary",
    p.NUMBERED: "numbered", p.TAKEN_BY_CODE: "taken", p.TAKEN_BY_DATA: "taken",
}


def lines_of(Program program):
    """Return a Line for each statement."""
    return [line_of(program, &program.statements[n]) for n in range(program.statement_count)]


def names_of(Program program):
    """Return a Name for each symbol. Its `value` is None unless it was assigned."""
    cdef const p.Symbol *symbol
    names, traits = [], {}
    for index in range(program.symbol_count):
        symbol = &program.symbols[index]
        if symbol.flags not in traits:
            traits[symbol.flags] = frozenset(
                [TRAITS[bit] for bit in TRAITS if symbol.flags & bit]
                + ["taken by code"] * bool(symbol.flags & p.TAKEN_BY_CODE)
            )
        value = value_of(program, &symbol.value) if symbol.flags & p.ASSIGNED else None
        names.append(Name(decoded(symbol.name), symbol.statement, value, traits[symbol.flags]))
    return names


def sections_of(Program program):
    """Return the name of each section, and "code", "constant", "debug" or "data"."""
    cdef const p.Section *section
    sections = []
    for index in range(program.section_count):
        section = &program.sections[index]
        kind = (
            "debug" if section.flags & p.DEBUG_SECTION
            else "code" if section.flags & p.CODE_SECTION
            else "constant" if section.flags & p.READ_ONLY_SECTION
            else "data"
        )
        sections.append((decoded(section.name), kind))
    return sections


cdef line_of(Program program, const Statement *statement):
    cdef const Instruction *whole
    cdef int index
    parts, values, remark = [], [], ""
    cdef int size = statement.count if statement.kind == p.BYTES else 0
    if statement.kind == p.INSTRUCTION:
        whole = &program.instructions[statement.subject]
        for index in range(word_count(whole)):
            parts.append(part_of(program, &parts_of(program, whole)[index]))
    elif statement.kind == p.VALUES:
        for index in range(statement.subject, statement.subject + statement.count):
            values.append(value_of(program, &program.values[index]))
        size = dialect_of(program.target).find(first_word(statement.text)).width
        size = size * statement.count if size > 0 else NONE
    text, raw = decoded(statement.text), decoded(statement.raw)
    if "pysched:" in raw:
        mark, _, words = raw.replace(text, "", 1).partition("pysched:")
        remark = words.strip().removesuffix("*/") if len(mark.split()) == 1 else ""
    kind, is_inline = KINDS.get(statement.kind, ""), bool(statement.is_inline)
    if kind == "mode" and statement.subject and not statement.subject & ~SLOT_MODES:
        kind = ""
    elif kind == "mode" and statement.subject >> 16 > 0:  # it changes more than the modes show
        kind = "directive"
    elif raw.strip() == '# 0 "" 2':  # GCC's end of an `asm` statement, which is no part of it
        is_inline = False
    elif statement.kind in (p.VALUES, p.BYTES) and statement.count == 0:
        kind = "empty"
    cdef const p.Section *section = &program.sections[statement.section]
    return Line(
        kind, section.whole, section.subsection, text, remark, statement.subject, tuple(parts),
        tuple(values), bool(statement.modes & REORDER_MODE) and not p.is_raw_word(statement),
        statement.modes & ~SLOT_MODES, is_inline, size,
    )


cdef part_of(Program program, const Instruction *part):
    cdef int index
    operands = tuple([part.operand[index] for index in range(MAX_OPERANDS)])
    if part.reference == NONE:
        return Part(part.row, operands, NONE, 0, None)
    cdef const p.Reference *reference = &program.references[part.reference]
    value = value_of(program, &reference.value)
    return Part(part.row, operands, reference.position, reference.modifier, value)


cdef tuple value_of(Program program, const p.Expr *value):
    if value.node == NONE:
        return value.constant, value.symbol, None
    cdef const p.Node *node = &program.nodes[value.node]
    operation = <int>node.operator, value_of(program, &node.left), value_of(program, &node.right)
    return value.constant, value.symbol, operation
