"""The small language of effects, macro operands and predicates. Its syntax is Python's.

A term is a tuple `(operator, *arguments)`. Values are two's complement and as wide as a register;
comparisons and `>>` are signed. A function that is not in `FUNCTIONS` is opaque: all that is known
of it is that equal arguments give equal results.

Every run parses a target's hundreds of formulas, and `ast` would take a tenth of a short one.
"""

cimport cython

from collections import namedtuple

Term = tuple

FUNCTIONS = {
    "srl": 2, "ltu": 2, "geu": 2, "sext": 2, "zext": 2, "fits": 2, "ufits": 2, "trailing_zeros": 1,
    "mulh": 2, "mulhu": 2, "mulhsu": 2, "div": 2, "divu": 2, "rem": 2, "remu": 2, "constant": 1,
    "local": 1, "small": 1, "clz": 1,
}
COMMUTATIVE = frozenset({"add", "mul", "and", "or", "xor", "eq", "ne", "mulh", "mulhu"})
MEMORY_BYTES = {"mem8": 1, "mem16": 2, "mem32": 4, "mem64": 8}

# `place = value`, if `condition` holds. The assignments of one effect happen at once.
Assignment = namedtuple("Assignment", "place value condition", defaults=[None])

cdef enum:
    MAX_TOKENS = 1000  # in a statement; this bounds every recursion over a term

cdef enum:  # how tightly operators bind
    CHOICE, EITHER, BOTH, NEGATION, COMPARISON, OR, XOR, AND, SHIFT, SUM, PRODUCT, SIGN

cdef dict BINARY = {
    "or": (EITHER, "either"), "and": (BOTH, "both"), "==": (COMPARISON, "eq"),
    "!=": (COMPARISON, "ne"), "<": (COMPARISON, "lt"), ">=": (COMPARISON, "ge"),
    ">": (COMPARISON, "lt"), "<=": (COMPARISON, "ge"), "|": (OR, "or"), "^": (XOR, "xor"),
    "&": (AND, "and"), "<<": (SHIFT, "sll"), ">>": (SHIFT, "sra"), "+": (SUM, "add"),
    "-": (SUM, "sub"), "*": (PRODUCT, "mul"),
}
cdef set KEYWORDS = {"and", "or", "not", "if", "else", "None"}
cdef dict parsed_terms = {}, parsed_statements = {}, split_syntaxes = {}


def parse_term(str text):
    """Parse one expression. Raises ValueError if it is outside the language."""
    cdef FormulaParser parser
    if text not in parsed_terms:
        parser = FormulaParser(text)
        term = parser.expression(CHOICE)
        parser.expect("")
        parsed_terms[text] = term
    return parsed_terms[text]


def parse_effect(str text):
    """Parse assignments separated by `;`, each as in `rd = a + b` or `if a < b: pc = target`."""
    cdef list assignments = []
    for statement in statements_of(text):
        if statement not in parsed_statements:
            parsed_statements[statement] = FormulaParser(statement).statement()
        assignments += parsed_statements[statement]
    return tuple(assignments)


def subterms(tuple term):
    """Return `term` and everything inside it."""
    cdef list found = []
    collect(term, found)
    return found


def split_operands(str syntax):
    """Split `"a, b(c)"` into operands, each with whether it is a base register in parentheses."""
    cdef list operands = []
    cdef Py_ssize_t start = 0, index, depth = 0
    cdef Py_UCS4 letter
    if syntax not in split_syntaxes:
        for index, letter in enumerate(syntax + ","):
            depth += (letter == "(") - (letter == ")")
            if letter == "," and depth <= 0:
                operands += split_address(syntax[start:index].strip())
                start, depth = index + 1, 0
        split_syntaxes[syntax] = tuple(operands)
    return split_syntaxes[syntax]


cdef list split_address(str text):
    cdef str offset, base
    if not text.endswith(")"):
        return [(text, False)] if text else []
    offset, _, base = text[:-1].rpartition("(")
    is_modifier = offset.startswith("%") and "(" not in offset
    if is_modifier or not (base.replace("$", "_").isidentifier() or base.startswith("[")):
        return [(text, False)]
    return [(offset, False), (base, True)] if offset else [(base, True)]


cdef collect(tuple term, list found):
    cdef Py_ssize_t index
    found.append(term)
    operator = term[0]
    if operator != "name" and operator != "number":
        for index in range(2 if operator == "opaque" else 1, len(term)):
            collect(term[index], found)


cdef list statements_of(str text):
    """Split at each `;`, and at line ends that are outside brackets and follow no colon."""
    cdef list statements = []
    cdef Py_ssize_t start = 0, index, depth = 0
    cdef Py_UCS4 letter
    text += ";"
    for index, letter in enumerate(text):
        depth += (letter in "([") - (letter in ")]")
        if letter == ";" or (letter == "\n" and depth == 0):
            statement = text[start:index].strip()
            if letter == ";" or not statement.endswith(":"):
                if statement:
                    statements.append(statement)
                start = index + 1
    return statements


