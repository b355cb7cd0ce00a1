"""From a mnemonic and its arguments to machine instructions, through the target's forms."""

cimport cython
from libc.string cimport memcmp, memcpy, memset

from pysched.base.registers cimport (
    NONE, add_unit, count_trailing_zeros, has, is_empty, set_from_mask, unite, without,
)
from pysched.program.instructions cimport accepts, derive, start_instruction
from pysched.program.program cimport (
    ANCHOR, AS_WRITTEN, CALLED, FIXED_OPERANDS, HERE, HIDES_CALL, IS_NOP, JUMPED_TO, MAY_SHRINK,
    NEEDS_LAYOUT, NUMBERED, PINS, RETURNS, STAYS_IN_BLOCK, TAKEN_BY_CODE, UNRESOLVED, Reference,
    constant_value, is_constant,
)
from pysched.reader.operands cimport (
    MAX_ARGUMENTS, explain_mismatch, fold_modifier, mark_names, parse_arguments, plain_argument,
    refuse_foreign_registers,
)
from pysched.tables.target cimport (
    BARRIER, CALLS, CONDITIONAL, IMMEDIATE_OPERAND, INDIRECT, JUMPS, KEPT_SLOT, LACKED, LOCAL_SHIFT,
    MAX_OPERANDS, MODE_SLOT, NO_SLOT, PINNED, READS_PC, REGISTER_OPERAND, SMALL_SHIFT,
    SYMBOLIC_SLOT, TEMPORARY_MODE, UNKNOWN_ROW, VARIABLE_SLOTS, Form, MacroStep, OperandRule,
    Template, evaluate, sign_extend,
)


cdef enum:
    DEEPEST_EXPANSION = 12
    RECENT_BITS = 12
    NEEDS_TEMPORARY = 1 << 28  # among a Matcher's flags
    CONTROL_FLAGS = JUMPS | CONDITIONAL | INDIRECT | CALLS | RETURNS

cdef enum:  # see `pysched.tables.variants`
    PRESENT, MISSING, VOUCHED

cdef struct Binding:  # a form's operands
    int64_t values[VARIABLE_SLOTS]
    Argument *arguments[MAX_OPERANDS]


