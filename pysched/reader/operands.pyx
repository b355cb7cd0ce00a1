"""The arguments of an instruction as they were written."""

from libc.stdint cimport int64_t

from pysched.base.storage cimport decoded
from pysched.program.instructions cimport accepts
from pysched.program.program cimport is_constant
from pysched.reader.scanner cimport end_of, is_digit, is_name_part, skip_blanks, skip_name
from pysched.tables.target cimport (
    IMMEDIATE_OPERAND, REGISTER_OPERAND, VARIABLE_SLOTS, Form, OperandRule, evaluate,
)


cdef enum:
    LONGEST_LIST = 48


cdef int parse_arguments(Parser parser, Text operands, Argument *arguments) except -1 nogil:
    """Fill `arguments`, and return how many there are. `offset(base)` makes two."""
    cdef int count = 0
    parser.start(operands)
    while parser.peek() or count:
        if count > MAX_ARGUMENTS - 2:
            parser.fail(parser.at, "too many operands", operands)
        if not read_base(parser, &arguments[count]):
            read_argument(parser, &arguments[count])
            count += read_base(parser, &arguments[count + 1])
        count += 1
        if not parser.take(c","):
            break
    if parser.peek() == c"(":
        with gil:
            raise explain_base(parser)
    parser.finish()
    return count


cdef explain_base(Parser parser):
    text, name = decoded(text_between(parser.at, parser.end)), parser.program.target.name
    hint = f"a base is one of {name}'s registers; is the file for another target?"
    return parser.error(parser.at, f"unexpected `{text}`", hint)


cdef inline bint read_base(Parser parser, Argument *argument) noexcept nogil:
    """Read `(register)`, if that is what comes next."""
    cdef const char *start
    if parser.peek() != c"(":
        return False
    start = parser.at
    parser.at += 1
    argument[0] = plain_argument()
    argument.text = parser.name()
    argument.word = parser.register_word(argument.text)
    argument.is_base = True
    if argument.word != NONE and parser.program.target.word_units[argument.word] != NONE:
        if parser.take(c")"):
            return True
    parser.at = start
    return False


cdef inline int read_argument(Parser parser, Argument *argument) except -1 nogil:
    cdef const char *start = parser.at
    cdef const char *stop = skip_name(start, parser.end)
    cdef const char *following = skip_blanks(stop, parser.end)
    argument[0] = plain_argument()
    cdef bint is_alone = following == parser.end or following[0] == c","
    if stop > start and not is_digit(start[0]) and is_alone:
        argument.text = text_between(start, stop)
        argument.word = parser.register_word(argument.text)
        if argument.word != NONE:
            parser.at = following
            return 0
    if parser.peek() == c"{":
        return read_list(parser, argument)
    cdef int wrappers = 0  # parentheses around a modifier
    while parser.take(c"("):
        wrappers += 1
    if parser.peek() == c"%":
        argument.modifier = read_modifier(parser)
    else:
        parser.at, wrappers = start, 0
    parser.expression(&argument.value)
    parser.fold_distances(&argument.value)
    for _ in range(wrappers):
        if not parser.take(c")"):
            parser.fail(start, "this `(` is never closed", argument.text)
    stop = parser.at
    while stop > start and stop[-1] == c" ":
        stop -= 1
    argument.text = text_between(start, stop)
    if argument.modifier:
        fold_modifier(parser.program.target, argument)
    return 0


cdef int read_list(Parser parser, Argument *argument) except -1 nogil:
    """Read a keyword in braces, such as a list of registers. Blanks in it mean nothing."""
    cdef char letters[LONGEST_LIST]
    cdef const char *start = parser.at
    cdef int length = 0
    while length < LONGEST_LIST and parser.peek() and (length == 0 or letters[length - 1] != c"}"):
        letters[length] = parser.at[0]
        length += 1
        parser.at += 1
    argument.text = text_between(start, parser.at)
    argument.word = parser.program.target.words.find_any_case(
        text_between(letters, letters + length)
    )
    if argument.word == NONE:
        parser.fail(start, "`{}` is not a list that any instruction takes", argument.text)
    return 0


cdef int read_modifier(Parser parser) except -1 nogil:
    cdef Text name = text_between(parser.at, skip_name(parser.at + 1, parser.end))
    cdef int modifier, word = parser.program.target.words.find_any_case(name)
    parser.at = end_of(name)
    for modifier in range(1, parser.program.target.modifier_count):
        if parser.program.target.modifiers[modifier].word == word:
            return modifier
    return parser.fail(name.start, "unknown relocation operator `{}`", name)


