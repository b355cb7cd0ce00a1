"""Random files of functions that always finish, with branches, loops, tables, calls and frames.

The entry is `main`. `outside`, which `OUTSIDE` defines, stands for a function in another file.
A function may hand four words of its frame to a device, by storing their address at `dma`.
"""

from typing import NamedTuple


class Dialect(NamedTuple):
    mark: str  # before a register's name
    word: int
    add_constant: str
    call: str
    operations: tuple  # `d` is written; `a` and `b` are read
    branches: tuple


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
FRAME, SLOTS = 80, (16, 20, 24, 28)


def outside(target, clobbers):
    """It reads its arguments and memory, and leaves rubbish in `clobbers`."""
    lines = [
        ".text",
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
        self.escapes = not self.is_leaf and random.random() < 0.5
        self.values = ["a0", "a1", *random.sample(["a2", "a3", "t0", "t1"], random.randint(1, 4))]
        self.saved = [] if self.is_leaf else ["ra", "s0", "s1", "s2", "s3", "s4"]
        self.pointer, *self.counters = ["t2", "t3", "t4"] if self.is_leaf else ["s1", "s2", "s3"]
        self.values += [] if self.is_leaf else ["s0", "s4"]
        self.known = {"a0", "a1"} if follows_abi else set(self.values)
        self.written = {"a0", "a1"}
        self.lines += [f".type {name},@function", f"{name}:"]
        self.lines += [".set noreorder"] * self.spells_slots
        self.prologue()
        self.statements(random.randint(4, 9), 0, self.counters)
        self.lines.append(f".L{name}_end:")
        self.epilogue()
        self.lines += [".set reorder"] * self.spells_slots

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
        if not self.is_leaf:
            self.emit(f"{add} {{sp}},{{sp}},-{FRAME}")
            self.move_saved("s")
            for slot in SLOTS:
                self.emit(f"sw {{a}},{slot}({{sp}})", **self.operands())
        if self.escapes:
            self.emit(f"{add} {{d}},{{sp}},{SLOTS[0]}", d=self.counters[0])
            self.set_device(self.counters[0])
        self.emit(f"lui {{d}},%hi(data);{add} {{d}},{{d}},%lo(data)", d=self.pointer)

    def set_device(self, register):
        self.emit("lui {d},%hi(dma);sw {a},%lo(dma)({d})", d=self.pointer, a=register)

    def move_saved(self, direction):
        mnemonic = direction + ("d" if self.dialect.word == 8 else "w")
        for number, name in self.random.sample(list(enumerate(self.saved)), len(self.saved)):
            self.emit(f"{mnemonic} {{a}},{32 + 8 * number}({{sp}})", a=name)

    def epilogue(self):
        if self.escapes:
            self.set_device("zero")
        self.move_saved("l")
        leave = ["jr {ra}"]
        if self.random.random() < 0.25:
            callee = self.random.choice(list(self.callees))
            leave = [f"j {callee}"]
            self.written |= self.callees[callee]
        release = [f"{self.dialect.add_constant} {{sp}},{{sp}},{FRAME}"] * (not self.is_leaf)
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
        if not self.is_leaf:
            accesses += [f"lw {{d}},{slot}({{sp}})", f"sw {{a}},{slot}({{sp}})"] * 2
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
        index, address = self.random.sample(self.values, 2)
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
        self.jump(f"{self.dialect.call} {callee}")
        self.written |= self.callees[callee]
        if self.follows_abi:
            self.known = self.known - self.callees[callee] | {"a0", "a1"}