@cython.final
cdef class Matcher:
    def __init__(self, Parser parser):
        self.parser = parser
        self.program = parser.program
        self.target = parser.program.target
        self.facts = NameTable()
        for index, value in enumerate(self.target.model.isa.syntax.variables.values()):
            self.kept[index] = value
        for mode, names in self.target.model.isa.abi.absent.items():
            self.absent = unite(self.absent, set_from_mask(self.target.catalog.registers(names)))
            self.absent_modes |= 1 << <int>self.target.catalog.modes[mode]
        self.recent_mask = (1 << min((len(self.program.source) >> 8).bit_length(), RECENT_BITS)) - 1
        self.recent = <Recent *>self.program.arena.take((self.recent_mask + 1) * sizeof(Recent))

    cdef int32_t read(self, int32_t mnemonic, Text operands) except -2 nogil:
        """Add the statement's instruction, or return NONE if it expands to nothing."""
        cdef Wording wording
        if not 0 < operands.length <= <int>sizeof(wording.operands):
            return self.match(mnemonic, operands)
        cdef Recent *recent = &self.recent[describe(self, mnemonic, operands, &wording)]
        cdef int32_t number
        if memcmp(&recent.wording, &wording, sizeof(Wording)) == 0:
            number = self.program.add_instruction(recent.instruction)
            self.program.instructions[number].statement = self.program.statement_count
            return number
        self.parser.saw_symbol = False
        number = self.match(mnemonic, operands)
        if (
            number != NONE and not self.parser.saw_symbol and self.part_count == 1
            and self.program.instructions[number].reference == NONE
            and self.modes == <uint32_t>wording.modes
            and memcmp(self.kept, wording.kept, sizeof(wording.kept)) == 0
        ):
            recent.wording, recent.instruction = wording, self.program.instructions[number]
        return number

    cdef int32_t match(self, int32_t mnemonic, Text operands) except -2 nogil:
        cdef Argument arguments[MAX_ARGUMENTS]
        cdef int count = parse_arguments(self.parser, operands, arguments)
        self.modes = self.parser.statement.modes
        self.flags = self.part_count = self.lenient = self.is_undecided = 0
        cdef int32_t form = self.expand(mnemonic, arguments, count, 0)
        if form == NONE:
            self.lenient = True
            form = self.expand(mnemonic, arguments, count, 0)
        if form == NONE:
            form = expand_missing(self, mnemonic, arguments, count)
        if form == NONE and is_all_missing(self, mnemonic):
            return self.read_unknown(operands)  # an unknown extension may give it other operands
        if form == NONE:
            with gil:
                raise explain_mismatch(self.parser, mnemonic, arguments, count)
        if self.modes & self.absent_modes:
            check_registers(self, arguments, count)
        self.parser.statement.modes = self.modes
        if self.flags & NEEDS_TEMPORARY and not self.modes & TEMPORARY_MODE:
            self.parser.fail(
                NULL, "`{}` needs the assembler's temporary register, which is switched off here",
                self.parser.statement.text,
            )
        self.flags &= ~NEEDS_TEMPORARY
        if self.part_count == 0:
            return NONE
        if self.is_undecided:
            allow_for_shrinking(self)
        cdef Instruction instruction = self.parts[self.part_count - 1]
        if self.part_count > 1:
            join_parts(self, &instruction, arguments, count)
        complete(self, &instruction, form, arguments, count)
        return self.program.add_instruction(instruction)

    cdef int32_t read_unknown(self, Text operands) except -1 nogil:
        """Add a barrier for a statement that the target has no form for."""
        cdef Instruction instruction
        refuse_foreign_registers(self.parser, operands)
        start_instruction(self.target, &instruction, UNKNOWN_ROW)
        instruction.flags |= LACKED | FIXED_OPERANDS
        instruction.statement = self.program.statement_count
        instruction.modes = self.parser.statement.modes
        instruction.size = self.target.forms[0].size
        cdef Reference reference = Reference(constant_value(0), operands, 0, NONE)
        reference.value.symbol = mark_names(self.parser, operands, TAKEN_BY_CODE)
        if reference.value.symbol != NONE:
            instruction.reference = self.program.add_reference(reference)
        return self.program.add_instruction(instruction)

    cdef int32_t expand(
        self, int32_t mnemonic, Argument *arguments, int count, int depth
    ) except -2 nogil:
        """Append to `parts` what the first form that fits gives, and return that form or NONE."""
        cdef int32_t index = self.target.first_form[mnemonic]
        cdef int part_count = self.part_count
        cdef uint32_t flags = self.flags
        cdef const Form *form
        cdef Instruction *last
        cdef Binding binding
        cdef const char *forms = self.forms
        while index != NONE and depth < DEEPEST_EXPANSION:
            form = &self.target.forms[index]
            if forms and forms[index] == MISSING:
                pass
            elif bind(self, form, arguments, count, &binding):
                if form.size and not form.step_count:
                    if self.part_count < MAX_PARTS:
                        add_part(self, form, &binding, form.exact and depth == 0)
                        return index
                elif run_steps(self, index, &binding, depth):
                    self.flags |= form.flags
                    self.modes |= form.sets_modes
                    if form.keeps != NONE:
                        self.kept[form.keeps] = binding.values[0]
                    if self.part_count > part_count:
                        last = &self.parts[self.part_count - 1]
                        last.flags |= form.flags & NO_SLOT
                        last.opens |= self.parts[part_count].opens if form.ends_as_first else 0
                    return index
            self.part_count, self.flags = part_count, flags | self.flags & MAY_SHRINK
            index = form.next
        return NONE


cdef inline uint32_t describe(
    Matcher matcher, int32_t mnemonic, Text operands, Wording *wording
) noexcept nogil:
    """Fill `wording`, and return its place among the recent ones."""
    memset(wording, 0, sizeof(Wording))
    memcpy(wording.operands, operands.start, operands.length)
    memcpy(wording.kept, matcher.kept, sizeof(wording.kept))
    wording.forms, wording.mnemonic, wording.length = matcher.forms, mnemonic, operands.length
    wording.modes, wording.temporary = matcher.parser.statement.modes, matcher.parser.temporary
    cdef uint64_t hashed = mnemonic << 16 | wording.modes
    cdef int index
    for index in range(3):
        hashed = (hashed ^ hashed >> 32 ^ wording.operands[index]) * 0x9E3779B97F4A7C15ULL
    return hashed >> (64 - RECENT_BITS) & matcher.recent_mask