cdef inline bint is_word(Py_UCS4 letter):
    return letter == "_" or letter.isalnum()


cdef list tokens_of(str text):
    cdef list tokens = []
    cdef Py_ssize_t start, end = 0, length = len(text)
    cdef Py_UCS4 first
    while end < length:
        start, first = end, text[end]
        end += 1
        if is_word(first):
            while end < length and is_word(text[end]):
                end += 1
        elif first in "<>=!" and end < length and (text[end] == "=" or text[end] == first):
            end += 1
        if not first.isspace():
            tokens.append(text[start:end])
    return tokens


@cython.final
cdef class FormulaParser:
    cdef str text
    cdef list tokens  # the last is empty
    cdef Py_ssize_t position

    def __cinit__(self, str text):
        self.text = text.strip()
        self.tokens = tokens_of(text)
        if len(self.tokens) > MAX_TOKENS:
            raise ValueError(f"`{self.text[:40]}...` has more than {MAX_TOKENS} words and signs")
        self.tokens.append("")

    cdef bint accept(self, str token) except -1:
        if <str>self.tokens[self.position] != token:
            return False
        self.position += 1
        return True

    cdef expect(self, str token):
        if not self.accept(token):
            raise self.unexpected()

    cdef unexpected(self):
        token = self.tokens[self.position]
        cause = f"`{token}` is not part of the effect language here" if token else "it ends early"
        return ValueError(f"cannot parse `{self.text}`: {cause}")

    cdef list statement(self):
        """`a, b = f(x)`, with an opaque `f`, is `a = f_0(x); b = f_1(x)`."""
        condition = None
        if self.accept("if"):
            condition = self.expression(CHOICE)
            self.expect(":")
        places = [self.expression(CHOICE)]
        while self.accept(","):
            places.append(self.expression(CHOICE))
        if self.accept("=") and all([place[0] in ("name", "load") for place in places]):
            value = self.expression(CHOICE)
            self.expect("")
            if len(places) == 1:
                return [Assignment(places[0], value, condition)]
            if value[0] == "opaque" and condition is None:
                return [
                    Assignment(place, ("opaque", f"{value[1]}_{n}") + value[2:])
                    for n, place in enumerate(places)
                ]
        raise ValueError("an effect is a list of assignments, such as `rd = rs + imm`")

    cdef tuple expression(self, int loosest):
        """Read as far as operators bind at least as tightly as `loosest`."""
        cdef int level
        cdef bint has_compared = False
        cdef tuple left = self.unary(loosest)
        while (token := self.tokens[self.position]) in BINARY:
            level, operator = BINARY[token]
            if level < loosest:
                break
            if level == COMPARISON and has_compared:
                raise self.unexpected()
            has_compared = level == COMPARISON
            self.position += 1
            right = self.expression(level + 1)
            left = (operator, right, left) if token in (">", "<=") else (operator, left, right)
        if loosest == CHOICE and self.accept("if"):
            condition = self.expression(EITHER)
            self.expect("else")
            return "select", condition, left, self.expression(CHOICE)
        return left

    cdef tuple unary(self, int loosest):
        cdef tuple operand
        if loosest <= NEGATION and self.accept("not"):
            return "eq", self.expression(NEGATION), ("number", 0)
        if self.accept("~"):
            return "xor", self.unary(SIGN), ("number", -1)
        if self.accept("-"):
            operand = self.unary(SIGN)
            if operand[0] == "number" and operand[1] >= 0:
                return "number", -operand[1]
            return "sub", ("number", 0), operand
        if self.accept("("):
            operand = self.expression(CHOICE)
            self.expect(")")
            return operand
        return self.word()

    cdef tuple word(self):
        cdef str token = self.tokens[self.position]
        if token in KEYWORDS or not token.isidentifier():
            try:
                number = int(token, 0)
            except ValueError:
                raise self.unexpected() from None
            self.position += 1
            return "number", number
        self.position += 1
        if self.accept("("):
            return self.call(token)
        if token in MEMORY_BYTES and self.accept("["):
            address = self.expression(CHOICE)
            self.expect("]")
            return "load", address, ("number", MEMORY_BYTES[token])
        return ("number", int(token == "True")) if token in ("True", "False") else ("name", token)

    cdef tuple call(self, str name):
        cdef list arguments = []
        while not self.accept(")"):
            arguments.append(self.expression(CHOICE))
            if self.tokens[self.position] != ")":
                self.expect(",")
        if name not in FUNCTIONS:
            return ("opaque", name, *arguments)
        if len(arguments) != FUNCTIONS[name]:
            raise ValueError(f"{name} takes {FUNCTIONS[name]} arguments, not {len(arguments)}")
        return (name, *arguments)
