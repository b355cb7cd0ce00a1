"""Turning the data that runs into instructions.

Each becomes an INSTRUCTION statement that keeps its text. A statement of several words becomes a
passage, with a statement for each. A word that may be data as well is a barrier.
"""

cimport cython
from libc.stdint cimport int32_t, uint8_t
from libc.stdlib cimport free

from pysched.base.registers cimport NONE, is_empty, unite
from pysched.base.storage cimport Buffer, Text, as_bytes, text_between
from pysched.program cimport program as p
from pysched.program.instructions cimport encode, start_instruction
from pysched.program.program cimport Expr, Instruction, Passage, Program, Statement
from pysched.reader.decoder cimport LONGEST_WORD, Decoder, decoder_for, is_unusual
from pysched.reader.dialect cimport dialect_of
from pysched.reader.directives cimport read_strings
from pysched.reader.expressions cimport Parser
from pysched.reader.scanner cimport after, end_of, first_word
from pysched.tables cimport target as t

from pysched.tables.variants import variant_in_modes


cdef enum:
    MOST_REPEATED_BYTES = 4096
    TAKEN = p.TAKEN_BY_CODE | p.TAKEN_BY_DATA
    STAYS = t.BARRIER | t.PINNED

cdef enum Reach:  # of the place that the walk has come to
    UNREACHED
    LABELLED  # control may enter, so it is code if it looks and ends like code
    DOUBTFUL  # after a call or a trap, which may not come back: it is code if it starts like code
    RUNS


def decode_raw_words(Program program):
    cdef Walk walk = Walk(program)
    walk.run()
    if walk.words:
        rewrite(program, walk.words)


def hidden_jumps(Program program, statements):
    """Return those of some data statements that would jump, or read their address, if they ran."""
    cdef Walk walk = Walk(program)
    walk.position = program.statement_count  # each statement is taken alone
    return [
        index for index in statements
        if any(
            [(<RawWord>word).instruction.flags & p.NEEDS_LAYOUT for word in walk.words_of(index)]
        )
    ]


@cython.final
cdef class RawWord:
    cdef Instruction instruction
    cdef bytes text     # as a statement of its own
    cdef int32_t value  # if it is exactly one of a VALUES statement's; or NONE
    cdef list rest      # the later statements that hold its other bytes
    cdef bint runs