cdef void fold_modifier(Target target, Argument *argument) noexcept nogil:
    cdef int64_t variables[VARIABLE_SLOTS]
    cdef int32_t formula = target.modifiers[argument.modifier].value
    if is_constant(&argument.value) and formula != NONE:
        variables[0] = argument.value.constant
        argument.value.constant = evaluate(target.terms, formula, variables, 64)
        argument.modifier, argument.folded_by = 0, argument.modifier


cdef int refuse_foreign_registers(Parser parser, Text operands) except -1 nogil:
    """An operand such as `%eax` is no expression, so no extension of this target can take it."""
    cdef Text name
    cdef bint starts_operand = True
    parser.start(operands)
    while parser.peek():
        if starts_operand and parser.at[0] == c"%":
            name = text_between(parser.at, skip_name(parser.at + 1, parser.end))
            parser.at = end_of(name)
            if parser.peek() in b",)\0" and parser.program.target.words.find_any_case(name) == NONE:
                parser.fail(
                    name.start, "`{}` is no register; is the file for another target?", name
                )
            continue
        starts_operand = parser.at[0] in b",(*"
        parser.at += 1
    return 0


cdef int32_t mark_names(Parser parser, Text operands, uint32_t flags) except -2 nogil:
    """Give `flags` to whatever looks like a symbol in text of unknown syntax. Return the last."""
    cdef int32_t last = NONE
    cdef Expr value
    cdef Text name
    parser.start(operands)
    while parser.peek():
        if not is_name_part(parser.at[0]):
            parser.at += 1
            continue
        name = parser.name()
        value = constant_value(0)
        if not is_digit(name.start[0]):
            if parser.program.target.words.find(name) == NONE:
                parser.symbol_value(name, &value)
        elif name.length < 4 and name.start[0] != c"0" and end_of(name)[-1] in b"bf$":
            parser.at = name.start
            parser.expression(&value)
        parser.mark(&value, flags)
        last = value.symbol if value.symbol != NONE else last
    return last


cdef explain_mismatch(Parser parser, int32_t mnemonic, const Argument *arguments, int count):
    """Return the error for arguments that fit no form, pointing at the likeliest culprit."""
    cdef Target target = parser.program.target
    cdef int32_t index = target.first_form[mnemonic]
    cdef const Form *form
    cdef int position, furthest = -1
    cdef const char *place = parser.statement.text.start
    name = decoded(target.mnemonic_names[mnemonic])
    message, syntaxes = f"these operands do not fit {name}", {}
    while index != NONE:
        form = &target.forms[index]
        entry = target.catalog.forms[index]
        syntaxes[f"`{name} {getattr(entry, 'format', entry).syntax}".strip() + "`"] = None
        for position in range(min(count, form.operand_count)):
            fault = fault_in(target, &target.rules[form.rule[position]], &arguments[position])
            if fault and position > furthest and count == form.operand_count:
                furthest, place, message = position, arguments[position].text.start, fault
            if fault:
                break
        index = form.next
    hint = f"{target.name} takes {' or '.join(list(syntaxes)[:4])}"
    if count and not any([arguments[position].word != NONE for position in range(count)]):
        hint += "; this names none of its registers, so is the file for another target?"
    return parser.error(place, message, hint)


cdef str fault_in(Target target, const OperandRule *rule, const Argument *argument):
    text = decoded(argument.text)
    cdef int unit = NONE
    if rule.kind != IMMEDIATE_OPERAND:
        if argument.word != NONE:
            unit = target.word_values[rule.vocabulary * target.word_count + argument.word]
        if rule.kind != REGISTER_OPERAND:
            return "" if unit != NONE else f"`{text}` is not allowed here"
        if argument.word == NONE:
            return f"expected a register, not `{text}`"
        return "" if accepts(rule, unit) else f"the register {text} cannot be used here"
    if argument.word != NONE:
        return f"expected a value, not `{text}`"
    if not is_constant(&argument.value):
        return "" if rule.modifiers >> argument.modifier & 1 else f"`{text}` cannot be used here"
    if accepts(rule, argument.value.constant):
        return ""
    step = f", in steps of {rule.multiple}" if rule.multiple > 1 else ""
    return f"{text} does not fit: the range is {rule.low} to {rule.high}{step}"
