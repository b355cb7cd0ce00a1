"""Every row decodes back from what GNU as makes of it."""

import re
from random import Random

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support.objects import code_of, gnu_object

import pysched
from pysched.disassembler.text import text_at
from pysched.isa import Immediate, Keyword, Op, Register, Short
from pysched.isa.rows import split_operands

# Target, features, flags of GNU as.
MACHINES = [
    ("r3000a", "+fpu", "-EL"),
    ("r3000a", "+fpu", "-EB"),
    ("rocket-rv32", "", "-mlittle-endian"),
    ("rocket-rv64", "", "-mlittle-endian"),
]
BASE = 0x400000
# GNU as 2.40 takes no rounding mode on an exact conversion, and no MIPS II with -march=r3000.
EXACT = ("fcvt.d.w", "fcvt.d.wu", "fcvt.d.s")
REFUSED = r"fcvt\.d\.(wu?|s)\t|ldc1|sdc1|sqrt|trunc"
# It lengthens a RISC-V branch whose label is at the very end of its reach.
LENGTHENED = r"(c\.[bj]\w*|b\w+\t[^$]).*\.L"
PREDICATE_NAMES = {
    "sext": lambda value, bits: (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1),
    "fits": lambda value, bits: -(1 << bits - 1) <= value < 1 << bits - 1,
    "zero": 0,
    "sp": 2,
    "pic": False,
    "zcf": True,
    "zcd": True,
}
# An index into an operand's values; the small ones give both ends of its range.
picks = st.lists(st.integers(-3, 3) | st.integers(0, 1 << 26), min_size=7, max_size=7)


def values_of(operand):
    if isinstance(operand, Register):
        return operand.numbers
    if isinstance(operand, Keyword):
        return range(1 << operand.width) if operand.numeric else sorted(set(operand.words.values()))
    low, high = operand.limits
    if operand.accepts == ("",) and not operand.relative:
        low, high = 0, (1 << operand.width) - 1
    return range(low, high + 1, operand.multiple)


def draw_operands(row, picks):
    """Return the operands that `picks` choose, or if those are illegal, others seeded by them."""
    operands, random = row.format.operands, None
    choices = {operand.name: values_of(operand) for operand in operands}
    when = compile(row.when or "True", "", "eval")
    for _ in range(1 << 16):
        pairs = zip(choices.items(), picks, strict=False)
        values = {name: each[pick % len(each)] for (name, each), pick in pairs}
        is_zero = any(getattr(each, "nonzero", 0) and not values[each.name] for each in operands)
        values |= {"rm": 0} if row.mnemonic in EXACT else {}
        if not is_zero and eval(when, PREDICATE_NAMES, values):
            return values
        random = random or Random(str(picks))
        picks = [random.choice([random.getrandbits(26), random.randint(-32, 32)]) for _ in operands]
    raise AssertionError(f"no operands fit {row.mnemonic}")


def written(row, values, slot):
    def text(operand):
        value = values[operand.name]
        if isinstance(operand, Register):
            return operand.file.spellings[0][value]
        if isinstance(operand, Keyword) and not operand.numeric:
            return next(word for word, number in operand.words.items() if number == value)
        return f".{value + slot:+}" if getattr(operand, "relative", False) else str(value)

    texts = {operand.name: text(operand) for operand in row.format.operands}
    syntax = row.format.syntax.removesuffix(", rm" if row.mnemonic in EXACT else "")
    return f"{row.mnemonic} " + re.sub(r"\w+", lambda name: texts[name[0]], syntax)


def source_line(text, size, slot):
    mode = ".set noreorder; .set noat" if slot else f".option {'rvc' if size == 2 else 'norvc'}"
    return f"{mode}; {text}\n"


def operands_in(row, text, origin):
    words = [word for word, _ in split_operands(text.partition(" ")[2])]
    values = {operand.name: operand.default for operand in row.format.operands}
    for operand, word in zip(row.format.operands, words, strict=False):
        names = getattr(getattr(operand, "file", None), "numbers", getattr(operand, "words", {}))
        values[operand.name] = names[word] if word in names else int(word, 0)
        if isinstance(operand, Immediate) and operand.relative:
            values[operand.name] -= origin
    return values


def rows_of(model):
    for row in model.isa.rows:
        is_encoded = isinstance(row, Op) or (isinstance(row, Short) and row.meanings)
        # An operand with no values only takes a relocation.
        if is_encoded and model.has(row) and all(map(values_of, row.format.operands)):
            yield row


@pytest.mark.parametrize(("name", "features", "order"), MACHINES)
@settings(max_examples=25, phases=[Phase.generate])
@given(picks=picks)
def test_every_row_decodes_back(tmp_path_factory, name, features, order, picks):
    target = pysched.load_target(name, features)
    slot = 4 * target.delay_slots
    drawn = [(row, draw_operands(row, picks)) for row in rows_of(target.model)]
    lines = [source_line(written(row, each, slot), row.format.size, slot) for row, each in drawn]
    folder = tmp_path_factory.getbasetemp()
    path = gnu_object(folder, name, "".join(lines), order)
    code, offset, special_cases = code_of(path)[".text"], 0, {}
    for row, values in drawn:
        word = code[offset : offset + row.format.size]
        text = text_at(target, word, BASE + offset, order == "-EB")
        if text.split()[0] == row.mnemonic:
            assert operands_in(row, text, BASE + offset + slot) == values, text
        else:  # such as `nop`, or `rfe` for `cop0 16`
            special_cases[text] = word
        offset += len(word)
    assert len(special_cases) <= 8 and not any(text.startswith(".") for text in special_cases)
    lines = [source_line(text, len(word), slot) for text, word in special_cases.items()]
    path = gnu_object(folder, name, "".join(lines) + "nop\n", order)
    assert code_of(path)[".text"].startswith(b"".join(special_cases.values()))


@pytest.mark.parametrize(("name", "features", "order"), MACHINES)
@settings(max_examples=10, phases=[Phase.generate])
@given(random=st.randoms(use_true_random=True))
def test_gnu_as_gives_any_bytes_back(tmp_path_factory, name, features, order, random):
    model = pysched.load_target(name, features).model
    rows = list(rows_of(model))
    code = b""
    for row in random.choices(rows, k=1000):
        # Mostly the row with any operands, legal or not; sometimes with a stray bit.
        fields = [each for operand in row.format.operands for each in operand.pieces]
        word = row.bits | sum(random.getrandbits(each.width) << each.position for each in fields)
        word ^= (random.random() < 0.3) << random.randrange(8 * row.format.size)
        code += word.to_bytes(row.format.size, "big" if order == "-EB" else "little")
    text = pysched.disassemble(code, target=name, features=features, big_endian=order == "-EB")
    as_words = re.sub(
        rf"(?m)^\t({REFUSED}|{LENGTHENED}).*: (?P<word>\w+)$",
        lambda line: f".{len(line['word']) // 2}byte 0x{line['word']}",
        text,
    )
    path = gnu_object(tmp_path_factory.getbasetemp(), name, as_words, order)
    assert code_of(path)[".text"][: len(code)] == code
    assert text.count("byte\t") < 400
