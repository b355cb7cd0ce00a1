"""A model as an LLVM scheduling model, in TableGen."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations
from textwrap import wrap
from typing import Any, NamedTuple

from pysched.isa import Op, Register, SchedRead, SchedWrite
from pysched.isa.meaning import meaning_of
from pysched.isa.rows import SchedClass
from pysched.model.entries import WriteRes
from pysched.model.interlocks import InOrderWriteback
from pysched.model.resolve import Model


class TableGen(NamedTuple):
    """The `.td` file, and what it leaves out because LLVM cannot express it."""

    text: str
    omitted: list[str]


def to_tablegen(model: Model, timings: Mapping[Op, Mapping[str, Any]]) -> TableGen:
    """`timings` has what each row takes with unknown operands, as `Target.timing` gives it."""
    writer = _Writer(model, timings)
    omitted = list(_omissions(model))
    lines = [_comment(f"The scheduling model of {model.name}, written by pysched.")]
    if omitted:
        lines += ["//", "// LLVM cannot express:"]
    for each in omitted:
        lines += map(_comment, wrap(f"- {each}", 96, subsequent_indent="  "))
    lines += [
        "",
        "// Define IN_BACKEND where a backend has the instructions and their classes already.",
        "#ifndef IN_BACKEND",
        *writer.stand_in_backend(),
        "#endif",
        "",
        *writer.machine_model(),
    ]
    return TableGen("\n".join(lines) + "\n", omitted)


def _omissions(model: Model) -> Iterator[str]:
    if model.settings["delay_slots"]:
        yield "delay slots, which a backend marks on its instructions"
    varying = [
        write for write, each in model.timings.items() if any(e.when or e.formula for e in each)
    ]
    rules = [rule for rule in model.rules if not isinstance(rule, InOrderWriteback)]  # as llvm-mca
    for what, entries in (
        ("hazards with no interlock", model.hazards),
        ("timings by operand value (those for unknown values are used)", varying),
        ("these interlocks", rules),
        ("the costs of branches and jumps", [model.branch_cost, model.jump_cost]),
        ("a predictor, but for its penalty", [model.predictor]),
        ("caches (every access is taken to hit)", [model.instruction_cache, model.data_cache]),
        ("memory regions, but for the usual one's loads and stores", model.regions),
    ):
        if names := [entry.name for entry in entries if entry]:
            yield f"{what}: {', '.join(names)}"


def _comment(text: str) -> str:
    return f"// {_printable(text)}"


def _printable(text: str) -> str:
    return re.sub(r"[^ -~]+", " ", text)


def _string(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", _printable(text)) + '"'


def _list(items: Iterable[object]) -> str:
    return f"[{', '.join(map(str, items))}]"


class _Writer:
    def __init__(self, model: Model, timings: Mapping[Op, Mapping[str, Any]]) -> None:
        self.model, self.timings = model, timings
        self.ops = [op for op in model.isa.ops if not op.feature or op.feature in model.features]
        self.writes = list({op.write: None for op in self.ops})
        self.reads = list({read: None for op in self.ops for read in _reads(op)})
        self._names: dict[object, str] = {}
        self._used = {"NoWrite", "ReadDefault"}
        words = re.findall("[A-Za-z0-9]+", model.name)
        self.prefix = "".join(word[0].upper() + word[1:] for word in words)
        self.prefix = self.prefix if self.prefix[:1].isalpha() else f"Cpu{self.prefix}"

    def name(self, thing: object, wanted: str) -> str:
        """Return an identifier for `thing` alone."""
        if thing not in self._names:
            name = re.sub(r"[^A-Za-z0-9]", "_", wanted)
            while name in self._used:
                name += "_"
            self._names[thing] = name
            self._used.add(name)
        return self._names[thing]

    def own(self, name: str) -> str:
        return self.name(name, f"{self.prefix}{name}")

    def unit(self, name: str) -> str:
        return self.own(f"Unit{name}")

    def sched(self, each: SchedClass) -> str:
        """Return a name with LLVM's usual prefix, which keeps it clear of keywords."""
        prefix = "Read" if isinstance(each, SchedRead) else "Write"
        return self.name(each, prefix + each.name.removeprefix(prefix))

    def instruction(self, op: Op) -> str:
        return self.name(op, f"{self.prefix}_{op.mnemonic.upper()}")

    def stand_in_backend(self) -> Iterator[str]:
        yield 'include "llvm/Target/Target.td"'
        yield ""
        yield from (f"def {self.sched(write)} : SchedWrite;" for write in self.writes)
        yield from (f"def {self.sched(read)} : SchedRead;" for read in self.reads)
        register, instruction, table = map(self.own, ("Register", "Instruction", "InstrInfo"))
        namespace = f"let Namespace = {_string(self.prefix)}"
        yield f'\ndef {register} : Register<"r"> {{ {namespace}; }}'
        yield (
            f"def {self.own('Registers')} : "
            f"RegisterClass<{_string(self.prefix)}, [i32], 32, (add {register})>;"
        )
        yield f"class {instruction}<string text, list<SchedReadWrite> rw> : Instruction {{"
        yield f"  {namespace};\n  let AsmString = text;\n  let SchedRW = rw;"
        yield "  let OutOperandList = (outs);\n  let InOperandList = (ins);\n}"
        for op in self.ops:
            classes = _list(map(self.sched, [op.write, *_reads(op)]))
            yield f"def {self.instruction(op)} : {instruction}<{_string(op.mnemonic)}, {classes}>;"
        yield f"\ndef {table} : InstrInfo;"
        yield f"def {self.own('Target')} : Target {{ let InstructionSet = {table}; }}"

    def machine_model(self) -> Iterator[str]:
        model, name = self.model, self.own("Model")
        yield f"def {name} : SchedMachineModel {{"
        settings = dict(model.settings)
        if model.predictor:
            settings["mispredict_penalty"] = model.predictor.penalty
        loads = [self.timings[op]["latency"] for op in self.ops if self.timings[op]["loads"]]
        if model.regions and loads:
            settings["load_latency"] = min(loads)
        for key in ("issue_width", "micro_op_buffer_size", "load_latency", "mispredict_penalty"):
            yield f"  let {key.title().replace('_', '')} = {settings[key]};"
        yield "  let CompleteModel = false;  // a backend has pseudo-instructions too"
        entries = [entry for each in model.timings.values() for entry in each]
        if any(acquire for entry in entries for acquire, _ in entry.holds.values()):
            yield "  let EnableIntervals = true;"
        yield f"}}\n\nlet SchedModel = {name} in {{"
        yield from self._resources()
        yield ""
        for write in self.writes:
            entry = model.usual_entry([e for e in model.timings[write] if not e.only])
            yield f"def : WriteRes<{self.sched(write)}, {self._cost(entry, write)}"
        yield ""
        for read in self.reads:
            yield f"def : ReadAdvance<{self.sched(read)}, {self._advance(read)}>;"
        yield "\n#ifndef IN_BACKEND  // these name instructions, which a backend calls otherwise"
        yield from self._single_instructions()
        yield "#endif\n}\n\n#ifndef IN_BACKEND"
        yield f"def : ProcessorModel<{_string(self.prefix.lower())}, {name}, []>;\n#endif"

    def _resources(self) -> Iterator[str]:
        # In LLVM only BufferSize 0 enforces occupancy, but 1 is kept as the model states it.
        resources = self.model.resources
        for name, each in resources.items():
            if not each.group:
                fields = f" let Super = {self.unit(each.super)};" if each.super else ""
                fields = f"{{ let BufferSize = {each.buffer_size};{fields} }}"
                yield f"def {self.unit(name)} : ProcResource<{each.units}> {fields}"
        members = self.model.members()
        groups = {name: members[name] for name, each in resources.items() if each.group}
        for name, units in groups.items():
            fields = f"{{ let BufferSize = {resources[name].buffer_size}; }}"
            yield f"def {self.unit(name)} : ProcResGroup<{_list(map(self.unit, units))}> {fields}"
        if any({*a} & {*b} for a, b in combinations(groups.values(), 2)):
            every = _list({self.unit(unit): None for units in groups.values() for unit in units})
            yield "// LLVM wants groups that overlap to lie within another."
            yield f"def {self.own('AllGroups')} : ProcResGroup<{every}>;"

    def _cost(self, entry: WriteRes, write: SchedWrite) -> str:
        """An instruction blocks the pipeline in LLVM by taking those cycles' issue slots."""
        timed = [op for op in self.ops if op.write is write and self._entry(op) is entry]
        timing = self.timings[timed[0]] if timed else vars(entry)
        micro_ops = entry.micro_ops + timing["blocks"] * self.model.settings["issue_width"]
        fields = {"Latency": str(timing["latency"])}
        if any(span != (0, 1) for span in entry.holds.values()):
            fields["AcquireAtCycles"] = _list(span[0] for span in entry.holds.values())
            fields["ReleaseAtCycles"] = _list(span[1] for span in entry.holds.values())
        if micro_ops != 1:
            fields["NumMicroOps"] = str(micro_ops)
        flags = {
            "BeginGroup": entry.begin_group,
            "EndGroup": entry.end_group or timing["blocks"],
            "RetireOOO": entry.retire_ooo,
        }
        fields |= {key: "true" for key, on in flags.items() if on}
        body = " ".join(f"let {key} = {value};" for key, value in fields.items())
        return f"{_list(map(self.unit, entry.holds))}> {{ {body} }}"

    def _entry(self, op: Op) -> WriteRes:
        return self.model.usual_entry(self.model.timings_of(op))

    def _advance(self, read: SchedRead) -> str:
        entry = self.model.advances.get(read)
        after = [self.sched(w) for w in self.writes if entry and w in entry.after]
        if not entry or (entry.after and not after):
            return "0"
        return f"{entry.cycles}, {_list(after)}" if after else str(entry.cycles)

    def _single_instructions(self) -> Iterator[str]:
        for op in self.ops:
            if (entry := self._entry(op)).only:
                write = self.own(f"Write{self.instruction(op).removeprefix(self.prefix)}")
                classes = _list([write, *map(self.sched, _reads(op))])
                yield f"def {write} : SchedWriteRes<{self._cost(entry, op.write)}"
                yield f"def : InstRW<{classes}, (instrs {self.instruction(op)})>;"


def _reads(op: Op) -> list[SchedRead]:
    if not isinstance(op.reads, SchedRead):
        return [read for read in op.reads if read]
    inputs = meaning_of(op.effect).inputs
    return [op.reads for o in op.format.operands if isinstance(o, Register) and o.name in inputs]