cdef int32_t expand_missing(
    Matcher matcher, int32_t mnemonic, Argument *arguments, int count
) except -2 nogil:
    """Try the forms whose extensions are off. What they give is a barrier."""
    cdef const char *forms = matcher.forms
    matcher.forms, matcher.flags = NULL, LACKED | BARRIER | PINNED
    cdef int32_t form = matcher.expand(mnemonic, arguments, count, 0)
    matcher.forms = forms
    return form


cdef bint is_all_missing(Matcher matcher, int32_t mnemonic) noexcept nogil:
    cdef int32_t index = matcher.target.first_form[mnemonic]
    while index != NONE and matcher.forms[index] == MISSING:
        index = matcher.target.forms[index].next
    return index == NONE


cdef int check_registers(Matcher matcher, const Argument *arguments, int count) except -1 nogil:
    """Refuse one that the file's variant of the instruction set does not have."""
    cdef const Argument *argument
    cdef int index
    for index in range(count):
        argument = &arguments[index]
        if argument.word == NONE or not is_constant(&argument.value):
            continue
        if matcher.target.word_units[argument.word] != NONE:
            if has(&matcher.absent, matcher.target.word_units[argument.word]):
                matcher.parser.fail(
                    argument.text.start, "this architecture has no register {}", argument.text
                )
    return 0


cdef int bind(
    Matcher matcher, const Form *form, Argument *arguments, int count, Binding *binding
) except -1 nogil:
    cdef int position, given = 0
    cdef const OperandRule *rule
    cdef Argument *argument
    cdef bint wants_base
    if count > form.operand_count + 1:
        return False
    binding.values[MODE_SLOT] = matcher.modes
    binding.values[SYMBOLIC_SLOT] = 0
    for position in range(form.operand_count):
        rule = &matcher.target.rules[form.rule[position]]
        binding.arguments[position] = NULL
        binding.values[position] = rule.fallback
        if given == count:
            if not rule.optional:
                return False
            continue
        argument, wants_base = &arguments[given], form.bases >> position & 1
        if wants_base and given + 1 < count and arguments[given + 1].is_base:
            # The form has no offset, so the one that was written must be zero.
            if argument.word != NONE or argument.value.constant or not is_constant(&argument.value):
                return False
            given += 1
        elif argument.is_base and form.bases >> position & 2:  # `(base)` means `0(base)`
            binding.values[position] = 0
            continue
        argument = binding.arguments[position] = &arguments[given]
        given += 1
        if argument.is_base != wants_base or not fit(matcher, rule, position, binding):
            return False
    if given < count:
        return False
    for position in range(MAX_KEPT):
        binding.values[KEPT_SLOT + position] = matcher.kept[position]
    if form.asks_symbols and binding.values[SYMBOLIC_SLOT]:
        consult_facts(matcher, form, binding)
    return form.when == NONE or holds(matcher, form, binding, 0)


cdef inline bint holds(
    Matcher matcher, const Form *form, Binding *binding, int64_t supposed
) noexcept nogil:
    binding.values[SYMBOLIC_SLOT] ^= supposed
    cdef bint answer = evaluate(matcher.target.terms, form.when, binding.values, 64) != 0
    binding.values[SYMBOLIC_SLOT] ^= supposed
    return answer


cdef void consult_facts(Matcher matcher, const Form *form, Binding *binding) noexcept nogil:
    """Tell `binding` whether its symbol is local or small, and note whether that matters."""
    cdef int position = count_trailing_zeros(binding.values[SYMBOLIC_SLOT])
    cdef int32_t fact = NONE, symbol = binding.arguments[position].value.symbol
    cdef int64_t local = 1 << (position + LOCAL_SHIFT), small = 1 << (position + SMALL_SHIFT)
    cdef bint plain = holds(matcher, form, binding, 0)
    if symbol < 0:
        return
    if matcher.program.symbols[symbol].flags & NUMBERED:
        fact = IS_LOCAL
    else:
        fact = matcher.facts.find(matcher.program.symbols[symbol].name)
    matcher.wants_facts |= plain != holds(matcher, form, binding, local)
    if plain != holds(matcher, form, binding, small):
        matcher.flags |= MAY_SHRINK
        if matcher.allows_small:
            matcher.wants_facts = True
            matcher.is_undecided |= (
                fact == NONE or fact >> FACT_BITS > matcher.program.statement_count
            )
    if fact != NONE:
        binding.values[SYMBOLIC_SLOT] |= (local if fact & IS_LOCAL else 0)
        binding.values[SYMBOLIC_SLOT] |= (small if fact & IS_SMALL else 0)


