"""Random files of functions that always finish, with branches, loops, tables, calls and frames.

The entry is `main`. `outside`, which `OUTSIDE` defines, stands for a function in another file.
A function may hand four words of its frame to a device, by storing their address at `dma`.
`stacked` is like `outside`, but also takes one of those words as an argument, and changes another.
"""

from typing import NamedTuple


class Dialect(NamedTuple):
    mark: str  # before a register's name
    word: int
    add_constant: str
    call: str
    operations: tuple  # `d` is written; `a` and `b` are read
    branches: tuple

    @property
    def whole(self):
        """The suffix of a load or store of a whole register."""
        return "d" if self.word == 8 else "w"

    @property
    def frame_pointer(self):
        return "fp" if self.mark else "s0"


# fmt: off
_COMMON = ("xor {d},{a},{b}", "or {d},{a},{b}", "sltu {d},{a},{b}", "andi {d},{a},1020",
           "xori {d},{a},{n}", "li {d},{n}", "li {d},0x1234567", "lui {d},{n}")
_RISCV = (*_COMMON, "add {d},{a},{b}", "sub {d},{a},{b}", "addi {d},{a},{n}", "addi {a},{a},4",
          "mv {d},{a}", "mv {d},{a}", "srli {d},{a},3", "mul {d},{a},{b}", "mul {d},{a},{b}",
          "divu {d},{a},{b}")
_MIPS = (*_COMMON, "addu {d},{a},{b}", "subu {d},{a},{b}", "addiu {d},{a},{n}", "addiu {a},{a},4",
         "move {d},{a}", "move {d},{a}", "srl {d},{a},3", "mult {a},{b};mflo {d}",
         "multu {a},{b};mfhi {d}", "ori {d},{a},1;divu $0,{a},{d};mflo {d}")
_BRANCHES = ("beq {a},{b}", "bne {a},{b}", "bltz {a}", "bgez {a}", "beqz {a}")
DIALECTS = {
    "r3000a": Dialect("$", 4, "addiu", "jal", _MIPS, _BRANCHES),
    "rocket-rv32": Dialect("", 4, "addi", "call", _RISCV, (*_BRANCHES, "bltu {a},{b}")),
    "rocket-rv64": Dialect("", 8, "addi", "call", (*_RISCV, "addw {d},{a},{b}"), _BRANCHES),
}
# fmt: on
CLOBBERED = "a0 a1 a2 a3 t0 t1 t2 t3 t4 t5 t6".split()
SCRATCH = "t5 t6".split()  # which the functions never name
FRAME, SLOTS, WHOLE_SLOT = 96, (16, 20, 24, 28), 32


def outside(target, clobbers):
    """It reads its arguments and memory, and leaves rubbish in `clobbers`."""
    lines = [
        ".text",
        "stacked:",
        f"lw $a2,{SLOTS[0]}($sp)",
        f"sw $a1,{SLOTS[1]}($sp)",
        "xor $a0,$a0,$a2",
        "j outside",
        "outside:",
        "xor $a0,$a0,$a1",
        "la $a1,data",
        "sw $a0,8($a1)",
        "lw $a1,4($a1)",
    ]
    lines += [f"li ${name},77" for name in clobbers if name not in ("a0", "a1")]
    return "\n".join([*lines, "jr $ra", ""]).replace("$", DIALECTS[target].mark)


def draw_file(random, target, follows_abi, producer=""):
    """Return the text. With `follows_abi`, nothing reads what a call may have clobbered."""
    lines, callees = [".text", ".globl main"], {"outside": set(CLOBBERED)}
    for name in ("first", "second", "main"):
        function = _Function(random, target, name, callees, follows_abi)
        lines += function.lines
        callees = {**callees, name: function.written & set(CLOBBERED)}
    lines += [".section .rodata", ".balign 8", ".Lconstant: .word 0x5a5a1234"]
    lines += [".data", ".balign 8", "dma: .word 0, 0", "data:"]
    lines += [".word " + ",".join(str(random.getrandbits(32)) for _ in range(48)), ".space 4096"]
    lines += [f'.ident "{producer}"'] * bool(producer)
    return "\n".join([*lines, ""])