@cython.final
cdef class Walk:
    cdef Program program
    cdef Decoder decoder
    cdef int decoder_modes
    cdef str byte_order
    cdef const int32_t *order
    cdef int32_t position
    cdef dict words      # by statement
    cdef list pending    # the words that run, if nothing speaks against it
    cdef Reach reach, after_slot
    cdef bint in_slot, may_be_data, has_offsets, has_indirect_jumps

    def __init__(self, Program program):
        self.program, self.order = program, program.assembly_order()
        self.words, self.pending = {}, []
        for index in range(program.instruction_count):
            if program.instructions[index].flags & (t.INDIRECT | p.RETURNS) == t.INDIRECT:
                self.has_indirect_jumps = True

    cdef run(self):
        cdef const Statement *statement
        cdef int32_t whole = NONE
        while self.position < self.program.statement_count:
            statement = &self.program.statements[self.order[self.position]]
            if self.program.sections[statement.section].whole != whole:
                whole = self.program.sections[statement.section].whole
                self.decide(False)
                self.reach, self.in_slot, self.has_offsets = UNREACHED, False, False
                if self.program.sections[whole].flags & p.CODE_SECTION:
                    self.reach, self.may_be_data = LABELLED, True
            if statement.kind == p.LABEL:
                self.take_label(self.program.symbols[statement.subject].flags, whole)
            elif statement.kind == p.RELOCATION:
                self.may_be_data = True
            elif statement.kind == p.INSTRUCTION:
                self.take_instruction(&self.program.instructions[statement.subject])
            elif statement.kind in (p.VALUES, p.BYTES) and statement.count:
                if self.reach != UNREACHED:
                    self.take_data(self.order[self.position])
            self.position += 1

    cdef decide(self, bint runs):
        for word in self.pending:
            (<RawWord>word).runs = runs
        self.pending.clear()

    cdef take_label(self, int flags, int32_t section):
        cdef bint is_entered = flags & (p.FUNCTION | p.JUMPED_TO | p.CALLED) != 0
        cdef bint is_named = not flags & p.TEMPORARY
        if is_entered or is_named:
            self.decide(self.reach == RUNS or (self.has_indirect_jumps and not is_named))
        if is_entered:
            self.after_slot = self.reach = RUNS
            self.may_be_data = False
        elif flags & p.OBJECT and self.reach != RUNS:
            self.reach = UNREACHED
        elif (is_named or flags & TAKEN) and self.reach == UNREACHED:
            if self.program.sections[section].flags & p.CODE_SECTION:
                self.reach = LABELLED
        if flags & (TAKEN | p.OBJECT | p.ANCHOR) or flags & (p.GLOBAL | p.FUNCTION) == p.GLOBAL:
            self.may_be_data = True

    cdef take_instruction(self, Instruction *instruction):
        cdef bint has_fields = instruction.row == t.UNKNOWN_ROW and not instruction.flags & t.LACKED
        cdef RawWord word
        self.decide(True)
        if has_fields and instruction.reference == NONE and not instruction.flags & p.UNRESOLVED:
            bits = encode(self.program.target, instruction, NONE).bits
            self.choose_decoder(instruction.modes)
            word = self.decode(bits.to_bytes(instruction.size, self.byte_order), b"", NONE)
            if word.instruction.row != t.UNKNOWN_ROW and word.instruction.size == instruction.size:
                self.words[instruction.statement], word.runs = [word], True
                instruction = &word.instruction
        if self.in_slot or not instruction.flags & p.IS_NOP or self.reach == LABELLED:
            self.reach, self.may_be_data = RUNS, False
        self.step(instruction, not instruction.modes & t.REORDER_MODE)

    cdef step(self, const Instruction *instruction, bint spells_slot):
        """Move past an instruction that runs, or may."""
        cdef Reach reach = self.reach
        if instruction.flags & (t.JUMPS | t.INDIRECT) == t.JUMPS:
            self.has_offsets |= instruction.reference == NONE or (
                self.program.references[instruction.reference].value.constant != 0
            )
        if self.in_slot:
            reach, self.in_slot = self.after_slot, False
        elif instruction.flags & (t.JUMPS | t.CONDITIONAL | t.CALLS) == t.JUMPS:
            self.decide(True)
            reach, self.reach = LABELLED if self.has_offsets else UNREACHED, RUNS
        elif instruction.flags & t.CALLS or may_trap(self.program, instruction):
            reach = min(reach, DOUBTFUL)
        if instruction.flags & t.JUMPS and self.program.target.delay_slots and spells_slot:
            self.after_slot, self.in_slot = reach, True
        else:
            self.reach = reach

    cdef take_data(self, int32_t index):
        cdef RawWord word
        self.words[index] = words = self.words_of(index)
        for word in words:
            is_known = word.instruction.row != t.UNKNOWN_ROW
            self.may_be_data |= self.reach != RUNS or not is_known
            word.instruction.flags |= STAYS if self.may_be_data else 0
            if self.reach == RUNS:
                word.runs = is_known
            elif not is_known or is_unusual(self.program.target, &word.instruction):
                self.decide(False)
                self.reach, self.in_slot = UNREACHED, False
                break
            elif self.reach == DOUBTFUL:
                word.runs = True
                self.reach = DOUBTFUL if word.instruction.flags & p.IS_NOP else RUNS
            else:
                self.pending.append(word)
            self.step(&word.instruction, True)
            if self.reach == UNREACHED:
                break

    cdef choose_decoder(self, int modes):
        if self.decoder is not None and modes == self.decoder_modes:
            return
        bit = self.program.target.catalog.modes.get("big")
        is_big = bit is not None and modes >> bit & 1 != 0
        variant = variant_in_modes(self.program.target, modes)
        self.decoder, self.decoder_modes = decoder_for(self.program.target, is_big, variant), modes
        self.byte_order = "big" if is_big else "little"

    cdef list words_of(self, int32_t index):
        """Cut a statement into words. One unknown word stands for all that cannot be cut."""
        cdef const Statement *statement = &self.program.statements[index]
        cdef RawWord word
        cdef int32_t number
        self.choose_decoder(statement.modes)
        parts = self.bytes_of(statement)
        if statement.kind == p.VALUES:
            name = as_bytes(first_word(statement.text))
            texts = as_bytes(after(statement.text, first_word(statement.text))).split(b",")
            words = [
                self.decode(part, name + b"\t" + text.strip(), statement.subject + number)
                for number, (part, text) in enumerate(zip(parts, texts))
            ]
            if len(texts) == len(parts) and all([
                not part or len(part) == word.instruction.size for part, word in zip(parts, words)
            ]):
                return words
        elif statement.subject == NONE and self.reach != RUNS:  # most text looks like code
            parts = [b""]
        code, words = b"".join(parts) * all(parts), []
        word = self.decode(code, b"", NONE)
        if 0 < len(code) < word.instruction.size:
            return [self.join_statements(code, word.instruction.size)]
        number = 0
        while number < len(code):
            word = self.decode(code[number : number + LONGEST_WORD], b"", NONE)
            part = code[number : number + word.instruction.size]
            word.text = b".byte\t" + b", ".join([b"%#04x" % byte for byte in part])
            if len(part) in (2, 4):
                word.text = b".%dbyte\t%#x" % (len(part), int.from_bytes(part, self.byte_order))
            # Room may be left for a patch, and the assembler may be told another byte order.
            word.instruction.flags |= STAYS
            words.append(word)
            number += word.instruction.size
        return words if 0 < number == len(code) else [self.decode(b"", b"", NONE)]

    cdef RawWord join_statements(self, bytes code, int size):
        cdef const Statement *statement
        cdef int32_t position = self.position
        cdef RawWord word
        rest = []
        while len(code) < size and position + 1 < self.program.statement_count:
            position += 1
            statement = &self.program.statements[self.order[position]]
            if statement.kind != p.COMMENT:
                parts = self.bytes_of(statement) if statement.kind == p.VALUES else [None]
                if not all(parts):
                    break
                code += b"".join(parts)
                rest.append(self.order[position])
        word = self.decode(code * (len(code) == size), b"", NONE)
        if len(code) == size:
            word.rest, self.position = rest, position
            word.instruction.flags |= STAYS | p.NEEDS_LAYOUT
        return word

    cdef list bytes_of(self, const Statement *statement):
        """Return the bytes of each value. They are empty where they are not known."""
        cdef Expr *values = &self.program.values[max(statement.subject, 0)]
        cdef Parser parser
        cdef Buffer letters
        if statement.kind == p.VALUES:
            width = dialect_of(self.program.target).find(first_word(statement.text)).width
            return [self.pack(&values[index], width) for index in range(statement.count)]
        if not 0 <= statement.count <= MOST_REPEATED_BYTES:
            return [b""]
        if statement.subject != NONE:  # `.fill` takes at most four bytes of its value
            is_plain = values[1].constant <= 4 or values[2].constant == 0
            return [self.pack(&values[2], values[1].constant * is_plain) * values[0].constant]
        parser, letters = Parser(self.program), Buffer()
        parser.start(after(statement.text, first_word(statement.text)))
        read_strings(parser, first_word(statement.text), letters)
        return [letters.contents()]

    cdef bytes pack(self, const Expr *value, width):
        cdef Expr known = value[0]
        if width <= 0 or not self.program.resolve(&known):
            return b""
        return (<object>known.constant % 256 ** width).to_bytes(width, self.byte_order)

    cdef RawWord decode(self, bytes code, bytes text, int32_t value):
        """The word's size is that of the instruction that `code` starts, and may be larger."""
        cdef RawWord word = RawWord()
        padded = code.ljust(LONGEST_WORD, b"\0")
        word.text, word.value, word.rest = text, value, []
        self.decoder.decode(<const uint8_t *><bytes>padded, LONGEST_WORD, &word.instruction)
        if not code:
            start_instruction(self.program.target, &word.instruction, t.UNKNOWN_ROW)
        word.instruction.flags |= p.FIXED_OPERANDS
        word.instruction.modes = 0
        if word.instruction.flags & t.INDIRECT:
            word.instruction.flags |= t.PINNED
        elif word.instruction.flags & (t.JUMPS | t.READS_PC):
            word.instruction.flags |= p.NEEDS_LAYOUT
        return word