cdef inline int fit(
    Matcher matcher, const OperandRule *rule, int position, Binding *binding
) except -1 nogil:
    """Whether the argument at `position` is one that `rule` takes. Sets its value."""
    cdef Argument *argument = binding.arguments[position]
    cdef int64_t number = argument.unit
    if rule.kind != IMMEDIATE_OPERAND and argument.word != NONE:
        number = matcher.target.word_values[
            rule.vocabulary * matcher.target.word_count + argument.word
        ]
        if number != NONE and rule.kind != REGISTER_OPERAND:
            binding.values[position] = number
            return True
    if rule.kind == REGISTER_OPERAND:
        binding.values[position] = number
        return accepts(rule, number)
    if argument.unit != NONE:
        return False
    if argument.word != NONE:
        if not may_be_symbol(matcher, rule, argument):
            return False
        matcher.parser.symbol_value(argument.text, &argument.value)
    number = argument.value.constant
    if matcher.target.bits == 32 and -1 <= number >> 32 <= 0 and rule.high >> 31 == 0:
        number = sign_extend(number, 32)
    if argument.folded_by and rule.modifiers > 1 and not rule.modifiers >> argument.folded_by & 1:
        return False
    if argument.folded_by and rule.high > 0:
        number = rule.low + ((number - rule.low) & (rule.high - rule.low))
    binding.values[position] = number
    if is_constant(&argument.value) and argument.modifier == 0:  # others are the linker's
        return accepts(rule, number)
    binding.values[SYMBOLIC_SLOT] |= 1 << position
    if rule.modifiers >> argument.modifier & 1:
        return True
    if matcher.lenient and argument.modifier == 0 and rule.high >= rule.low:
        matcher.flags |= UNRESOLVED
        return True
    return False


cdef inline bint may_be_symbol(
    Matcher matcher, const OperandRule *rule, const Argument *argument
) noexcept nogil:
    """A symbol may be named like a register or keyword, but a `$` always marks a register."""
    if argument.text.length == 0 or argument.text.start[0] in b"${":
        return False
    return rule.modifiers & 1 or matcher.target.word_units[argument.word] == NONE


cdef int add_part(
    Matcher matcher, const Form *form, const Binding *binding, bint is_exact
) except -1 nogil:
    cdef Instruction *part = &matcher.parts[matcher.part_count]
    cdef const Argument *argument
    cdef int position
    matcher.part_count += 1
    start_instruction(matcher.target, part, max(form.row, <int>UNKNOWN_ROW))
    part.statement = matcher.program.statement_count
    part.modes = matcher.modes
    for position in range(form.operand_count):
        argument = binding.arguments[position]
        if binding.values[SYMBOLIC_SLOT] >> position & 1:
            part.reference = matcher.program.add_reference(
                Reference(argument.value, argument.text, argument.modifier, position)
            )
        else:
            part.operand[position] = <int32_t>binding.values[position]
            if matcher.target.rules[form.rule[position]].relative:
                part.flags |= NEEDS_LAYOUT
    if part.flags & READS_PC and part.reference == NONE:
        part.flags |= NEEDS_LAYOUT
    if form.row == NONE:  # a word of no known meaning
        part.form, part.size = form - matcher.target.forms, form.size
        part.flags |= form.flags
        return 0
    derive(matcher.target, part)
    if is_exact:
        take_as_written(matcher.target, part)
    return 0


cdef inline void take_as_written(Target target, Instruction *part) noexcept nogil:
    part.flags |= AS_WRITTEN
    part.size = target.forms[part.form].size