class _Function:
    def __init__(self, random, target, name, callees, follows_abi):
        self.random, self.name, self.callees = random, name, callees
        self.dialect, self.follows_abi = DIALECTS[target], follows_abi
        self.lines, self.label_count = [], 0
        self.is_leaf = name != "main" and random.random() < 0.5
        self.spells_slots = target == "r3000a" and random.random() < 0.6
        self.escapes = not self.is_leaf and random.random() < 0.4
        self.has_frame = not self.is_leaf or random.random() < 0.6
        self.base = self.dialect.frame_pointer if self.has_frame and random.random() < 0.3 else "sp"
        self.values = ["a0", "a1", *random.sample(["a2", "a3", "t0", "t1"], random.randint(1, 4))]
        self.saved = ["ra", *{self.base} - {"sp"}, "s5", "s4", "s3", "s2", "s1"] * self.has_frame
        self.pointer, *self.counters = ["t2", "t3", "t4"] if self.is_leaf else ["s1", "s2", "s3"]
        self.values += ["s4", "s5"] * self.has_frame
        self.known = {"a0", "a1"} if follows_abi else set(self.values)
        self.written = {"a0", "a1"}
        is_mips = target == "r3000a"
        self.lines += [f".ent {name}"] * is_mips + [f".type {name},@function", f"{name}:"]
        if is_mips and self.has_frame and random.random() < 0.5:
            mask = 0x803E0000 | (self.base != "sp") << 30
            self.lines += [f".frame ${self.base},{FRAME},$ra", f".mask {mask:#x},-4"]
        self.lines += [".set noreorder"] * self.spells_slots
        self.prologue()
        if random.random() < 0.4:  # a short way through
            self.straight()
            self.branch(f".L{name}_end")
        self.statements(random.randint(3, 9), 0, self.counters)
        self.straight()
        self.lines.append(f".L{name}_end:")
        self.epilogue()
        self.lines += [".set reorder"] * self.spells_slots + [f".end {name}"] * is_mips

    def emit(self, template, **registers):
        names = {key: self.dialect.mark + name for key, name in registers.items()}
        fixed = {name: self.dialect.mark + name for name in ("sp", "ra")}
        text = template.format(n=self.random.randrange(99), **names, **fixed)
        self.lines += [f"\t{line}" for line in text.split(";")]
        if "{d}" in template:
            self.known.add(registers["d"])
            self.written.add(registers["d"])

    def operands(self):
        sources = [name for name in self.values if name in self.known]
        a, b = self.random.choices(sources, k=2)
        return {"d": self.random.choice(self.values), "a": a, "b": b, "p": self.pointer}

    def label(self):
        self.label_count += 1
        return f".L{self.name}_{self.label_count}"

    def jump(self, template, may_fill=True, **registers):
        self.emit(template, **registers)
        if self.spells_slots:
            fillers = ["xor {d},{a},{b}", "move {d},{a}", "sw {a},4({p})"] * may_fill
            self.emit(self.random.choice(["nop", "nop", *fillers]), **self.operands())

    def prologue(self):
        add = self.dialect.add_constant
        if self.has_frame:
            self.emit(f"{add} {{sp}},{{sp}},-{FRAME}")
            self.move_saved("s")
            if self.base != "sp":
                self.emit(f"{add} {{a}},{{sp}},0", a=self.base)
            for slot in SLOTS:
                self.emit(f"sw {{a}},{slot}({{sp}})", **self.operands())
            self.emit(f"s{self.dialect.whole} {{a}},{WHOLE_SLOT}({{sp}})", **self.operands())
        if self.escapes:
            self.emit(f"{add} {{d}},{{sp}},{SLOTS[0]}", d=self.counters[0])
            self.set_device(self.counters[0])
        self.emit(f"lui {{d}},%hi(data);{add} {{d}},{{d}},%lo(data)", d=self.pointer)

    def set_device(self, register):
        self.emit("lui {d},%hi(dma);sw {a},%lo(dma)({d})", d=self.pointer, a=register)

    def move_saved(self, direction):
        mnemonic, size = direction + self.dialect.whole, self.dialect.word
        for number, name in self.random.sample(list(enumerate(self.saved)), len(self.saved)):
            self.emit(f"{mnemonic} {{a}},{FRAME - size * (number + 1)}({{sp}})", a=name)

    def epilogue(self):
        if self.escapes:
            self.set_device("zero")
        if self.base != "sp" and self.follows_abi:
            self.emit(f"{self.dialect.add_constant} {{sp}},{{a}},0", a=self.base)
        self.move_saved("l")
        leave = ["jr {ra}"]
        if self.random.random() < 0.25:
            callee = self.random.choice(list(self.callees))
            leave = [f"j {callee}"]
            self.written |= self.callees[callee]
        release = [f"{self.dialect.add_constant} {{sp}},{{sp}},{FRAME}"] * self.has_frame
        self.emit(";".join(leave + (release or ["nop"]) if self.spells_slots else release + leave))

    def statements(self, count, depth, counters):
        for _ in range(count):
            kinds = [self.straight] * 3 + [self.choose, self.choose, self.leave_early] * (depth < 3)
            kinds += [self.loop] * bool(counters) + [self.switch] * (depth == 1)
            kinds += [self.call] * (not self.is_leaf)
            self.random.choice(kinds)(depth, counters)

    def straight(self, *_):
        offset = 4 * self.random.randrange(4)
        slot, add = self.random.choice(SLOTS), self.dialect.add_constant
        accesses = [
            f"lw {{d}},{offset}({{p}})", f"lbu {{d}},{offset + 1}({{p}})", "lw {d},0({p})",
            f"sw {{a}},{offset}({{p}})", f"sb {{a}},{offset + 2}({{p}})", f"{add} {{p}},{{p}},4",
            "lui {d},%hi(data+4);lw {d},%lo(data+4)({d})",
            "lui {d},%hi(.Lconstant);lw {d},%lo(.Lconstant)({d})",
        ]  # fmt: skip
        if self.has_frame:
            base, whole = self.dialect.mark + self.base, self.dialect.whole
            accesses += [f"lw {{d}},{slot}({base})", f"sw {{a}},{slot}({base})"] * 2
            accesses += [f"l{whole} {{d}},{WHOLE_SLOT}({base})"] * 2
            accesses += [f"s{whole} {{a}},{WHOLE_SLOT}({base})", f"lbu {{d}},{SLOTS[3]}({base})"]
            accesses += [f"{add} {{d}},{{sp}},{slot};lw {{d}},0({{d}})"] * self.escapes
        for _ in range(self.random.choice([1, 2, 3, 4, 5, 16])):
            choices = self.random.choice([accesses, self.dialect.operations])
            self.emit(self.random.choice(choices), **self.operands())

    def branch(self, goal):
        self.jump(f"{self.random.choice(self.dialect.branches)},{goal}", **self.operands())

    def leave_early(self, *_):
        if self.random.random() < 0.3:
            self.branch(f".L{self.name}_end")

    def choose(self, depth, counters):
        other, join = self.label(), self.label()
        self.branch(other)
        self.arms([None, other], join, depth, counters)

    def switch(self, depth, counters):
        table, join, *cases = (self.label() for _ in range(4))
        # Nothing else reads the address: for all that `verify` knows, it gets to any table's cases.
        index, address = self.random.choice(self.values), "v1" if self.dialect.mark else "a4"
        add = self.dialect.add_constant.replace("i", "")
        self.emit("andi {d},{a},4", d=index, a=self.operands()["a"])
        self.emit(f"lui {{d}},%hi({table});{add} {{d}},{{d}},{{a}}", d=address, a=index)
        self.emit(f"lw {{d}},%lo({table})({{d}})", d=address)
        self.jump("jr {a}", may_fill=False, a=address)
        self.lines += [
            ".section .rodata",
            ".balign 4",
            f"{table}: .word {','.join(cases)}",
            ".text",
        ]
        self.arms(cases, join, depth, counters, address)

    def arms(self, labels, join, depth, counters, code_address=None):
        before, after = self.known, []
        for label in labels:
            self.known = set(before)
            is_cold = code_address and label == labels[-1] and self.random.random() < 0.3
            self.lines += ['.section .text.unlikely,"ax"'] * bool(is_cold)
            self.lines += [f"{label}:"] * bool(label)
            if code_address:
                self.emit("li {d},{n}", d=code_address)
            if is_cold:
                self.straight()
            else:
                self.statements(self.random.randint(0, 2), depth + 1, counters)
            if label != labels[-1] or is_cold:
                self.jump(f"j {join}")
            self.lines += [".text"] * bool(is_cold)
            after.append(self.known)
        self.known = set.intersection(*after)
        self.lines.append(f"{join}:")

    def loop(self, depth, counters):
        counter, top, end = counters[0], self.label(), self.label()
        self.emit(f"li {{d}},{self.random.randint(1, 4)}", d=counter)
        needed, step = set(self.known), f"{self.dialect.add_constant} {{a}},{{a}},-1"
        self.lines.append(f"{top}:")
        tests_first = self.random.random() < 0.3
        if tests_first:
            self.jump(f"beqz {{a}},{end}", a=counter)
        self.statements(self.random.randint(1, 3), depth + 1, counters[1:])
        for name in sorted(needed - self.known):
            self.emit("li {d},{n}", d=name)
        self.emit(step, a=counter)
        self.jump(f"j {top}" if tests_first else f"bnez {{a}},{top}", a=counter)
        self.known = needed if tests_first else self.known
        self.lines.append(f"{end}:")

    def call(self, *_):
        callee = self.random.choice(list(self.callees))
        is_stacked = callee == "outside" and self.random.random() < 0.5
        self.jump(f"{self.dialect.call} {'stacked' if is_stacked else callee}")
        self.written |= self.callees[callee]
        if self.follows_abi:
            self.known = self.known - self.callees[callee] | {"a0", "a1"}