cdef bint may_trap(Program program, const Instruction *instruction) noexcept:
    """A barrier without operands may run a handler, which may read what follows it."""
    cdef const t.Row *row = &program.target.rows[instruction.row]
    return instruction.flags & t.BARRIER and instruction.row != t.UNKNOWN_ROW and (
        not row.inputs | row.outputs or is_empty(unite(instruction.uses, instruction.defs))
    )


cdef rewrite(Program program, dict words):
    """Fill the statements and instructions anew, so that both stay in the order of the source."""
    cdef Statement *statements = program.statements
    cdef Instruction *instructions = program.instructions
    cdef int32_t index, count = program.statement_count
    cdef int32_t *moved = <int32_t *>program.arena.take((count + 1) * sizeof(int32_t))
    cdef Statement statement
    cdef Passage *passage
    cdef RawWord word
    words = {index: each for index, each in words.items() if any([word.runs for word in each])}
    if not words:
        return
    program.statements, program.statement_count, program.statement_room = NULL, 0, 0
    program.instructions, program.instruction_count, program.instruction_room = NULL, 0, 0
    for index in range(count):
        statement, moved[index] = statements[index], program.statement_count
        if index not in words:
            add(program, statement, NULL if statement.kind != p.INSTRUCTION else (
                &instructions[statement.subject]
            ))
            continue
        for word in words[index]:
            add_word(program, statement, word, len(words[index]) > 1)
            for other in word.rest:
                statements[<int>other].kind, statements[<int>other].subject = p.NOTE, NONE
        if len(words[index]) > 1 and statement.passage == NONE:
            program.add_passage(Passage(statement.raw, index, 1))
            for other in range(moved[index], program.statement_count):
                program.statements[<int>other].passage = program.passage_count - 1
    moved[count] = program.statement_count
    free(statements)
    free(instructions)
    for index in range(program.passage_count):
        passage = &program.passages[index]
        passage.count = moved[passage.first + passage.count] - moved[passage.first]
        passage.first = moved[passage.first]
    for index in range(program.symbol_count):
        if program.symbols[index].statement != NONE:
            program.symbols[index].statement = moved[program.symbols[index].statement]
    for index in range(program.part_count):
        if program.parts[index].statement != NONE:
            program.parts[index].statement = moved[program.parts[index].statement]


cdef add_word(Program program, Statement statement, RawWord word, bint is_one_of_several):
    cdef const char *text_end = end_of(statement.text)
    if is_one_of_several:
        line = b"\t" + word.text
        if statement.raw.start <= text_end < end_of(statement.raw):  # it may hold a pragma
            line += as_bytes(text_between(text_end, end_of(statement.raw)))
        statement.raw = program.arena.keep(line)
        statement.text = Text(statement.raw.start + 1, len(word.text))
    if word.runs:
        statement.kind, statement.count = p.INSTRUCTION, 1
        word.instruction.modes = statement.modes & ~(t.REORDER_MODE | t.COMPRESS_MODE)
    elif word.value != NONE:
        statement.subject, statement.count = word.value, 1
    else:
        statement.kind, statement.subject, statement.count = p.BYTES, NONE, word.instruction.size
    add(program, statement, &word.instruction if word.runs else NULL)


cdef add(Program program, Statement statement, Instruction *instruction):
    if instruction != NULL:
        instruction.statement = program.statement_count
        statement.subject = program.add_instruction(instruction[0])
    program.add_statement(&statement)
