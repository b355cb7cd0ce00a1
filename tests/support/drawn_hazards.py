"""Random MIPS files that are dense with hazards, and lay out their code in every possible way."""

# Each with its encoding.
PLAIN = {
    "lw $2,0($4)": 0x8C820000,
    "lw $5,4($4)": 0x8C850004,
    "addu $3,$2,$2": 0x00421821,
    "addiu $6,$5,1": 0x24A60001,
    "mflo $2": 0x00001012,
    "mfhi $2": 0x00001010,
    "mthi $3": 0x00600011,
    "mtlo $3": 0x00600013,
    "mult $2,$3": 0x00430018,
    "mtc0 $8,$12": 0x40886000,
    "mtc2 $2,$0": 0x48820000,
    "cop2 0x180001": 0x4A180001,
    "nop": 0,
}
IN_SLOTS = [text for text in PLAIN if not text.startswith("lw $5")]  # branches read $5
MACROS = ["lw $2,0x12340($4)", "li $3,0x12345678", "mul $3,$2,$2"]
EMPTY = [".space 0", '.ascii ""', ".fill 0,4,0", ".skip NOTHING", ".word"]
PADDING = [".space 4", ".fill 2,4,0", ".align 3", ".p2align 4", ".balign 16,,4"]
SECTIONS = [".text", ".text.unlikely"]


def draw_file(random, is_rigid):
    """If `is_rigid`, some of the code may depend on its layout, so that no nop can be added."""
    names = [f"f{number}" for number in range(random.randint(2, 4))]
    table, runs = [], {section: [] for section in SECTIONS}
    for name in names:
        lines = runs[random.choice(SECTIONS)]
        lines += _function(random, name, [*names, "outside", "soft"], table, is_rigid)
    for number, lines in enumerate(runs.values()):
        lines += [f".globl end{number}\n.type end{number},@function\nend{number}:"]
        lines += [f"addu $3,$2,$2\n{_slotted('jr $31', 'nop')}"]
    aliased = random.choice(names)
    head = [".set noat", ".weak soft", f".set soft,{aliased}"]
    tail = [".data", *(f".word {label}" for label in [aliased, *table]), "NOTHING = 0"]
    return "\n".join([*head, *_scatter(random, runs), *tail, ""])


def _function(random, name, callees, table, is_rigid):
    binding = random.choice(["", "", f".globl {name}\n", f".weak {name}\n"])
    mode = random.choice(["noreorder"] * 3 + ["reorder"])
    labels = [f".L{name}_{number}" for number in range(random.randint(1, 3))]
    lines, has_left = [f".set {mode}\n{binding}.type {name},@function\n{name}:"], False
    for label in labels:
        if has_left or random.random() < 0.2:
            table.append(label)
        lines.append(f"{label}:\n{random.choice(list(PLAIN))}")
        lines += [_straight(random, is_rigid) for _ in range(random.randint(0, 3))]
        # In an object, only a function's symbol tells that such a word is among code.
        lines += [".word 0xffffffff"] * (label == labels[0] and random.random() < 0.1)
        leaving = ["jr $31", "jr $31", "jr $25", f"j {random.choice(callees)}"]
        staying = [f"bnez $5,{random.choice(labels)}", f"jal {random.choice(callees)}", "jalr $25"]
        jump = random.choice([*leaving, *staying, *staying, "", ""])
        has_left = jump in leaving
        if jump and mode == "reorder":
            lines.append(jump)
        elif jump:
            slot = _spelt(random, random.choice(IN_SLOTS), is_rigid)
            lines.append(f"{jump}\n{random.choice(['', '', *EMPTY[:4]])}\n{slot}")
    return lines


def _straight(random, is_rigid):
    some = random.choices(list(PLAIN), k=3)
    words = [f"{PLAIN[text]:#x}" for text in some]
    choices = [_spelt(random, some[0], is_rigid)] * 8 + [".word " + ", ".join(words[:2])]
    choices += [random.choice(each) for each in (MACROS, EMPTY, PADDING, PADDING)]
    if is_rigid:
        skip = random.choice(["bnez $5,.+12", ".word 0x14a00002"])
        choices.append(_slotted(skip, "\n".join(some)))
    return random.choice(choices)


def _slotted(jump, rest):
    return f".set push\n.set noreorder\n{jump}\n{rest}\n.set pop"


def _spelt(random, text, is_rigid):
    bits = PLAIN[text]
    spellings = [text] * 8 + [f"{name} {bits:#x}" for name in (".word", ".4byte", ".long")]
    spellings.append(".byte " + ",".join(map(str, bits.to_bytes(4, "little"))))
    return random.choice(spellings + [f".half {bits & 0xFFFF}\n.half {bits >> 16}"] * is_rigid)


def _scatter(random, runs):
    """Cut each section's lines into subsections, and write those in pieces, in any order."""
    strands = []
    for section, lines in runs.items():
        mode, number, pieces = ".set noreorder", 0, []
        strands.append(pieces)
        for line in lines:
            if random.random() < 0.1:
                number, pieces = number + 1, []
                strands.append(pieces)
            if not pieces or random.random() < 0.1:
                pieces.append([f'.section {section},"ax"', f".subsection {number}", mode])
            if line.startswith((".set reorder", ".set noreorder")):
                mode = line.partition("\n")[0]
            pieces[-1].append(line)
    while strands := [pieces for pieces in strands if pieces]:
        yield from random.choice(strands).pop(0)