cdef int run_steps(
    Matcher matcher, int32_t index, const Binding *binding, int depth
) except -1 nogil:
    """A form that names an extension answers for those of its steps."""
    cdef const char *forms = matcher.forms
    if forms and forms[index] == VOUCHED:
        matcher.forms = NULL
    cdef int fits = expand_steps(matcher, &matcher.target.forms[index], binding, depth)
    matcher.forms = forms
    return fits


cdef inline int expand_steps(
    Matcher matcher, const Form *form, const Binding *binding, int depth
) except -1 nogil:
    cdef Argument arguments[MAX_ARGUMENTS]
    cdef const MacroStep *step
    cdef int index, position, first_part = matcher.part_count
    for index in range(form.first_step, form.first_step + form.step_count):
        step = &matcher.target.steps[index]
        for position in range(step.count):
            instantiate(
                matcher, &matcher.target.templates[step.first_template + position], form, binding,
                &arguments[position],
            )
        if matcher.expand(step.mnemonic, arguments, step.count, depth + 1) == NONE:
            return False
        if index - form.first_step + 1 == form.exact:
            for position in range(first_part, matcher.part_count):
                take_as_written(matcher.target, &matcher.parts[position])
    return True


cdef int instantiate(
    Matcher matcher, const Template *template, const Form *form, const Binding *binding,
    Argument *argument,
) except -1 nogil:
    cdef const Argument *source = NULL
    cdef int64_t number = 0
    argument[0] = plain_argument()
    argument.word, argument.is_base = template.word, template.is_base
    if template.word != NONE and matcher.target.abi.temporary != NONE:
        if matcher.target.word_units[template.word] == matcher.target.abi.temporary:
            argument.word, argument.unit = NONE, matcher.parser.temporary
            matcher.flags |= NEEDS_TEMPORARY
    if template.source != NONE:
        source, number = binding.arguments[template.source], binding.values[template.source]
    if template.term != NONE:
        number = evaluate(matcher.target.terms, template.term, binding.values, 64)
        if template.is_register:
            argument.unit = <int32_t>number
    elif template.source != NONE:
        if matcher.target.rules[form.rule[template.source]].kind == REGISTER_OPERAND:
            argument.unit = <int32_t>number
        elif source != NULL and matcher.target.rules[form.rule[template.source]].vocabulary != NONE:
            argument.word = source.word
    if source != NULL and binding.values[SYMBOLIC_SLOT] >> template.source & 1:
        argument.value, argument.modifier = source.value, source.modifier
        if template.term == NONE and template.modifier == 0:
            argument.text = source.text
    if source != NULL and template.term == NONE:
        argument.folded_by = source.folded_by
    argument.value.constant = number
    if template.is_here:
        argument.value.symbol = HERE
    elif template.symbol != NONE:
        argument.value.symbol = matcher.program.symbol_named(
            matcher.target.word_names[template.symbol]
        )
    if template.modifier:
        argument.modifier = template.modifier
        fold_modifier(matcher.target, argument)
    return 0


cdef void allow_for_shrinking(Matcher matcher) noexcept nogil:
    """GNU as places the macro before it knows whether the first word will be left out."""
    cdef Instruction *parts = matcher.parts
    if parts[matcher.part_count - 1].reference != NONE:
        parts[matcher.part_count - 1].flags |= NO_SLOT
    if matcher.part_count > 1 and not has(&parts[0].uses, matcher.target.abi.global_pointer):
        parts[0].uses = unite(parts[0].uses, without(parts[1].uses, parts[0].defs))
        add_unit(&parts[0].uses, matcher.target.abi.global_pointer)
        parts[0].flags |= MAY_SHRINK


