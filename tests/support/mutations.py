"""Seeded changes of one instruction in assembly text, of the kinds that a faulty pass makes."""

import re
from random import Random

_INSTRUCTION = re.compile(r"\s+([a-z][\w.]*)(?:\s+([^#]*?))?\s*(#.*)?")
_REGISTER = re.compile(r"\$(?:\d+|sp|fp|ra)\b|(?<![\w.$])f?[ast]\d+\b")
_NUMBER = re.compile(r"(?<![\w.$])-?\d+\b")
_LABEL = re.compile(r"(?:\$L|\$BB|\.LBB|\.L)[\d_]+$")
_FAMILIES = [
    family.split()
    for family in (
        "addu subu and or xor nor slt sltu", "add sub and or xor slt sltu mul", "addw subw",
        "sll srl sra", "slli srli srai", "slliw srliw sraiw", "lb lbu lh lhu lw", "sb sh sw",
        "beq bne", "beqz bnez blez bgtz bltz bgez", "blt bge bltu bgeu bgt ble bgtu bleu",
        "slti sltiu", "andi ori xori", "mult multu", "mfhi mflo",
    )
]  # fmt: skip


def _delete(lines, at, _):
    lines[at] = ""


def _swap(lines, at, random):
    other = at + random.choice((1, 1, 2, 3))
    if other < len(lines) and _INSTRUCTION.fullmatch(lines[other]):
        lines[at], lines[other] = lines[other], lines[at]


def _cross_label(lines, at, _):
    if lines[at + 1].split("#")[0].strip().endswith(":"):
        lines[at], lines[at + 1] = lines[at + 1], lines[at]


def _replace(pattern, choose):
    def change(lines, at, random):
        code = lines[at].split("#")[0].rstrip()
        if found := list(pattern.finditer(code)):
            match = random.choice(found)
            near = [line.split("#")[0].rstrip() for line in lines[max(at - 30, 0) : at + 30]]
            others = [each for line in near for each in pattern.findall(line)]
            lines[at] = (
                code[: match.start()] + choose(match[0], others, random) + code[match.end() :]
            )

    return change


def _neighbour(_, others, random):
    return random.choice(others)


def _nudged(number, _, random):
    return str(int(number) + random.choice((-4, -1, 1, 4)))


def _opcode(lines, at, random):
    mnemonic = lines[at].split()[0]
    if families := [family for family in _FAMILIES if mnemonic in family]:
        lines[at] = lines[at].replace(mnemonic, random.choice(random.choice(families)), 1)


KINDS = {
    "delete": _delete,
    "swap": _swap,
    "cross a label": _cross_label,
    "register": _replace(_REGISTER, _neighbour),
    "constant": _replace(_NUMBER, _nudged),
    "target": _replace(_LABEL, _neighbour),
    "opcode": _opcode,
}


def mutants(text, seed):
    """Yield `(kind, line number, changed text)` without end, taking the kinds in turn."""
    random = Random(seed)
    original = text.split("\n")
    places = [at for at, line in enumerate(original[:-1]) if _INSTRUCTION.fullmatch(line)]
    while True:
        for kind, change in KINDS.items():
            for _ in range(200):
                lines, at = list(original), random.choice(places)
                change(lines, at, random)
                if [line.split() for line in lines[at : at + 4]] != [
                    line.split() for line in original[at : at + 4]
                ]:
                    yield kind, at + 1, "\n".join(lines)
                    break