cdef int join_parts(
    Matcher matcher, Instruction *whole, const Argument *arguments, int count
) except -1 nogil:
    """Make `whole`, a copy of the last part, stand for all of them."""
    cdef const Instruction *part
    cdef int index, rule, size = 0, last = matcher.part_count - 1
    cdef uint32_t control = whole.flags & CONTROL_FLAGS
    cdef bint may_skip = False, is_straight = not matcher.flags & (MAY_SHRINK | UNRESOLVED)
    for index in range(matcher.part_count):
        is_straight &= not matcher.parts[index].flags & JUMPS
    whole.uses, whole.defs = matcher.parts[0].uses, matcher.parts[0].defs
    whole.first_part, whole.part_count = matcher.program.part_count, matcher.part_count
    whole.flags = FIXED_OPERANDS | NO_SLOT
    for index in range(matcher.part_count):
        part = &matcher.parts[index]
        matcher.program.add_part(part)
        size += part.size
        whole.uses = unite(whole.uses, without(part.uses, whole.defs))
        if may_skip:  # what a skipped part would write keeps its old value
            whole.uses = unite(whole.uses, without(part.defs, whole.defs))
        whole.defs = unite(whole.defs, part.defs)
        whole.flags |= part.flags & ~CONTROL_FLAGS
        for rule in range(matcher.target.costs.hazard_count if part.opens else 0):
            # Later parts may outlast it, unless the assembler leaves some out or they are skipped.
            if not is_straight or matcher.target.costs.hazards[rule].gap > last - index:
                whole.opens |= part.opens & <uint64_t>1 << rule
        whole.closes |= part.closes
        if part.flags & JUMPS and index + 1 < matcher.part_count:
            may_skip = True
            whole.flags |= HIDES_CALL | BARRIER | PINNED if part.flags & CALLS else 0
    whole.size = min(size, 255)
    whole.reference = NONE
    for index in range(count):
        if not is_constant(&arguments[index].value):
            whole.reference = matcher.program.add_reference(
                Reference(arguments[index].value, arguments[index].text, 0, NONE)
            )
    # A jump through a register that the macro itself loaded goes to the symbol that it names.
    if control & INDIRECT and whole.reference != NONE:
        control &= ~(INDIRECT | RETURNS)
    whole.flags |= control
    return 0


cdef int complete(
    Matcher matcher, Instruction *instruction, int32_t form, const Argument *arguments, int count
) except -1 nogil:
    """Record how `instruction` was written, and what it does with its symbol."""
    cdef int index
    instruction.form = form
    instruction.flags |= matcher.flags
    if matcher.target.forms[form].size and matcher.target.forms[form].row == NONE:
        instruction.size = matcher.target.forms[form].size
        instruction.flags |= FIXED_OPERANDS
    if matcher.flags & MAY_SHRINK:
        add_unit(&instruction.uses, matcher.target.abi.global_pointer)
    if matcher.flags & UNRESOLVED:  # its real expansion may be longer
        instruction.flags |= FIXED_OPERANDS
        if matcher.target.forms[form].row == NONE:
            instruction.flags |= NO_SLOT
            if matcher.modes & TEMPORARY_MODE:
                add_unit(&instruction.defs, matcher.parser.temporary)
    if matcher.flags & PINNED:
        instruction.flags |= FIXED_OPERANDS
    for index in range(count):
        if arguments[index].word != NONE:
            instruction.spelling = matcher.target.word_spellings[arguments[index].word]
            break
    if is_empty(unite(instruction.uses, instruction.defs)) and instruction.reference == NONE:
        if not instruction.flags & ~(FIXED_OPERANDS | AS_WRITTEN):
            instruction.flags |= IS_NOP
    if instruction.reference != NONE:
        mark_reference(matcher, instruction)
    return 0


cdef void mark_reference(Matcher matcher, Instruction *instruction) noexcept nogil:
    cdef const Reference *reference = &matcher.program.references[instruction.reference]
    cdef uint32_t use = TAKEN_BY_CODE
    if matcher.target.modifiers[reference.modifier].names_anchor:
        use = ANCHOR
    elif instruction.flags & (JUMPS | INDIRECT) == JUMPS and reference.value.node == NONE:
        use = CALLED if instruction.flags & CALLS else JUMPED_TO
    matcher.parser.mark(&reference.value, use)
    if reference.text.length == 0:
        instruction.flags |= FIXED_OPERANDS
    if reference.value.node != NONE:  # it may hide a numeric label
        instruction.flags |= STAYS_IN_BLOCK
    if reference.value.symbol >= 0:
        if matcher.program.symbols[reference.value.symbol].flags & NUMBERED:
            instruction.flags |= STAYS_IN_BLOCK
        if matcher.program.symbols[reference.value.symbol].flags & PINS:
            instruction.flags |= PINNED | NO_SLOT
